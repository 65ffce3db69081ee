/** @file Drawing the map. Lengths are in tiles, and `pixel` is always the length of one CSS pixel. */

/** The numbers of nmmo's materials that the viewer treats specially. */
const MATERIAL = { water: 1, foliage: 4, stone: 5, ore: 7, tree: 9, crystal: 11, herb: 13, fish: 15 };
const HARVESTABLE = new Set([
  MATERIAL.foliage,
  MATERIAL.ore,
  MATERIAL.tree,
  MATERIAL.crystal,
  MATERIAL.herb,
  MATERIAL.fish,
]);

const DARK = "#14161a";
const WHITE = "#ffffff";
const GOLD = "#ffe14d";
const ICE = "#bdf3ff";
const NPC_ATTACK_RED = "#ff4d4d";
const HEALTH_RED = "#ff5f56";

const FRESH_DEATH_TICKS = 30; // A death's cross is bold for this long.
const UNFOLLOWED_OPACITY = 0.25;
const CLOSE_UP_TILE_PIXELS = 14; // Where a tile is larger than this, agents show their health and their token.
const NPC_SIDE = 0.64;
const DEFAULT_VISION = 7;

/** A recon's outline, as [right, down] from its middle, in an agent's radii. */
const DIAMOND = [[-1.5, 0], [0, -1.5], [1.5, 0], [0, 1.5]];
/** A crown's outline, as [right, up] from the middle of its base, in units of its half width and of its height. */
const CROWN = [[-1, 0], [-1, 0.9], [-0.5, 0.45], [0, 1], [0.5, 0.45], [1, 0.9], [1, 0]];

const pen = mapCanvas.getContext("2d");

/** Each game's terrain is painted once, with a pixel for each tile. */
const terrainImages = new WeakMap();

/** Draw the current moment, from the ground up. */
function drawMap(entities) {
  const scene = game.scenes[currentTick()];
  const pixel = pixelLength();
  const radius = Math.max(0.42, 4 * pixel); // This is an agent's, which stays visible however small a tile is.

  clearAndApplyCamera();
  drawTerrain(scene.harvested);
  drawFog(scene.fog);
  if (game.facts && game.facts.centre !== "plain") drawCentre(scene.holder, pixel);
  drawDeaths(radius, pixel);
  pen.lineWidth = 1.5 * pixel;
  drawEntities(entities, radius, pixel);
  drawRings(entities, radius);
}

/** Clear the canvas, and make the pen's unit a tile, with the camera's position in the middle. */
function clearAndApplyCamera() {
  pen.resetTransform();
  pen.clearRect(0, 0, mapCanvas.width, mapCanvas.height);
  const size = tileSize();
  const left = mapCanvas.width / 2 - camera.x * size;
  const top = mapCanvas.height / 2 - camera.y * size;
  pen.setTransform(size, 0, 0, size, left, top);
}

function drawTerrain(harvested) {
  if (!terrainImages.has(game)) terrainImages.set(game, paintTerrain());
  pen.imageSmoothingEnabled = false;
  pen.drawImage(terrainImages.get(game), 0, 0);

  // A harvested material turns into the one numbered just below it.
  for (const index of harvested) {
    const material = game.tiles[index];
    if (HARVESTABLE.has(material)) fillTile(pen, index, material - 1);
  }
}

function paintTerrain() {
  const image = new OffscreenCanvas(game.mapSize, game.mapSize);
  const context = image.getContext("2d");
  game.tiles.forEach((material, index) => fillTile(context, index, material));
  return image;
}

function fillTile(context, index, material) {
  const row = Math.floor(index / game.mapSize);
  const col = index % game.mapSize;
  context.fillStyle = game.colours.tiles[material];
  context.fillRect(col, row, 1, 1);
}

/** Draw the fog, given its damage on each ring of tiles from the edge inward. It is denser where it hurts more. */
function drawFog(damageByRing) {
  pen.save();

  // The fog lies only on the land, and never on the safe square in the middle.
  pen.beginPath();
  addSquare(game.border, game.mapSize - 2 * game.border + 1);
  addSquare(game.mapSize / 2 - game.safeRadius, 2 * game.safeRadius + 1);
  pen.clip("evenodd");

  pen.fillStyle = game.colours.fog;
  for (const [ring, damage] of damageByRing.entries()) {
    pen.globalAlpha = Math.min(0.42 + damage / 80, 0.72);
    pen.beginPath();
    addSquare(ring, game.mapSize - 2 * ring);
    addSquare(ring + 1, game.mapSize - 2 * (ring + 1));
    pen.fill("evenodd"); // This fills what lies between the two squares.
  }
  pen.restore();
}

