"use strict";
// scenes.py makes the data. Names from it reach the page through textContent alone.
const AGENT = { width: 8, id: 0, row: 1, col: 2, health: 3, food: 4, water: 5, gold: 6, target: 7 };
const NPC = { width: 6, id: 0, row: 1, col: 2, kind: 3, health: 4, target: 5 };
const HARVESTABLE = new Set([4, 7, 9, 11, 13, 15]);
const MOST_ZOOM = 16;

const byId = (id) => document.getElementById(id);
const canvas = byId("map");
const pen = canvas.getContext("2d");
const view = { row: 0, col: 0, zoom: 1, following: false };
const clock = { time: 0, playing: false, last: 0 };
let game = null;
let selected = 0;
let live = false;
let stale = true;
let described = "";

function listItem(label, value, colour) {
  const item = document.createElement("li");
  if (colour) {
    const swatch = item.appendChild(document.createElement("span"));
    swatch.className = "swatch";
    swatch.style.background = colour;
  }
  for (const text of [label, value]) item.appendChild(document.createElement("span")).textContent = text;
  return item;
}

function beginGame(setting) {
  const side = setting.map.length;
  const tiles = Uint8Array.from(setting.map.join(""), (digit) => parseInt(digit, 16));
  const terrain = new OffscreenCanvas(side, side);
  const ground = terrain.getContext("2d");
  tiles.forEach((tile, at) => {
    ground.fillStyle = setting.colours.tiles[tile];
    ground.fillRect(at % side, Math.floor(at / side), 1, 1);
  });
  game = { ...setting, side, tiles, terrain, scenes: [], histories: { details: new Map(), progress: new Map() } };
  document.title = byId("title").textContent = setting.title;
  const agents = Object.entries(setting.agents).map(([id, agent]) => new Option(`${id}: ${agent.policy}`, id));
  byId("choose").replaceChildren(new Option("Click one on the map, or choose", 0), ...agents);
  byId("key").replaceChildren(
    ...[1, 4, 5, 7, 9, 11, 13, 15].map((tile) => listItem(setting.materials[tile], "", setting.colours.tiles[tile])),
    ...["passive", "neutral", "hostile"].map((name, i) => listItem(`${name} NPC`, "", setting.colours.npcs[i])),
  );
  clock.time = 0;
  select(0);
  fit();
}

function receive(message) {
  if (message.map) return beginGame(message);
  for (const [name, history] of Object.entries(game.histories)) {
    for (const [id, value] of Object.entries(message[name])) {
      if (!history.has(+id)) history.set(+id, []);
      history.get(+id).push([game.scenes.length, value]);
    }
  }
  const [agents, npcs, harvested] = [message.agents, message.npcs, message.harvested].map((a) => Int32Array.from(a));
  game.scenes.push({ agents, npcs, harvested });
  byId("scrub").max = game.scenes.length - 1;
  stale = true;
}

const lastTick = () => game.scenes.length - 1;
const latest = (name, id, tick) => game.histories[name].get(id)?.findLast(([from]) => from <= tick)?.[1];
const policyOf = (id) => Math.max(game.policies.indexOf(game.agents[id]?.policy), 0);
const policyColour = (index) => game.colours.policies[index % game.colours.policies.length];
const tileSize = () => (view.zoom * Math.min(canvas.width, canvas.height)) / (game.side - 2 * game.border + 3);

function rowsOf(scene) {
  const rows = new Map();
  for (const [list, width] of [[scene.npcs, NPC.width], [scene.agents, AGENT.width]]) {
    for (let at = 0; at < list.length; at += width) rows.set(list[at], list.subarray(at, at + width));
  }
  return rows;
}

// Each entity's row, and its place part of the way to where it is on the next tick.
function entitiesNow() {
  const tick = Math.floor(clock.time);
  const part = clock.time - tick;
  const next = part && tick < lastTick() ? rowsOf(game.scenes[tick + 1]) : new Map();
  const entities = new Map();
  for (const [id, now] of rowsOf(game.scenes[tick])) {
    const then = next.get(id) ?? now;
    const [y, x] = [AGENT.row, AGENT.col].map((axis) => now[axis] + part * (then[axis] - now[axis]) + 0.5);
    entities.set(id, { now, x, y });
  }
  return entities;
}

