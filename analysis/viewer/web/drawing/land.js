/** @file Drawing the land and its fog. Lengths are in tiles. */

/** The numbers of nmmo's materials that the viewer treats specially. */
const MATERIAL = { void: 0, foliage: 4, ore: 7, tree: 9, crystal: 11, herb: 13, fish: 15 };
const HARVESTABLE = new Set([
  MATERIAL.foliage,
  MATERIAL.ore,
  MATERIAL.tree,
  MATERIAL.crystal,
  MATERIAL.herb,
  MATERIAL.fish,
]);

/** Each game's terrain is painted once, with a pixel for each tile. */
const terrainImages = new WeakMap();

function drawLand(pen, scene) {
  // The pen's unit becomes a tile, with the camera's position in the middle.
  const size = tileSize();
  pen.setTransform(size, 0, 0, size, mapCanvas.width / 2 - camera.x * size, mapCanvas.height / 2 - camera.y * size);
  drawTerrain(pen, scene.harvested);
  drawFog(pen, scene.fog);
}

function drawTerrain(pen, harvested) {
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
function drawFog(pen, damageByRing) {
  pen.save();

  // The fog lies only on the land, and never on the safe square in the middle.
  pen.beginPath();
  addSquare(pen, game.border, game.mapSize - 2 * game.border + 1);
  addSquare(pen, game.mapSize / 2 - game.safeRadius, 2 * game.safeRadius + 1);
  pen.clip("evenodd");

  pen.fillStyle = game.colours.fog;
  for (const [ring, damage] of damageByRing.entries()) {
    pen.globalAlpha = Math.min(0.42 + damage / 80, 0.72);
    pen.beginPath();
    addSquare(pen, ring, game.mapSize - 2 * ring);
    addSquare(pen, ring + 1, game.mapSize - 2 * (ring + 1));
    pen.fill("evenodd"); // This fills what lies between the two squares.
  }
  pen.restore();
}

/** Add to the path a square whose top left corner is at (corner, corner). */
function addSquare(pen, corner, side) {
  pen.rect(corner, corner, side, side);
}
