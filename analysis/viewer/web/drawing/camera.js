/** @file Which part of the map is shown. A position on the map is { x, y } in tiles, from its top left corner. */

const MAX_ZOOM = 16;
const MAP_MARGIN = 5; // These CSS pixels around the whole map leave room for the agents on its edge.

const mapCanvas = byId("map");

/** The camera's position is the middle of the canvas. At a zoom of 1, the whole map just fits. */
const camera = { x: 0, y: 0, zoom: 1, isTracking: false };

/** Return the side of a tile, in the canvas's own pixels. */
function tileSize() {
  // nmmo's land is one tile wider than the map less its borders, and a tile of the border is shown on each side.
  const tilesShown = game.mapSize - 2 * game.border + 3;
  const room = Math.min(mapCanvas.width, mapCanvas.height) - 2 * MAP_MARGIN * devicePixelRatio;
  return (camera.zoom * Math.max(room, 1)) / tilesShown;
}

/** Return the length of one CSS pixel, in tiles. */
function pixelLength() {
  return devicePixelRatio / tileSize();
}

/** Return the point of the canvas, in CSS pixels, at which a position on the map is shown. */
function pointOf(position) {
  const size = tileSize();
  return {
    x: (mapCanvas.width / 2 + (position.x - camera.x) * size) / devicePixelRatio,
    y: (mapCanvas.height / 2 + (position.y - camera.y) * size) / devicePixelRatio,
  };
}

/** Return the position on the map that the pointer of a mouse event is over. */
function pointerPosition(event) {
  return {
    x: camera.x + (event.offsetX - mapCanvas.clientWidth / 2) * pixelLength(),
    y: camera.y + (event.offsetY - mapCanvas.clientHeight / 2) * pixelLength(),
  };
}

function centreCamera() {
  const middle = game.mapSize / 2 + 0.5;
  camera.x = middle;
  camera.y = middle;
}

/** Show the whole map. */
function fitMap() {
  centreCamera();
  camera.zoom = 1;
  camera.isTracking = false;
  needsRedraw = true;
}

/**
 * Zoom in by a factor, or out if it is less than 1.
 *
 * The position `anchor` stays where it is on the screen. Without one, the camera tracks the chosen agent, if any.
 */
function zoomBy(factor, anchor = null) {
  const zoomBefore = camera.zoom;
  camera.zoom = Math.max(1, Math.min(zoomBefore * factor, MAX_ZOOM));
  if (anchor && !camera.isTracking) {
    camera.x = anchor.x + ((camera.x - anchor.x) * zoomBefore) / camera.zoom;
    camera.y = anchor.y + ((camera.y - anchor.y) * zoomBefore) / camera.zoom;
  } else {
    camera.isTracking = isAgent(chosen.agent);
  }
  needsRedraw = true;
}

/** Move the map right and down by some CSS pixels, and stop tracking. */
function dragMap(right, down) {
  camera.x -= right * pixelLength();
  camera.y -= down * pixelLength();
  camera.isTracking = false;
  needsRedraw = true;
}

/** Move the camera to the chosen agent, if it is tracking that agent and the agent is among the entities. */
function trackChosenAgent(entities) {
  const agent = entities.get(chosen.agent);
  if (camera.isTracking && agent) {
    camera.x = agent.x;
    camera.y = agent.y;
  }
}
