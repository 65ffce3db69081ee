/**
 * @file The marks that stand on the map. map.js and key.js both draw with these, so the key shows what the map does.
 *
 * Each function takes a canvas's 2D context, the `pen`. A point is { x, y }, and all lengths are in CSS pixels.
 */

const DARK = "#14161a";
const WHITE = "#ffffff";
const GOLD = "#ffe14d";
const ICE = "#bdf3ff";
const NPC_ATTACK_RED = "#ff4d4d";
const HEALTH_RED = "#ff5f56";

const LINE_WIDTH = 1.5;
const MIN_NUMBERED_RADIUS = 6.5; // A smaller disc has no room for two digits.
const RECON_REACH = 1.4; // A diamond's corners are this many of an agent's radii from its middle.

/** These outlines are lists of [right, down], in units of half the width and of the height. */
const DIAMOND = [[-1, 0], [0, -1], [1, 0], [0, 1]];
const CROWN = [[-1, 0], [-1, -0.9], [-0.5, -0.45], [0, -1], [0.5, -0.45], [1, -0.9], [1, 0]];

/** Return the colour of text that can be read on a background such as "#1e3cff". */
function textColourOn(background) {
  const [red, green, blue] = [1, 3, 5].map((start) => parseInt(background.slice(start, start + 2), 16));
  const luma = 0.299 * red + 0.587 * green + 0.114 * blue;
  return luma > 120 ? DARK : WHITE;
}

/** Draw an agent as a disc, or a recon as a diamond. It bears its number if it has one, and is large enough. */
function drawAgentMark(pen, point, { radius, colour, number = null, isRecon = false, outline = DARK }) {
  if (isRecon) traceOutline(pen, point, DIAMOND, RECON_REACH * radius, RECON_REACH * radius);
  else traceCircle(pen, point, radius);
  pen.fillStyle = colour;
  pen.fill();
  stroke(pen, outline, 1);

  if (number === null || radius < MIN_NUMBERED_RADIUS) return;
  const size = Math.round(Math.min(1.45 * radius, 20));
  drawText(pen, point, number, { size, colour: textColourOn(colour), maxWidth: 1.7 * radius });
}

function drawNpcMark(pen, point, side, colour) {
  pen.fillStyle = colour;
  pen.fillRect(point.x - side / 2, point.y - side / 2, side, side);
}

/** Draw a crown on top of an agent. It is never smaller than 14 by 10 pixels. */
function drawCrown(pen, point, radius) {
  const base = { x: point.x, y: point.y - 0.8 * radius };
  traceOutline(pen, base, CROWN, Math.max(radius, 7), Math.max(1.3 * radius, 10));
  pen.fillStyle = GOLD;
  pen.fill();
  stroke(pen, DARK);
}

function drawFrozenMark(pen, point, radius) {
  drawSquare(pen, point, 1.4 * radius, ICE);
}

/** Draw a bar just below an agent, which is as wide as the agent at full health. */
function drawHealthBar(pen, point, radius, fraction) {
  pen.fillStyle = HEALTH_RED;
  pen.fillRect(point.x - radius, point.y + 1.15 * radius, 2 * radius * fraction, Math.max(0.25 * radius, 2));
}

/** Draw a token in a speech bubble, above and to the right of its sender, where it cannot pass for a team's number. */
function drawToken(pen, point, radius, token) {
  const width = 30;
  const height = 14;
  const left = point.x + 0.6 * radius;
  const bottom = point.y - radius - 2;

  pen.beginPath();
  pen.roundRect(left, bottom - height, width, height, 5);
  pen.moveTo(left + 10, bottom);
  pen.lineTo(left, bottom + 6);
  pen.lineTo(left + 3, bottom);
  pen.fillStyle = WHITE;
  pen.fill();

  const middle = { x: left + width / 2, y: bottom - height / 2 };
  drawText(pen, middle, `“${token}”`, { size: 10, colour: DARK, maxWidth: width - 2 });
}

function drawAttack(pen, from, to, isByAgent) {
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
  stroke(pen, isByAgent ? WHITE : NPC_ATTACK_RED);
}

function drawCross(pen, { x, y }, arm, colour, isBold) {
  pen.beginPath();
  pen.moveTo(x - arm, y - arm);
  pen.lineTo(x + arm, y + arm);
  pen.moveTo(x + arm, y - arm);
  pen.lineTo(x - arm, y + arm);
  stroke(pen, colour, isBold ? 2 * LINE_WIDTH : LINE_WIDTH);
}

/** Draw a ring around an agent. */
function drawRing(pen, point, radius, colour) {
  traceCircle(pen, point, radius + 4);
  stroke(pen, colour, 2);
}

/** Draw the thick square that marks the centre of the map. */
function drawCentreMark(pen, point, halfSide, colour) {
  drawSquare(pen, point, halfSide, colour, 4);
}

function drawSquare(pen, point, halfSide, colour, lineWidth = LINE_WIDTH) {
  pen.beginPath();
  pen.rect(point.x - halfSide, point.y - halfSide, 2 * halfSide, 2 * halfSide);
  stroke(pen, colour, lineWidth);
}

function drawText(pen, middle, text, { size, colour, maxWidth }) {
  pen.font = `bold ${size}px sans-serif`;
  pen.textAlign = "center";
  pen.fillStyle = colour;
  const baseline = middle.y + 0.36 * size; // Digits are about 0.72 of the font's size tall.
  pen.fillText(text, middle.x, baseline, maxWidth);
}

function traceCircle(pen, point, radius) {
  pen.beginPath();
  pen.arc(point.x, point.y, radius, 0, 2 * Math.PI);
}

function traceOutline(pen, point, outline, unitRight, unitDown) {
  pen.beginPath();
  for (const [right, down] of outline) pen.lineTo(point.x + right * unitRight, point.y + down * unitDown);
  pen.closePath();
}

function stroke(pen, colour, lineWidth = LINE_WIDTH) {
  pen.strokeStyle = colour;
  pen.lineWidth = lineWidth;
  pen.stroke();
}