function drawMap(entities) {
  if (view.following && entities.has(selected)) [view.row, view.col] = [entities.get(selected).y, entities.get(selected).x];
  const size = tileSize();
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(size, 0, 0, size, canvas.width / 2 - view.col * size, canvas.height / 2 - view.row * size);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(game.terrain, 0, 0);
  for (const at of game.scenes[Math.floor(clock.time)].harvested) {
    if (!HARVESTABLE.has(game.tiles[at])) continue;
    pen.fillStyle = game.colours.tiles[game.tiles[at] - 1];
    pen.fillRect(at % game.side, Math.floor(at / game.side), 1, 1);
  }
  const radius = Math.max(0.42, (3.5 * devicePixelRatio) / size);
  pen.lineWidth = (1.5 * devicePixelRatio) / size;
  for (const [id, { now, x, y }] of entities) {
    const victim = entities.get(now[id > 0 ? AGENT.target : NPC.target]);
    if (victim) {
      pen.strokeStyle = id > 0 ? "#ffffff" : "#ff4d4d";
      pen.beginPath();
      pen.moveTo(x, y);
      pen.lineTo(victim.x, victim.y);
      pen.stroke();
    }
    if (id < 0) {
      pen.fillStyle = game.colours.npcs[now[NPC.kind] - 1];
      pen.fillRect(x - 0.32, y - 0.32, 0.64, 0.64);
    } else {
      drawAgent(id, now, x, y, radius, size);
    }
  }
}

