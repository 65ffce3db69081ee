/** @file Which game, tick and agent are shown, and the actions that change that. */

/** The game that is shown, or null until one has arrived. */
let game = null;

/** Whatever changes what is shown sets this, and the next frame then draws the page again. */
let needsRedraw = true;

/** The time is in ticks, and has a fraction while the game plays. */
const clock = { time: 0, isPlaying: false };

/** What the user has chosen. */
const chosen = {
  agent: NOBODY,
  followedSide: null, // While a side is followed, the others fade.
  colourBy: "policy", // This is a kind of side.
};

function byId(id) {
  return document.getElementById(id);
}

function currentTick() {
  return Math.floor(clock.time);
}

function colourOf(id) {
  const kind = chosen.colourBy;
  return game.sideColour({ kind, value: game.agents[id]?.[kind] });
}

/** Return whether an agent is on the side that is followed. If no side is, every agent counts as followed. */
function isFollowed(id) {
  return !chosen.followedSide || game.isOnSide(id, chosen.followedSide);
}

function followedDeaths() {
  return game.deaths.filter((death) => isFollowed(death.agent));
}

/**
 * Return a Map from id to each entity of the current tick, with the `x` and `y` at which to draw its middle.
 *
 * Between two ticks, an entity is part of the way to where it will be next. The dead stay where they are.
 */
function currentEntities() {
  const tick = currentTick();
  const fraction = clock.time - tick;
  const isBetweenTicks = fraction > 0 && tick < game.lastTick;
  const nextEntities = isBetweenTicks ? game.entitiesAt(tick + 1) : new Map();

  const entities = game.entitiesAt(tick);
  for (const entity of entities.values()) {
    const canMove = !isAgent(entity.id) || isLivingAgent(entity);
    const next = canMove && nextEntities.has(entity.id) ? nextEntities.get(entity.id) : entity;
    entity.x = entity.col + fraction * (next.col - entity.col) + 0.5;
    entity.y = entity.row + fraction * (next.row - entity.row) + 0.5;
  }
  return entities;
}

/** Show a game from its start. A side that was being followed still is, if this game has it too. */
function showGame(newGame) {
  game = newGame;
  clock.time = 0;

  const isOnePolicyInTeams = game.teams.length > 0 && game.policies.length === 1;
  chosen.colourBy = isOnePolicyInTeams ? "team" : "policy";
  const side = chosen.followedSide;
  if (side && !game.sideValues(side.kind).includes(side.value)) chosen.followedSide = null;

  introduceGame();
  chooseAgent(NOBODY);
  fitMap();
}

/** Play or pause. Pausing stops on a whole tick, and playing from the end of a finished game starts it again. */
function setPlaying(isPlaying) {
  const isAtEnd = game !== live.newestGame && clock.time >= game.lastTick;
  if (!isPlaying) seek(currentTick());
  else if (isAtEnd) clock.time = 0;

  clock.isPlaying = isPlaying;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
}

/** Go to a tick, or as near to it as the game allows. In a live game, this leaves the present. */
function seek(tick) {
  clock.time = Math.max(0, Math.min(tick, game.lastTick));
  live.isAtPresent = false;
  needsRedraw = true;
}

/** Show an agent's details, and keep it in the middle of the map if that is zoomed in. */
function chooseAgent(id) {
  chosen.agent = id;
  byId("choose").value = id;
  camera.isTracking = isAgent(id) && camera.zoom > 1;
  needsRedraw = true;
}

/** Follow a side, or none if `side` is null. */
function followSide(side) {
  chosen.followedSide = side;
  needsRedraw = true;
}

function setColourBy(kind) {
  chosen.colourBy = kind;
  needsRedraw = true;
}

/** Pause on the tick of a death, and choose the agent that died. */
function goToDeath(death) {
  setPlaying(false);
  seek(death.tick);
  chooseAgent(death.agent);
}
