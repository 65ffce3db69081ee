/** @file The key, which has a sample of each mark and each colour that this game's map can show. */

const NPC_KINDS = ["passive", "neutral", "hostile"];

/** A sample is a small canvas, with its mark at SAMPLE_POINT. Lengths are in CSS pixels. */
const SAMPLE_WIDTH = 38;
const SAMPLE_HEIGHT = 28;
const SAMPLE_POINT = { x: SAMPLE_WIDTH / 2, y: SAMPLE_HEIGHT / 2 };
const SAMPLE_RADIUS = 7;

function fillKey() {
  const marks = [...agentMarks(), ...eventMarks()];
  fillList("marks", marks.map(markItem));
  fillList("colours", colourItems());
}

function markItem({ label, draw }) {
  const sample = document.createElement("canvas");
  sample.width = SAMPLE_WIDTH * devicePixelRatio;
  sample.height = SAMPLE_HEIGHT * devicePixelRatio;
  const pen = sample.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  draw(pen);

  const item = listItem({ label });
  item.firstChild.prepend(sample);
  return item;
}

/** Draw an agent of the game as a sample: its first, unless `id` names another. */
function drawSampleAgent(pen, { id = game.agentIds[0], point = SAMPLE_POINT, isRecon = false } = {}) {
  const number = game.agents[id].team ?? id;
  drawAgentMark(pen, point, { radius: SAMPLE_RADIUS, colour: colourOf(id), number, isRecon });
}

/** Return a function that draws a sample agent at a point, and then a sign on it. */
function withSign(drawSign, point = SAMPLE_POINT) {
  return (pen) => {
    drawSampleAgent(pen, { point });
    drawSign(pen, point, SAMPLE_RADIUS);
  };
}

/** Return the marks that tell who an agent is and how it fares, each as a label and a function that draws it. */
function agentMarks() {
  const owner = colourKind() === "team" ? "team" : "player";
  const number = game.hasTeams ? "its team's number" : "its id when zoomed in";
  const marks = [{ label: `An agent, in its ${owner}'s colour, with ${number}`, draw: drawSampleAgent }];

  const rival = game.agentIds.find((id) => game.groupOf(id) !== game.groupOf(game.agentIds[0]));
  if (rival) {
    const draw = (pen) => {
      drawSampleAgent(pen, { point: { x: SAMPLE_POINT.x - 6, y: SAMPLE_POINT.y } });
      drawSampleAgent(pen, { point: { x: SAMPLE_POINT.x + 6, y: SAMPLE_POINT.y }, id: rival });
    };
    marks.push({ label: "Rivals on one tile stand in a ring around it", draw });
  }
  if (game.facts?.kings) marks.push({ label: "A king", draw: withSign(drawCrown, { x: SAMPLE_POINT.x, y: 18 }) });
  if (game.agentIds.some((id) => game.agents[id].recon)) {
    marks.push({ label: "A recon, which only watches", draw: (pen) => drawSampleAgent(pen, { isRecon: true }) });
  }
  if (game.facts?.revives ?? true) marks.push({ label: "Revived, and still frozen", draw: withSign(drawFrozenMark) });
  if (game.maxResources.health) {
    marks.push({ label: "Health, when zoomed in", draw: withSign((...where) => drawHealthBar(...where, 0.7)) });
  }
  if (game.facts?.systems.includes("communication")) {
    const draw = (pen) => drawToken(pen, { x: 0, y: 27 }, SAMPLE_RADIUS, 42);
    marks.push({ label: "The last token that an agent sent, when zoomed in", draw });
  }
  return marks;
}

/** Return the marks of what happens, and of what is chosen. */
function eventMarks() {
  const marks = [];
  if (game.hasCentre) {
    const label = game.facts.centre === "hill" ? "The hill, in its holder's colour" : "The centre, which is the goal";
    marks.push({ label, draw: (pen) => drawCentreMark(pen, SAMPLE_POINT, 9, WHITE) });
  }
  if (game.hasSystem("combat")) {
    const attack = (isByAgent) => (pen) => drawAttack(pen, { x: 6, y: 20 }, { x: 32, y: 8 }, isByAgent);
    marks.push({ label: "An agent's attack", draw: attack(true) });
    if (game.hasSystem("npc")) marks.push({ label: "An NPC's attack", draw: attack(false) });
  }
  marks.push({
    label: "A death, coloured as in the list of deaths. Bars above the slider show when.",
    draw: (pen) => drawCross(pen, SAMPLE_POINT, 5, game.colours.causes[1], true),
  });
  if (game.facts?.has_winners) {
    marks.push({ label: "A winner, on the last tick", draw: withSign((...where) => drawRing(...where, GOLD)) });
  }
  marks.push({
    label: "The chosen agent. The square is as far as it sees.",
    draw: withSign((pen, point, radius) => {
      drawRing(pen, point, radius - 1, WHITE);
      drawSquare(pen, point, 13, WHITE);
    }),
  });
  return marks;
}

/** Return an item for each colour of the NPCs, the fog and the land, with the colours that harvesting leaves. */
function colourItems() {
  const items = [];
  if (game.hasSystem("npc")) {
    for (const [index, kind] of NPC_KINDS.entries()) {
      items.push(listItem({ label: `${kind} NPC`, colour: game.colours.npcs[index] }));
    }
  }
  if (game.hasFog) items.push(listItem({ label: "fog", colour: game.colours.fog }));

  const materialsOnMap = new Set(game.tiles);
  materialsOnMap.delete(MATERIAL.void); // That is only the background.
  for (const [material, name] of game.materialNames.entries()) {
    const isLeftByHarvest = HARVESTABLE.has(material + 1) && materialsOnMap.has(material + 1);
    if (!materialsOnMap.has(material) && !isLeftByHarvest) continue;
    const label = isLeftByHarvest ? `used ${game.materialNames[material + 1]}` : name;
    items.push(listItem({ label, colour: game.colours.tiles[material] }));
  }
  return items;
}