function drawAgent(id, row, x, y, radius, size) {
  pen.globalAlpha = row[AGENT.health] ? 1 : 0.35;
  [pen.fillStyle, pen.strokeStyle] = [policyColour(policyOf(id)), "#14161a"];
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  pen.globalAlpha = 1;
  if (size > 14 * devicePixelRatio) {
    pen.fillStyle = "#ff5f56";
    pen.fillRect(x - 0.5, y - 0.68, row[AGENT.health] / 100, 0.14);
  }
  if (id === selected) {
    pen.strokeStyle = "#ffffff";
    pen.strokeRect(x - 7.5, y - 7.5, 15, 15); // what it sees
    pen.beginPath();
    pen.arc(x, y, radius * 1.7, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function describeAgent(tick) {
  byId("agent").hidden = !selected;
  if (!selected) return;
  let row;
  let seen = tick + 1;
  while (!row && seen > 0) {
    const agents = game.scenes[--seen].agents;
    const at = agents.findIndex((id, i) => i % AGENT.width === 0 && id === selected);
    if (at >= 0) row = agents.subarray(at, at + AGENT.width);
  }
  if (!row) return;
  const { task, name } = game.agents[selected];
  byId("task").textContent = task?.replace(/^Task_|_reward_to:agent$/g, "").replace("_(", " (") ?? "Its task is not in this replay.";
  byId("state").textContent = `${name}: ${row[AGENT.health] ? `${row[AGENT.gold]} gold` : `died at tick ${seen}`}`;
  const progress = Math.round(100 * (latest("progress", selected, tick) ?? 0));
  for (const bar of ["progress", "health", "food", "water"]) {
    byId(`${bar}-bar`).value = bar === "progress" ? progress : row[AGENT[bar]];
    byId(bar).textContent = bar !== "progress" ? row[AGENT[bar]] : task === null ? "?" : `${progress}%`;
  }
  const [levels, items] = latest("details", selected, tick);
  byId("skills").replaceChildren(...game.skills.map((skill, i) => listItem(skill, levels[i])));
  const lines = items.map(([item, level, count, worn]) =>
    listItem(`${item}${count > 1 ? ` × ${count}` : ""}${worn ? " (equipped)" : ""}`, `level ${level}`),
  );
  byId("inventory").replaceChildren(...(lines.length ? lines : [listItem("nothing", "")]));
}

function describe(tick, entities) {
  byId("scrub").value = tick;
  byId("tick").textContent = `tick ${tick} of ${lastTick()}`;
  const alive = game.policies.map(() => 0);
  for (const [id, { now }] of entities) if (id > 0 && now[AGENT.health]) alive[policyOf(id)]++;
  byId("policies").replaceChildren(...game.policies.map((name, i) => listItem(name, alive[i], policyColour(i))));
  describeAgent(tick);
}

function animate(now) {
  requestAnimationFrame(animate);
  const seconds = Math.min((now - clock.last) / 1000, 0.25);
  clock.last = now;
  if (!game?.scenes.length) return;
  if (clock.playing && clock.time < lastTick()) {
    clock.time = Math.min(clock.time + seconds * byId("speed").value, lastTick());
    stale = true;
  } else if (clock.playing && !live) {
    setPlaying(false);
  }
  if (!stale) return;
  stale = false;
  const entities = entitiesNow();
  drawMap(entities);
  const tick = Math.floor(clock.time);
  const subject = `${game.title} ${tick} ${lastTick()} ${selected}`;
  if (subject !== described) describe(tick, entities);
  described = subject;
}

function setPlaying(playing) {
  if (!game) return;
  if (playing && !live && clock.time >= lastTick()) clock.time = 0;
  if (!playing) clock.time = Math.floor(clock.time);
  clock.playing = playing;
  byId("play").textContent = playing ? "Pause" : "Play";
  stale = true;
}

function seek(tick) {
  clock.time = Math.max(0, Math.min(tick, lastTick()));
  stale = true;
}

function select(id) {
  byId("choose").value = selected = id;
  view.following = id > 0 && view.zoom > 1;
  stale = true;
}

function fit() {
  Object.assign(view, { row: game.side / 2 + 0.5, col: game.side / 2 + 0.5, zoom: 1, following: false });
  stale = true;
}

function placeOf(event) {
  const pixels = devicePixelRatio / tileSize();
  return {
    x: view.col + (event.offsetX - canvas.clientWidth / 2) * pixels,
    y: view.row + (event.offsetY - canvas.clientHeight / 2) * pixels,
  };
}

function zoom(factor, about) {
  const before = view.zoom;
  view.zoom = Math.max(1, Math.min(before * factor, MOST_ZOOM));
  if (about && !view.following) {
    view.col = about.x + ((view.col - about.x) * before) / view.zoom;
    view.row = about.y + ((view.row - about.y) * before) / view.zoom;
  } else {
    view.following = selected > 0;
  }
  stale = true;
}

function pick(event) {
  const at = placeOf(event);
  let [nearest, gap] = [0, Math.max(1, (14 * devicePixelRatio) / tileSize())];
  for (const [id, { x, y }] of entitiesNow()) {
    if (id > 0 && Math.hypot(x - at.x, y - at.y) < gap) [nearest, gap] = [id, Math.hypot(x - at.x, y - at.y)];
  }
  select(nearest);
}

function listen() {
  let dragged = 0;
  const whenReady = (handle) => (event) => game?.scenes.length && handle(event);
  const on = (target, name, handle) => target.addEventListener(name, whenReady(handle), { passive: false });
  on(byId("play"), "click", () => setPlaying(!clock.playing));
  on(byId("scrub"), "input", (event) => seek(+event.target.value));
  on(byId("choose"), "change", (event) => select(+event.target.value));
  on(byId("zoom-in"), "click", () => zoom(2));
  on(byId("zoom-out"), "click", () => zoom(0.5));
  on(byId("fit"), "click", fit);
  on(canvas, "pointerdown", () => (dragged = 0));
  on(canvas, "click", (event) => dragged < 5 && pick(event));
  on(canvas, "pointermove", (event) => {
    if (!event.buttons || (dragged += Math.hypot(event.movementX, event.movementY)) < 5) return;
    view.col -= (event.movementX * devicePixelRatio) / tileSize();
    view.row -= (event.movementY * devicePixelRatio) / tileSize();
    [view.following, stale] = [false, true];
  });
  on(canvas, "wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), placeOf(event));
  });
  on(document, "keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === " " && !event.target.matches("button, select")) setPlaying(!clock.playing);
    else if (step && !event.target.matches("input, select")) seek(Math.floor(clock.time) + step);
  });
  new ResizeObserver(() => {
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((n) => n * devicePixelRatio);
    stale = true;
  }).observe(canvas);
}

async function load(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  for (const line of text.split("\n")) receive(JSON.parse(line));
  byId("status").textContent = "";
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}/game`);
  live = true;
  socket.onopen = () => (byId("status").textContent = "Live");
  socket.onmessage = (event) => {
    const first = !game;
    receive(JSON.parse(event.data));
    if (first) setPlaying(true);
  };
  socket.onclose = () => {
    live = false;
    byId("status").textContent = "The game has stopped. What was received can still be played.";
  };
}

listen();
requestAnimationFrame(animate);
if (byId("game").textContent) {
  load(byId("game").textContent).catch((error) => (byId("status").textContent = `This page is damaged: ${error}`));
} else {
  connect();
}
