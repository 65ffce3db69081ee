// The map. Lengths are in tiles, and `pixel` is the length of one of the screen's.
const HARVESTABLE = new Set([4, 7, 9, 11, 13, 15]);
const [DARK, WHITE, GOLD, ICE] = ["#14161a", "#ffffff", "#ffe14d", "#bdf3ff"];
const [MOST_ZOOM, FRESH_TICKS, FADED] = [16, 30, 0.25];

const canvas = byId("map");
const pen = canvas.getContext("2d");
const view = { row: 0, col: 0, zoom: 1, tracking: false };
const tileSize = () => (view.zoom * Math.min(canvas.width, canvas.height)) / (game.side - 2 * game.border + 3);

function paintTerrain() {
  const terrain = new OffscreenCanvas(game.side, game.side);
  const ground = terrain.getContext("2d");
  game.tiles.forEach((tile, at) => {
    ground.fillStyle = game.colours.tiles[tile];
    ground.fillRect(at % game.side, Math.floor(at / game.side), 1, 1);
  });
  return terrain;
}

// Each entity's row, and its place part of the way to where it is on the next tick. The dead do not glide.
function entitiesNow() {
  const [tick, part] = [tickNow(), clock.time % 1];
  const next = part && tick < game.lastTick ? game.rowsAt(tick + 1) : new Map();
  const entities = new Map();
  for (const [id, now] of game.rowsAt(tick)) {
    const then = (now[AGENT.health] !== 0 || id < 0 ? next.get(id) : now) ?? now;
    const [y, x] = [AGENT.row, AGENT.col].map((axis) => now[axis] + part * (then[axis] - now[axis]) + 0.5);
    entities.set(id, { now, x, y });
  }
  return entities;
}

// A cross stays for good, unless the agent came back.
function markedDeaths() {
  const tick = tickNow();
  return followedDeaths().filter((death) => death.tick <= tick && !(death.revived && tick - death.tick > FRESH_TICKS));
}

function trace(points, closed = false) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  if (closed) pen.closePath();
}

