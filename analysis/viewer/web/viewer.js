/**
 * @file The start of the viewer, and the loop that moves the clock and draws the page on every frame.
 *
 * A frame here is one of the browser's animation frames, of which a tick may last many. To draw one, `redraw` has
 * state.js place the entities between this tick and the next, and then has map.js draw the whole map afresh.
 */

const MAX_FRAME_SECONDS = 0.25; // After a longer gap, as when the tab was hidden, a replay does not leap ahead.

/** These set how the view of a live game keeps up with it. See `ticksToAdvance`. */
const CATCH_UP_SECONDS = 0.1;
const CATCH_UP_EXTRA_TICKS = 0.3; // Without this, the view would come ever closer to the last tick, and never reach it.
const MAX_TICKS_BEHIND = 3;

let lastFrameMilliseconds = 0;

/** Set the page up, and show the game that is packed into it. A page without one is a live page. */
async function main() {
  listenToControls();
  keepCanvasSharp(mapCanvas);
  keepCanvasSharp(timelineCanvas);
  requestAnimationFrame(onFrame);

  const packed = byId("game").textContent;
  if (!packed) {
    live.isOn = true;
    connect();
    return;
  }
  try {
    showGame(await unpackGame(packed));
    byId("status").textContent = "";
  } catch (error) {
    byId("status").textContent = `This page is damaged: ${error}`;
  }
}

/** Return the game that page.py packed: lines of JSON, through gzip and base64. */
async function unpackGame(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const text = await new Response(stream).text();

  const [setting, ...messages] = text.split("\n");
  const unpacked = new Game(JSON.parse(setting));
  for (const message of messages) unpacked.add(JSON.parse(message));
  return unpacked;
}

/** Keep as many pixels in a canvas as the screen has for it. */
function keepCanvasSharp(canvas) {
  const observer = new ResizeObserver(() => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    lastDrawnFrom.delete("timeline"); // Resizing a canvas clears it.
    needsRedraw = true;
  });
  observer.observe(canvas);
}

function onFrame(nowMilliseconds) {
  requestAnimationFrame(onFrame);
  const seconds = Math.min((nowMilliseconds - lastFrameMilliseconds) / 1000, MAX_FRAME_SECONDS);
  lastFrameMilliseconds = nowMilliseconds;
  if (!game) return;

  if (clock.isPlaying) advanceClock(seconds);
  if (live.isOn) updateLiveStatus();
  if (needsRedraw) {
    needsRedraw = false;
    redraw();
  }
}

/** Move the clock on. At the last tick it stops, unless more of a live game is coming. */
function advanceClock(seconds) {
  const isLiveGame = game === live.newestGame;
  if (clock.time < game.lastTick) {
    const ticks = ticksToAdvance(seconds, isLiveGame && live.isAtPresent);
    clock.time = Math.min(clock.time + ticks, game.lastTick);
    needsRedraw = true;
    return;
  }
  live.isAtPresent = isLiveGame;
  if (!isMoreComing()) runClock(false);
}

/** Return how many ticks pass in some seconds: at the chosen speed, or else at the pace of the live game. */
function ticksToAdvance(seconds, isAtPresent) {
  if (!isAtPresent) return seconds * Number(byId("speed").value);

  // The further behind the view is, the faster it goes, so it keeps the game's pace whatever that is.
  const ticksBehind = game.lastTick - clock.time;
  const smoothStep = ((ticksBehind + CATCH_UP_EXTRA_TICKS) * seconds) / CATCH_UP_SECONDS;
  // A tab that was hidden is far behind, and leaps.
  return Math.max(smoothStep, ticksBehind - MAX_TICKS_BEHIND);
}

/** Draw the map, which changes on every frame of play, and those other parts of the page that have changed. */
function redraw() {
  const entities = currentEntities();
  trackChosenAgent(entities);
  drawMap(entities);
  mapCanvas.classList.toggle("zoomed", camera.zoom > 1);

  const hasEnded = game.ending !== null;
  drawIfChanged("panels", [currentTick(), game.lastTick, hasEnded, chosen], () => updatePanels(entities));
  drawIfChanged("timeline", [game.lastTick, chosen.followedSide], drawTimeline);
  drawIfChanged("key", colourKind(), fillKey);
  drawIfChanged("result", [hasEnded, live.tally], showResult);
  drawIfChanged("tally", live.tally, showTally);
}

/** Bring all the text on the page up to the current tick. */
function updatePanels(entities) {
  const tick = currentTick();
  byId("scrub").max = game.lastTick;
  byId("scrub").value = tick;
  setText(byId("tick"), `tick ${tick} of ${game.lastTick}`);

  const livingIds = new Set([...entities.values()].filter(isLivingAgent).map((agent) => agent.id));
  updateStandings(tick, livingIds);
  updatePlayers(livingIds);
  updateFollowedAgents(tick, livingIds);
  updateDeaths();
  updateAgentPanel(tick, entities);
}

main();
