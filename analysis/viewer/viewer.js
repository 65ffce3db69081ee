// The clock and the controls.
const CATCH_UP_SECONDS = 0.1;

function show(next) {
  const isOn = (side) => next[side.kind === "team" ? "teams" : "policies"].includes(side.value);
  const colouring = next.teams.length && next.policies.length === 1 ? "team" : "policy";
  Object.assign(chosen, { colouring, followed: chosen.followed && isOn(chosen.followed) ? chosen.followed : null });
  [game, clock.time] = [next, 0];
  introduceGame();
  select(0);
  fit();
}

function advance(seconds) {
  const gap = game.lastTick - clock.time;
  const isGrowing = live.isOn && game === live.newest;
  if (gap > 0) {
    // At the present it keeps the game's pace, whatever that is, and a tab that was hidden leaps.
    const step = isGrowing && live.atPresent ? Math.max(gap - 3, ((gap + 0.3) * seconds) / CATCH_UP_SECONDS) : seconds * byId("speed").value;
    clock.time = Math.min(clock.time + step, game.lastTick);
    stale = true;
  } else if (isGrowing) {
    live.atPresent = true;
  } else {
    setPlaying(false);
  }
}

function animate(now) {
  requestAnimationFrame(animate);
  const seconds = Math.min((now - clock.last) / 1000, 0.25);
  clock.last = now;
  if (!game) return;
  if (clock.playing) advance(seconds);
  if (live.isOn) describeLive();
  if (!stale) return;
  stale = false;
  const entities = entitiesNow();
  drawMap(entities);
  describe(entities);
}

function setPlaying(playing) {
  if (playing && game !== live.newest && clock.time >= game.lastTick) clock.time = 0;
  if (!playing) seek(tickNow());
  clock.playing = playing;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function seek(tick) {
  clock.time = Math.max(0, Math.min(tick, game.lastTick));
  [live.atPresent, stale] = [false, true];
}

function select(id) {
  byId("choose").value = chosen.agent = id;
  view.tracking = id > 0 && view.zoom > 1;
  stale = true;
}

function follow(side) {
  [chosen.followed, stale] = [side, true];
}

function goToDeath(death) {
  setPlaying(false);
  seek(death.tick);
  select(death.agent);
}

function listenToKeys(on) {
  const isOurs = (event) => [" ", "ArrowLeft", "ArrowRight"].includes(event.key) && !(event.altKey || event.ctrlKey || event.metaKey);
  // They never go to the control that was used last. Enter, and the up and down arrows, still do.
  on(document, "keyup", (event) => isOurs(event) && event.preventDefault());
  on(document, "keydown", (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    setPlaying(event.key === " " && !clock.playing);
    if (event.key !== " ") seek(tickNow() + (event.key === "ArrowLeft" ? -1 : 1) * (event.shiftKey ? 10 : 1));
  });
}

function listen() {
  let dragged = 0;
  const on = (target, name, handle) => target.addEventListener(name, (event) => game && handle(event), { passive: false });
  on(byId("play"), "click", () => setPlaying(!clock.playing));
  on(byId("present"), "click", goToPresent);
  on(byId("scrub"), "input", (event) => seek(+event.target.value));
  on(byId("choose"), "change", (event) => select(+event.target.value));
  on(byId("colouring"), "change", (event) => ([chosen.colouring, stale] = [event.target.value, true]));
  on(byId("zoom-in"), "click", () => zoom(2));
  on(byId("zoom-out"), "click", () => zoom(0.5));
  on(byId("fit"), "click", fit);
  on(timeline, "click", (event) => deathUnder(event) && goToDeath(deathUnder(event)));
  on(timeline, "pointermove", (event) => {
    const death = deathUnder(event);
    timeline.title = death ? `Tick ${death.tick}, ${describeDeath(death)}` : "";
  });
  on(canvas, "pointerdown", () => (dragged = 0));
  on(canvas, "click", (event) => dragged < 5 && pick(event));
  on(canvas, "pointermove", (event) => {
    if (!event.buttons || (dragged += Math.hypot(event.movementX, event.movementY)) < 5) return;
    view.col -= (event.movementX * devicePixelRatio) / tileSize();
    view.row -= (event.movementY * devicePixelRatio) / tileSize();
    [view.tracking, stale] = [false, true];
  });
  on(canvas, "wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), placeOf(event));
  });
  listenToKeys(on);
  for (const each of [canvas, timeline]) {
    new ResizeObserver(() => {
      [each.width, each.height] = [each.clientWidth, each.clientHeight].map((n) => n * devicePixelRatio);
      drawn.delete("timeline");
      stale = true;
    }).observe(each);
  }
}

async function load(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  const [setting, ...lines] = text.split("\n");
  const loaded = new Game(JSON.parse(setting));
  for (const line of lines) loaded.add(JSON.parse(line));
  show(loaded);
  byId("status").textContent = "";
}

listen();
requestAnimationFrame(animate);
live.isOn = !byId("game").textContent;
if (live.isOn) connect();
else load(byId("game").textContent).catch((error) => (byId("status").textContent = `This page is damaged: ${error}`));