function circle(x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function drawFog(damages) {
  const safe = [game.side / 2 - game.safe, 2 * game.safe + 1];
  const land = [game.border, game.side - 2 * game.border + 1];
  const squares = (...all) => {
    pen.beginPath();
    for (const [corner, side] of all) pen.rect(corner, corner, side, side);
  };
  pen.save();
  squares(land, safe);
  pen.clip("evenodd");
  pen.fillStyle = game.colours.fog;
  damages.forEach((damage, ring) => {
    pen.globalAlpha = Math.min(0.42 + damage / 80, 0.72);
    squares([ring, game.side - 2 * ring], [ring + 1, game.side - 2 * ring - 2]);
    pen.fill("evenodd");
  });
  pen.restore();
}

function drawCentre(holder, pixel) {
  const [middle, half] = [game.side / 2 + 0.5, Math.max(1.2, 9 * pixel)];
  [pen.strokeStyle, pen.lineWidth] = [holder ? colourOf(holder) : WHITE, 4 * pixel];
  pen.strokeRect(middle - half, middle - half, 2 * half, 2 * half);
}

function drawDeaths(radius, pixel) {
  for (const { row, col, cause, tick, agent } of markedDeaths()) {
    const isFresh = tickNow() - tick <= FRESH_TICKS || agent === chosen.agent;
    const [x, y, arm] = [col + 0.5, row + 0.5, radius * (isFresh ? 1.2 : 0.8)];
    pen.globalAlpha = isFresh || chosen.followed ? 1 : 0.6;
    [pen.strokeStyle, pen.lineWidth] = [game.colours.causes[cause], (isFresh ? 3 : 1.5) * pixel];
    trace([[x - arm, y - arm], [x + arm, y + arm], [x, y], [x + arm, y - arm], [x - arm, y + arm]]);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

function drawAgent(id, { now, x, y }, radius, pixel) {
  const { recon, king } = game.agents[id] ?? {};
  const isClose = pixel < 1 / 14;
  const scaled = (points) => points.map(([right, down]) => [x + right * radius, y + down * radius]);
  [pen.fillStyle, pen.strokeStyle] = [colourOf(id), recon || (chosen.followed && isFollowed(id)) ? WHITE : DARK];
  if (recon) trace(scaled([[-1.5, 0], [0, -1.5], [1.5, 0], [0, 1.5]]), true);
  else circle(x, y, radius);
  pen.fill();
  pen.stroke();
  if (now[AGENT.freeze] && !recon) {
    pen.strokeStyle = ICE;
    pen.strokeRect(x - 1.4 * radius, y - 1.4 * radius, 2.8 * radius, 2.8 * radius);
  }
  if (isClose && !recon) {
    pen.fillStyle = "#ff5f56";
    pen.fillRect(x - 0.5, y + 0.52, now[AGENT.health] / game.most.health, 0.12);
  }
  if (king) {
    [pen.fillStyle, pen.strokeStyle] = [GOLD, DARK];
    const [wide, high] = [Math.max(1, (7 * pixel) / radius), Math.max(1.3, (10 * pixel) / radius)];
    const crown = [[-1, 0], [-1, 0.9], [-0.5, 0.45], [0, 1], [0.5, 0.45], [1, 0.9], [1, 0]];
    trace(scaled(crown.map(([right, up]) => [right * wide, -0.8 - up * high])), true);
    pen.fill();
    pen.stroke();
  }
  if (isClose && now[AGENT.token] >= 0) {
    pen.save();
    pen.translate(x, y);
    pen.scale(radius / 10, radius / 10); // browsers round a font's size
    Object.assign(pen, { font: "bold 11px sans-serif", textAlign: "center", textBaseline: "middle", fillStyle: DARK });
    pen.fillText(now[AGENT.token], 0, 1, 17);
    pen.restore();
  }
}

function drawEntities(entities, radius, pixel) {
  pen.lineWidth = 1.5 * pixel;
  const onTop = ([id]) => (id > 0) + 2 * (id > 0 && isFollowed(id)) + !!game.agents[id]?.king;
  for (const [id, entity] of [...entities].sort((a, b) => onTop(a) - onTop(b))) {
    const victim = entities.get(entity.now[AGENT.target]);
    pen.globalAlpha = id < 0 || isFollowed(id) ? 1 : FADED;
    if (victim) {
      pen.strokeStyle = id > 0 ? WHITE : "#ff4d4d";
      trace([[entity.x, entity.y], [victim.x, victim.y]]);
      pen.stroke();
    }
    if (id < 0) {
      pen.fillStyle = game.colours.npcs[entity.now[NPC.kind] - 1];
      pen.fillRect(entity.x - 0.32, entity.y - 0.32, 0.64, 0.64);
    } else if (entity.now[AGENT.health]) {
      drawAgent(id, entity, radius, pixel);
    }
  }
  pen.globalAlpha = 1;
}

function drawRings(entities, radius) {
  for (const id of [...winnersNow(), chosen.agent].filter((each) => entities.has(each))) {
    const [{ x, y }, sight] = [entities.get(id), (game.facts?.vision ?? 7) + 0.5];
    pen.strokeStyle = id === chosen.agent ? WHITE : GOLD;
    circle(x, y, radius * 1.8);
    pen.stroke();
    if (id === chosen.agent) pen.strokeRect(x - sight, y - sight, 2 * sight, 2 * sight);
  }
}

function drawMap(entities) {
  const tracked = view.tracking && entities.get(chosen.agent);
  if (tracked) [view.row, view.col] = [tracked.y, tracked.x];
  const [size, scene] = [tileSize(), game.scenes[tickNow()]];
  const pixel = devicePixelRatio / size;
  const radius = Math.max(0.42, 4 * pixel);
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(size, 0, 0, size, canvas.width / 2 - view.col * size, canvas.height / 2 - view.row * size);
  pen.imageSmoothingEnabled = false;
  pen.drawImage((game.terrain ??= paintTerrain()), 0, 0);
  for (const at of scene.harvested) {
    if (!HARVESTABLE.has(game.tiles[at])) continue;
    pen.fillStyle = game.colours.tiles[game.tiles[at] - 1];
    pen.fillRect(at % game.side, Math.floor(at / game.side), 1, 1);
  }
  drawFog(scene.fog);
  if (game.facts && game.facts.centre !== "plain") drawCentre(scene.holder, pixel);
  drawDeaths(radius, pixel);
  drawEntities(entities, radius, pixel);
  drawRings(entities, radius);
}

function fit() {
  Object.assign(view, { row: game.side / 2 + 0.5, col: game.side / 2 + 0.5, zoom: 1, tracking: false });
  stale = true;
}

function placeOf(event) {
  const pixel = devicePixelRatio / tileSize();
  return {
    x: view.col + (event.offsetX - canvas.clientWidth / 2) * pixel,
    y: view.row + (event.offsetY - canvas.clientHeight / 2) * pixel,
  };
}

function zoom(factor, about) {
  const before = view.zoom;
  view.zoom = Math.max(1, Math.min(before * factor, MOST_ZOOM));
  if (about && !view.tracking) {
    view.col = about.x + ((view.col - about.x) * before) / view.zoom;
    view.row = about.y + ((view.row - about.y) * before) / view.zoom;
  } else {
    view.tracking = chosen.agent > 0;
  }
  stale = true;
}

// A click is on the nearest living agent or cross, if one is near enough.
function pick(event) {
  const at = placeOf(event);
  let [act, gap] = [() => select(0), Math.max(1, (14 * devicePixelRatio) / tileSize())];
  const offer = (x, y, action) => {
    if (Math.hypot(x - at.x, y - at.y) <= gap) [act, gap] = [action, Math.hypot(x - at.x, y - at.y)];
  };
  for (const death of markedDeaths()) offer(death.col + 0.5, death.row + 0.5, () => goToDeath(death));
  for (const [id, { now, x, y }] of entitiesNow()) if (id > 0 && now[AGENT.health]) offer(x, y, () => select(id));
  act();
}
