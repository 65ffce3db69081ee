/** @file The strip of deaths above the slider. Lengths are in CSS pixels. */

const SLIDER_INSET = 8; // The middle of the slider's thumb stops this far from each end.
const MARK_WIDTH = 3;
const MARK_REACH = 2 * MARK_WIDTH; // The pointer is on a mark if it is this close.

const timelineCanvas = byId("timeline");

/** Return the x at which the slider's thumb stands on a tick. */
function timelineX(tick) {
  const sliderLength = timelineCanvas.clientWidth - 2 * SLIDER_INSET;
  return SLIDER_INSET + (sliderLength * tick) / Math.max(game.lastTick, 1);
}

/** Draw a mark for each followed death, in its cause's colour. Marks that share a column are stacked. */
function drawTimeline() {
  const context = timelineCanvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);

  const fullHeight = timelineCanvas.clientHeight;
  const deathsByColumn = Map.groupBy(followedDeaths(), (death) => Math.round(timelineX(death.tick) / MARK_WIDTH));
  const counts = [...deathsByColumn.values()].map((deaths) => deaths.length);
  const maxCount = Math.max(1, ...counts);

  for (const [column, deaths] of deathsByColumn) {
    // The tallest stack fills the strip, and the lowest still has a quarter of its height.
    const stackHeight = fullHeight * (0.25 + (0.75 * deaths.length) / maxCount);
    const markHeight = stackHeight / deaths.length;
    const left = (column - 0.5) * MARK_WIDTH;
    deaths.sort((first, second) => first.cause - second.cause);
    for (const [level, death] of deaths.entries()) {
      context.fillStyle = game.colours.causes[death.cause];
      context.fillRect(left, fullHeight - (level + 1) * markHeight, MARK_WIDTH, markHeight);
    }
  }
}

/** Return the death whose mark is nearest to the pointer of a mouse event, or undefined if none is in reach. */
function deathUnderPointer(event) {
  const distanceTo = (death) => Math.abs(timelineX(death.tick) - event.offsetX);
  const inReach = followedDeaths().filter((death) => distanceTo(death) <= MARK_REACH);
  inReach.sort((first, second) => distanceTo(first) - distanceTo(second));
  return inReach[0];
}
