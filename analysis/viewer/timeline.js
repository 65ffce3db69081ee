// The strip of deaths above the slider. Deaths that share a column are stacked, each in its cause's colour.
const timeline = byId("timeline");
const [THUMB, COLUMN] = [8, 3]; // half of the slider's thumb, and a mark's width

const placeOnTimeline = (tick) => THUMB + ((timeline.clientWidth - 2 * THUMB) * tick) / Math.max(game.lastTick, 1);

function drawTimeline() {
  const marker = timeline.getContext("2d");
  marker.reset();
  marker.scale(devicePixelRatio, devicePixelRatio);
  const columns = Map.groupBy(followedDeaths(), (death) => Math.round(placeOnTimeline(death.tick) / COLUMN));
  const tallest = Math.max(1, ...[...columns.values()].map((deaths) => deaths.length));
  for (const [column, deaths] of columns) {
    const height = (timeline.clientHeight * (0.25 + (0.75 * deaths.length) / tallest)) / deaths.length;
    deaths.sort((a, b) => a.cause - b.cause).forEach((death, place) => {
      marker.fillStyle = game.colours.causes[death.cause];
      marker.fillRect((column - 0.5) * COLUMN, timeline.clientHeight - (place + 1) * height, COLUMN, height);
    });
  }
}

function deathUnder(event) {
  const gap = (death) => Math.abs(placeOnTimeline(death.tick) - event.offsetX);
  return followedDeaths().filter((death) => gap(death) <= 2 * COLUMN).sort((a, b) => gap(a) - gap(b))[0];
}
