/** @file What the mouse and the keyboard do. Lengths are in CSS pixels. */

const MIN_DRAG_DISTANCE = 5; // A press that moves less than this is a click.
const CLICK_REACH = 14;
const WHEEL_ZOOM_SCALE = 400; // Scrolling this far zooms by a factor of e.
const SHIFT_STEP_TICKS = 10;
const PRESSABLE = "button, summary";

/** Call `handle` for an event, once there is a game to act on. */
function on(target, eventName, handle) {
  function handleIfLoaded(event) {
    if (game) handle(event);
  }
  // A passive listener could not keep the wheel from scrolling the page.
  target.addEventListener(eventName, handleIfLoaded, { passive: false });
}

function listenToControls() {
  listenToButtons();
  listenToTimeline();
  listenToMap();
  listenToKeys();
}

function listenToButtons() {
  on(byId("play"), "click", () => setPlaying(!clock.isPlaying));
  on(byId("present"), "click", goToPresent);
  on(byId("scrub"), "input", (event) => seek(Number(event.target.value)));
  on(byId("choose"), "change", (event) => chooseAgent(Number(event.target.value)));
  on(byId("colouring"), "change", (event) => setColourBy(event.target.value));
  on(byId("all-standings"), "click", toggleAllStandings);
  on(byId("zoom-in"), "click", () => zoomBy(2));
  on(byId("zoom-out"), "click", () => zoomBy(0.5));
  on(byId("fit"), "click", fitMap);
}

function listenToTimeline() {
  on(timelineCanvas, "click", (event) => {
    const death = deathUnderPointer(event);
    if (death) goToDeath(death);
  });
  on(timelineCanvas, "pointermove", (event) => {
    const death = deathUnderPointer(event);
    timelineCanvas.title = death ? `Tick ${death.tick}, ${game.describeDeath(death)}` : "";
  });
}

function listenToMap() {
  let distanceDragged = 0;
  on(mapCanvas, "pointerdown", () => {
    distanceDragged = 0;
  });
  on(mapCanvas, "pointermove", (event) => {
    if (!event.buttons) return;
    distanceDragged += Math.hypot(event.movementX, event.movementY);
    if (distanceDragged >= MIN_DRAG_DISTANCE) dragMap(event.movementX, event.movementY);
  });
  on(mapCanvas, "click", (event) => {
    if (distanceDragged < MIN_DRAG_DISTANCE) clickMap(pointerPosition(event));
  });
  on(mapCanvas, "wheel", (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / WHEEL_ZOOM_SCALE), pointerPosition(event));
  });
}

/** Choose the living agent, or go to the death, that is nearest to a position. If none is in reach, choose nobody. */
function clickMap(position) {
  const crosses = markedDeaths().map((death) => ({ x: death.col + 0.5, y: death.row + 0.5, death }));
  const agents = [...currentEntities().values()].filter(isLivingAgent);

  let nearest = null;
  let nearestDistance = Math.max(1, CLICK_REACH * pixelLength()); // This is in tiles.
  // Agents come last, so that an agent wins a tie with the cross that it stands on.
  for (const candidate of [...crosses, ...agents]) {
    const distance = Math.hypot(candidate.x - position.x, candidate.y - position.y);
    if (distance <= nearestDistance) {
      nearest = candidate;
      nearestDistance = distance;
    }
  }

  if (!nearest) chooseAgent(NOBODY);
  else if (nearest.death) goToDeath(nearest.death);
  else chooseAgent(nearest.id);
}

/**
 * Make the left and right arrows step, and Space play or pause.
 *
 * Space belongs to a button or a menu that has the focus. A click leaves no focus on a button, so Space then plays.
 */
function listenToKeys() {
  on(document, "click", (event) => {
    const isByPointer = event.detail > 0;
    if (isByPointer) event.target.closest(PRESSABLE)?.blur();
  });
  on(document, "keydown", (event) => {
    if (!isPlaybackKey(event)) return;
    event.preventDefault();
    if (event.key === " ") {
      setPlaying(!clock.isPlaying);
      return;
    }
    const direction = event.key === "ArrowLeft" ? -1 : 1;
    const ticks = event.shiftKey ? SHIFT_STEP_TICKS : 1;
    setPlaying(false);
    seek(currentTick() + direction * ticks);
  });
}

function isPlaybackKey(event) {
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
  if (isShortcut) return false;
  if (event.key === " ") return !event.target.matches(`${PRESSABLE}, select`);
  return event.key === "ArrowLeft" || event.key === "ArrowRight";
}
