/** @file Drawing the map: the land, and then each mark in its place. Lengths are in CSS pixels. */

const FRESH_DEATH_TICKS = 30; // A death's cross is bold for this long.
const UNFOLLOWED_OPACITY = 0.25;
const MIN_AGENT_RADIUS = 4;
const DEFAULT_VISION = 7;

/** Agents show their health, and then their tokens, once a tile is larger than these. */
const HEALTH_TILE_SIDE = 18;
const TOKEN_TILE_SIDE = 24;

/** These are in tiles. */
const AGENT_RADIUS_TILES = 0.45;
const NPC_SIDE_TILES = 0.64;

const mapPen = mapCanvas.getContext("2d");

function tileSide() {
  return 1 / pixelLength();
}

/** Return the radius of an agent. However small a tile is, an agent stays visible, and its team's number legible. */
function agentRadius() {
  const minRadius = game.hasTeams ? MIN_NUMBERED_RADIUS : MIN_AGENT_RADIUS;
  return Math.max(AGENT_RADIUS_TILES * tileSide(), minRadius);
}

/** Draw the current moment, from the ground up. */
function drawMap(entities) {
  const scene = game.scenes[currentTick()];
  mapPen.resetTransform();
  mapPen.clearRect(0, 0, mapCanvas.width, mapCanvas.height);
  drawLand(mapPen, scene);

  mapPen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  if (game.hasCentre) drawCentre(scene.holder);
  drawDeaths();
  drawAttacks(entities);
  if (game.isOverAt(currentTick())) drawWinnersRings(entities);
  drawEntities(entities);
  if (tileSide() > TOKEN_TILE_SIDE) drawTokens(entities);
  drawChosenAgentsRing(entities);
}

/** Draw a square around the centre, in its holder's colour if it has one. */
function drawCentre(holder) {
  const middle = game.mapSize / 2 + 0.5;
  const colour = holder === NOBODY ? WHITE : colourOf(holder);
  drawCentreMark(mapPen, pointOf({ x: middle, y: middle }), Math.max(1.2 * tileSide(), 12), colour);
}

/** Return the deaths that have a cross on the map now. A cross stays for good, unless the agent came back. */
function markedDeaths() {
  return followedDeaths().filter((death) => {
    const age = currentTick() - death.tick;
    const hasFaded = death.revived && age > FRESH_DEATH_TICKS;
    return age >= 0 && !hasFaded;
  });
}

/** Draw a cross for each death, in the colour of its cause. A fresh one is bold, and so is the chosen agent's. */
function drawDeaths() {
  const arm = Math.max(0.35 * tileSide(), 3);
  for (const death of markedDeaths()) {
    const isBold = currentTick() - death.tick <= FRESH_DEATH_TICKS || death.agent === chosen.agent;
    const point = pointOf({ x: death.col + 0.5, y: death.row + 0.5 });
    mapPen.globalAlpha = isBold || chosen.followedSide ? 1 : 0.6;
    drawCross(mapPen, point, isBold ? 1.4 * arm : arm, game.colours.causes[death.cause], isBold);
  }
  mapPen.globalAlpha = 1;
}

function opacityOf(entity) {
  return isAgent(entity.id) && !isFollowed(entity.id) ? UNFOLLOWED_OPACITY : 1;
}

function drawAttacks(entities) {
  for (const attacker of entities.values()) {
    const target = entities.get(attacker.target);
    if (!target) continue;
    mapPen.globalAlpha = opacityOf(attacker);
    drawAttack(mapPen, pointOf(attacker), pointOf(target), isAgent(attacker.id));
  }
  mapPen.globalAlpha = 1;
}

/** Return an entity's layer. NPCs are lowest and followed agents highest, and a king is just above its like. */
function layerOf(entity) {
  if (!isAgent(entity.id)) return 0;
  const layer = isFollowed(entity.id) ? 3 : 1;
  return game.agents[entity.id].king ? layer + 1 : layer;
}

function drawEntities(entities) {
  const radius = agentRadius();
  const npcSide = NPC_SIDE_TILES * tileSide();
  const bottomUp = [...entities.values()].sort((first, second) => layerOf(first) - layerOf(second));
  for (const entity of bottomUp) {
    mapPen.globalAlpha = opacityOf(entity);
    // Kinds of NPC are numbered from 1.
    if (!isAgent(entity.id)) drawNpcMark(mapPen, pointOf(entity), npcSide, game.colours.npcs[entity.kind - 1]);
    else if (isLivingAgent(entity)) drawAgent(entity, radius);
  }
  mapPen.globalAlpha = 1;
}

/** Draw an agent with the signs of its state. It bears its team's number, or its own in a game without teams. */
function drawAgent(agent, radius) {
  const { recon: isRecon, king: isKing, team } = game.agents[agent.id];
  const point = pointOf(agent);
  const outline = chosen.followedSide && isFollowed(agent.id) ? WHITE : DARK;
  drawAgentMark(mapPen, point, { radius, colour: colourOf(agent.id), number: team ?? agent.id, isRecon, outline });

  if (isKing) drawCrown(mapPen, point, radius);
  if (isRecon) return; // A recon is always frozen and cannot be hurt, so it needs neither sign.
  if (agent.freeze) drawFrozenMark(mapPen, point, radius);
  if (tileSide() > HEALTH_TILE_SIDE) drawHealthBar(mapPen, point, radius, agent.health / game.maxResources.health);
}

/** Draw the tokens of the followed agents. */
function drawTokens(entities) {
  const radius = agentRadius();
  for (const agent of entities.values()) {
    const hasToken = isLivingAgent(agent) && agent.token >= 0;
    if (hasToken && isFollowed(agent.id)) drawToken(mapPen, pointOf(agent), radius, agent.token);
  }
}

function drawWinnersRings(entities) {
  for (const id of game.ending.winners) {
    if (entities.has(id)) drawRing(mapPen, pointOf(entities.get(id)), agentRadius(), GOLD);
  }
}

/** Draw a ring around the chosen agent, and a square around what it sees. */
function drawChosenAgentsRing(entities) {
  const agent = entities.get(chosen.agent);
  if (!agent) return;
  const vision = game.facts?.vision ?? DEFAULT_VISION;
  drawRing(mapPen, pointOf(agent), agentRadius(), WHITE);
  const middleOfSight = agent.isBesideItsTile ? { x: agent.col + 0.5, y: agent.row + 0.5 } : agent;
  drawSquare(mapPen, pointOf(middleOfSight), (vision + 0.5) * tileSide(), WHITE);
}
