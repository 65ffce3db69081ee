/** @file Which game, tick and agent are shown, and the actions that change that. */

/** The game that is shown, or null until one has arrived. */
let game = null;

/** Whatever changes what is shown sets this, and the next frame then draws the page again. */
let needsRedraw = true;

/** The time is in ticks, and has a fraction while the game plays. */
const clock = { time: 0, isPlaying: false };

/** What the user has chosen. It outlasts a live game. */
const chosen = {
  agent: NOBODY,
  followedSide: null, // While a side is followed, the others fade.
  colourBy: "team", // This is a kind of side, for games that have teams.
  showsAllStandings: false,
};

function byId(id) {
  return document.getElementById(id);
}

function currentTick() {
  return Math.floor(clock.time);
}

/** Return the kind of side whose colours the agents have. */
function colourKind() {
  return game.hasTeams ? chosen.colourBy : "policy";
}

function colourOf(id) {
  const kind = colourKind();
  return game.sideColour({ kind, value: game.agents[id][kind] });
}

function isFollowing(side) {
  return chosen.followedSide?.kind === side.kind && chosen.followedSide.value === side.value;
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
  const entities = placedEntities(tick);
  if (!isBetweenTicks) return entities;

  const nextEntities = placedEntities(tick + 1);
  for (const entity of entities.values()) {
    const canMove = !isAgent(entity.id) || isLivingAgent(entity);
    const next = nextEntities.get(entity.id);
    if (!canMove || !next) continue;
    entity.x += fraction * (next.x - entity.x);
    entity.y += fraction * (next.y - entity.y);
  }
  return entities;
}

/** Return the entities of a whole tick, each with its `x` and `y`. */
function placedEntities(tick) {
  const entities = game.entitiesAt(tick);
  for (const entity of entities.values()) {
    entity.x = entity.col + 0.5;
    entity.y = entity.row + 0.5;
  }
  const livingAgents = [...entities.values()].filter(isLivingAgent);
  const crowds = Map.groupBy(livingAgents, (agent) => agent.row * game.mapSize + agent.col);
  for (const crowd of crowds.values()) {
    if (crowd.length > 1) spreadRivals(crowd);
  }
  return entities;
}

/** Move the agents of one tile into a ring around it, with a place for each group, so that none hides a rival. */
function spreadRivals(crowd) {
  const groups = [...Map.groupBy(crowd, (agent) => game.groupOf(agent.id)).values()];
  if (groups.length === 1) return;

  const hasRecons = crowd.some((agent) => game.agents[agent.id].recon);
  const markRadius = agentRadius() * pixelLength() * (hasRecons ? RECON_REACH : 1);
  const ringRadius = (0.9 * markRadius) / Math.sin(Math.PI / groups.length); // Neighbours overlap a little.
  for (const [place, group] of groups.entries()) {
    const angle = (2 * Math.PI * place) / groups.length;
    for (const agent of group) {
      agent.isBesideItsTile = true;
      agent.x -= ringRadius * Math.cos(angle);
      agent.y -= ringRadius * Math.sin(angle);
    }
  }
}

/** Show a game from its start. The user's choices and zoom stay, as far as this game allows. */
function showGame(newGame) {
  const hasSameLand = game?.mapSize === newGame.mapSize && game.border === newGame.border;
  game = newGame;
  clock.time = 0;

  const side = chosen.followedSide;
  if (side && !game.sideValues(side.kind).includes(side.value)) chosen.followedSide = null;
  if (!game.agents[chosen.agent]) chooseAgent(NOBODY);
  if (!hasSameLand) centreCamera();

  introduceGame();
  needsRedraw = true;
}

/** Play or pause. Pausing stops on a whole tick, and playing from the end starts again, unless more is coming. */
function setPlaying(isPlaying) {
  if (!isPlaying) seek(currentTick());
  else if (clock.time >= game.lastTick && !isMoreComing()) seek(0);
  runClock(isPlaying);
}

function runClock(isPlaying) {
  clock.isPlaying = isPlaying;
  setText(byId("play"), isPlaying ? "Pause" : "Play");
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

/** Follow a side, or stop following it. */
function toggleFollowing(side) {
  chosen.followedSide = isFollowing(side) ? null : side;
  needsRedraw = true;
}

function setColourBy(kind) {
  chosen.colourBy = kind;
  needsRedraw = true;
}

function toggleAllStandings() {
  chosen.showsAllStandings = !chosen.showsAllStandings;
  needsRedraw = true;
}

/** Pause on the tick of a death, and choose the agent that died. */
function goToDeath(death) {
  setPlaying(false);
  seek(death.tick);
  chooseAgent(death.agent);
}