/** Draw a square around the goal, or around the hill in its holder's colour. */
function drawCentre(holder, pixel) {
  const middle = game.mapSize / 2 + 0.5;
  pen.strokeStyle = holder === NOBODY ? WHITE : colourOf(holder);
  pen.lineWidth = 4 * pixel;
  strokeSquareAround(middle, middle, Math.max(1.2, 9 * pixel));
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
function drawDeaths(radius, pixel) {
  for (const death of markedDeaths()) {
    const isBold = currentTick() - death.tick <= FRESH_DEATH_TICKS || death.agent === chosen.agent;
    pen.globalAlpha = isBold || chosen.followedSide ? 1 : 0.6;
    pen.strokeStyle = game.colours.causes[death.cause];
    pen.lineWidth = (isBold ? 3 : 1.5) * pixel;

    const x = death.col + 0.5;
    const y = death.row + 0.5;
    const arm = radius * (isBold ? 1.2 : 0.8);
    traceLine([[x - arm, y - arm], [x + arm, y + arm], [x, y], [x + arm, y - arm], [x - arm, y + arm]]);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

/** Return an entity's layer. NPCs are lowest and followed agents highest, and a king is just above its like. */
function layerOf(entity) {
  if (!isAgent(entity.id)) return 0;
  const layer = isFollowed(entity.id) ? 3 : 1;
  return game.agents[entity.id]?.king ? layer + 1 : layer;
}

function drawEntities(entities, radius, pixel) {
  const bottomUp = [...entities.values()].sort((first, second) => layerOf(first) - layerOf(second));
  for (const entity of bottomUp) {
    const isFaded = isAgent(entity.id) && !isFollowed(entity.id);
    pen.globalAlpha = isFaded ? UNFOLLOWED_OPACITY : 1;

    const target = entities.get(entity.target);
    if (target) drawAttack(entity, target);
    if (!isAgent(entity.id)) drawNpc(entity);
    else if (isLivingAgent(entity)) drawAgent(entity, radius, pixel);
  }
  pen.globalAlpha = 1;
}

function drawAttack(attacker, target) {
  pen.strokeStyle = isAgent(attacker.id) ? WHITE : NPC_ATTACK_RED;
  traceLine([[attacker.x, attacker.y], [target.x, target.y]]);
  pen.stroke();
}

function drawNpc(npc) {
  pen.fillStyle = game.colours.npcs[npc.kind - 1]; // Kinds are numbered from 1.
  pen.fillRect(npc.x - NPC_SIDE / 2, npc.y - NPC_SIDE / 2, NPC_SIDE, NPC_SIDE);
}

/** Draw a recon as a diamond and any other agent as a disc, with the signs of its state. */
function drawAgent(agent, radius, pixel) {
  const { recon: isRecon, king: isKing } = game.agents[agent.id] ?? {};
  const isCloseUp = pixel < 1 / CLOSE_UP_TILE_PIXELS;
  const isHighlighted = isRecon || (chosen.followedSide && isFollowed(agent.id));

  pen.fillStyle = colourOf(agent.id);
  pen.strokeStyle = isHighlighted ? WHITE : DARK;
  if (isRecon) traceOutline(agent, DIAMOND, radius);
  else traceCircle(agent, radius);
  pen.fill();
  pen.stroke();

  // A recon is always frozen and cannot be hurt, so it needs neither sign.
  if (!isRecon && agent.freeze) {
    pen.strokeStyle = ICE;
    strokeSquareAround(agent.x, agent.y, 1.4 * radius);
  }
  if (!isRecon && isCloseUp) drawHealthBar(agent);
  if (isKing) drawCrown(agent, radius, pixel);
  if (isCloseUp && agent.token >= 0) drawToken(agent, radius);
}

/** Draw a bar just below an agent, which is one tile wide at full health. */
function drawHealthBar(agent) {
  pen.fillStyle = HEALTH_RED;
  pen.fillRect(agent.x - 0.5, agent.y + 0.52, agent.health / game.maxResources.health, 0.12);
}

function drawCrown(king, radius, pixel) {
  // These are in the king's radii. A crown is never smaller than 14 by 10 pixels.
  const halfWidth = Math.max(1, (7 * pixel) / radius);
  const height = Math.max(1.3, (10 * pixel) / radius);
  const base = -0.8;
  const outline = CROWN.map(([right, up]) => [right * halfWidth, base - up * height]);

  pen.fillStyle = GOLD;
  pen.strokeStyle = DARK;
  traceOutline(king, outline, radius);
  pen.fill();
  pen.stroke();
}

function drawToken(agent, radius) {
  pen.save();
  // Browsers round a font's size, so the text is drawn at a usual size, in units of a tenth of the radius.
  pen.translate(agent.x, agent.y);
  pen.scale(radius / 10, radius / 10);
  pen.font = "bold 11px sans-serif";
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillStyle = DARK;
  const maxWidth = 17;
  pen.fillText(agent.token, 0, 1, maxWidth);
  pen.restore();
}

/** Draw a gold ring around each winner on the last tick, and a white one around the chosen agent, with its sight. */
function drawRings(entities, radius) {
  const isOver = game.ending && currentTick() === game.lastTick;
  const winners = isOver ? game.ending.winners : [];
  for (const id of [...winners, chosen.agent]) {
    const agent = entities.get(id);
    if (!agent) continue;
    const isChosen = id === chosen.agent;
    pen.strokeStyle = isChosen ? WHITE : GOLD;
    traceCircle(agent, 1.8 * radius);
    pen.stroke();
    if (isChosen) {
      const vision = game.facts?.vision ?? DEFAULT_VISION;
      strokeSquareAround(agent.x, agent.y, vision + 0.5);
    }
  }
}

/** Begin a path through points that are [x, y]. */
function traceLine(points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

/** Begin a closed path around an entity, through points that are [right, down] from it in units of `scale`. */
function traceOutline(entity, points, scale) {
  traceLine(points.map(([right, down]) => [entity.x + right * scale, entity.y + down * scale]));
  pen.closePath();
}

function traceCircle(entity, radius) {
  pen.beginPath();
  pen.arc(entity.x, entity.y, radius, 0, 2 * Math.PI);
}

/** Add to the path a square whose top left corner is at (corner, corner). */
function addSquare(corner, side) {
  pen.rect(corner, corner, side, side);
}

function strokeSquareAround(x, y, halfSide) {
  pen.strokeRect(x - halfSide, y - halfSide, 2 * halfSide, 2 * halfSide);
}
