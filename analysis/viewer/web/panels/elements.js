/** @file What all the panels are built from, and how they avoid changing the page when there is no need. */

/** What each part of the page was last drawn from, as JSON, by the part's name. */
const lastDrawnFrom = new Map();

/**
 * Call `draw` only if `inputs` differ from those that this part was last drawn from.
 *
 * Much of the page seldom changes, and a button that is replaced while it is pressed gets no click.
 */
function drawIfChanged(part, inputs, draw) {
  const json = JSON.stringify(inputs);
  if (lastDrawnFrom.get(part) !== json) draw();
  lastDrawnFrom.set(part, json);
}

/** Set an element's text. Setting it to what it is already would still make the browser lay the page out again. */
function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

function newElement(tag, className = "", text = "") {
  const element = document.createElement(tag);
  element.className = className;
  element.textContent = text;
  return element;
}

/** Make an element look like an agent on the map: a number on a colour. */
function paintBadge(badge, number, colour) {
  setText(badge, number);
  badge.style.background = colour;
  badge.style.color = textColourOn(colour);
}

/** Return a list's item, with a swatch if it has a `colour`. It is a button if it has an `onClick`. */
function listItem({ label, value = "", colour = null, onClick = null }) {
  const line = newElement(onClick ? "button" : "div");
  line.onclick = onClick;
  if (colour) {
    const swatch = newElement("i");
    swatch.style.background = colour;
    line.append(swatch);
  }
  line.append(newElement("span", "label", label), newElement("span", "value", value));
  const item = newElement("li");
  item.append(line);
  return item;
}

function fillList(listId, items) {
  byId(listId).replaceChildren(...items);
}

/** Set the value of each item of a list, and leave the items themselves in place. */
function setListValues(listId, values) {
  const cells = byId(listId).querySelectorAll(".value");
  for (const [index, value] of values.entries()) setText(cells[index], value);
}

/** Return some words as a list in a sentence, such as "2, 5 and 7". */
function listed(parts) {
  return parts.length === 1 ? String(parts[0]) : `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}`;
}

function capitalized(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/** Return a fraction as a percentage. It is rounded down, so that only the whole is 100%. */
function percent(fraction) {
  return `${Math.floor(100 * fraction + 1e-9)}%`;
}

function sideName(side) {
  return side.kind === "team" ? `team ${side.value}` : side.value;
}
