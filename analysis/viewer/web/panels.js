/** @file The text about the game: its outcome, its sides, its deaths and the key to the map. */

const MAX_WINNERS_NAMED = 4;
const NPC_KINDS = ["passive", "neutral", "hostile"];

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

/** Return a list's item, with a swatch if it has a `colour`. It is a button if it has an `onClick`. */
function listItem({ label, value = "", colour = null, onClick = null }) {
  const line = document.createElement(onClick ? "button" : "div");
  line.onclick = onClick;
  if (colour) {
    const swatch = document.createElement("i");
    swatch.style.background = colour;
    line.append(swatch);
  }
  for (const text of [label, value]) {
    const span = document.createElement("span");
    span.textContent = text;
    line.append(span);
  }
  const item = document.createElement("li");
  item.append(line);
  return item;
}

function fillList(listId, items) {
  byId(listId).replaceChildren(...items);
}

/** Set the value of each item of a list, and leave the items themselves in place. */
function setListValues(listId, values) {
  const items = byId(listId).children;
  for (const [index, value] of values.entries()) {
    const line = items[index].firstChild;
    line.lastChild.textContent = value;
  }
}

function sideName(side) {
  return side.kind === "team" ? `team ${side.value}` : side.value;
}

/** Fill in all that stays the same during a game. */
function introduceGame() {
  lastDrawnFrom.clear();
  document.title = game.title;
  byId("title").textContent = game.title;
  byId("about").textContent = aboutText();
  byId("team-part").hidden = game.teams.length === 0;
  byId("colouring").value = chosen.colourBy;

  const agentOptions = game.agentIds.map((id) => new Option(game.nameOf(id), id));
  byId("choose").replaceChildren(new Option("Click one on the map, or choose", NOBODY), ...agentOptions);
  fillList("key", keyItems());
  byId("signs").textContent = signsText();
}

function aboutText() {
  if (!game.facts) return "";
  const { name, summary, level } = game.facts;
  return level ? `${name}. ${summary} (${level}).` : `${name}. ${summary}.`;
}

/** Return an item for each colour that this game's map has. */
function keyItems() {
  const items = [];
  const materialsOnMap = new Set(game.tiles);
  for (const material of Object.values(MATERIAL)) {
    if (materialsOnMap.has(material)) {
      items.push(listItem({ label: game.materialNames[material], colour: game.colours.tiles[material] }));
    }
  }
  if (game.hasSystem("npc")) {
    for (const [index, kind] of NPC_KINDS.entries()) {
      items.push(listItem({ label: `${kind} NPC`, colour: game.colours.npcs[index] }));
    }
  }
  if (game.hasFog) items.push(listItem({ label: "fog", colour: game.colours.fog }));
  return items;
}

/** Return a sentence for each sign that this game's map can show. */
function signsText() {
  const facts = game.facts;
  const hasRecons = game.agentIds.some((id) => game.agents[id].recon);
  const signs = ["A cross is a death, in the colour of its cause."];
  if (facts?.kings) signs.push("A crown is a king.");
  if (hasRecons) signs.push("A diamond is a recon.");
  if (facts?.revives) signs.push("An agent in a square has been revived, and is frozen.");
  if (facts?.centre === "marked") signs.push("The square in the middle is the goal.");
  if (facts?.centre === "hill") signs.push("The square in the middle is the hill, in its holder's colour.");
  if (facts?.systems.includes("communication")) signs.push("From close up, the number on an agent is its token.");
  return signs.join(" ");
}

/** Bring all the text on the page up to the current tick. */
function updatePanels(entities) {
  const tick = currentTick();
  byId("scrub").max = game.lastTick;
  byId("scrub").value = tick;
  byId("tick").textContent = `tick ${tick} of ${game.lastTick}`;
  byId("hill").textContent = hillText(tick);
  byId("outcome").textContent = outcomeText();

  const livingIds = [...entities.values()].filter(isLivingAgent).map((agent) => agent.id);
  updateSides("policy", "policies", livingIds);
  updateSides("team", "teams", livingIds);
  byId("teams").classList.toggle("columns", game.policies.length === 1); // Two fit in a line if they name no policy.
  updateFollowedAgents(tick, livingIds);
  updateDeaths();
  updateAgentPanel(tick, entities);
}

function hillText(tick) {
  if (game.facts?.centre !== "hill") return "";
  const { holder, heldSince } = game.scenes[tick];
  if (holder === NOBODY) return "Nobody has seized the hill.";
  return `${game.nameOf(holder)} seized the hill at tick ${heldSince}.`;
}

function outcomeText() {
  if (!game.ending || !game.facts) return "";
  const { winners, score } = game.ending;
  const end = `It ends at tick ${game.lastTick}.`;
  if (winners.length) return `${end} Won by ${winnersText(winners)}, with a score of ${score.toFixed(2)}.`;
  return game.facts.has_winners ? `${end} Nobody won.` : end;
}

/** Return the winners' names. A team whose members all won is named as one, and many winners are only counted. */
function winnersText(winners) {
  const wholeTeams = game.teams.filter((team) => {
    const members = game.agentIds.filter((id) => game.agents[id].team === team);
    return members.every((id) => winners.includes(id));
  });
  const otherWinners = winners.filter((id) => !wholeTeams.includes(game.agents[id]?.team));
  const names = [
    ...wholeTeams.map((team) => `team ${team} (${game.policyOfTeam(team)})`),
    ...otherWinners.map((id) => game.nameOf(id)),
  ];
  return names.length > MAX_WINNERS_NAMED ? `${winners.length} agents` : names.join(" and ");
}

/** List each side of one kind with the number of its living agents. */
function updateSides(kind, listId, livingIds) {
  const sides = game.sideValues(kind).map((value) => ({ kind, value }));
  drawIfChanged(listId, [chosen.followedSide, chosen.colourBy], () => fillList(listId, sides.map(sideItem)));
  const survivors = sides.map((side) => livingIds.filter((id) => game.isOnSide(id, side)).length);
  setListValues(listId, survivors);
}

/** Return a side's button, which follows that side, or stops following it. */
function sideItem(side) {
  const isPressed = chosen.followedSide?.kind === side.kind && chosen.followedSide.value === side.value;
  const namesPolicy = side.kind === "team" && game.policies.length > 1;
  const item = listItem({
    label: namesPolicy ? `${sideName(side)}: ${game.policyOfTeam(side.value)}` : sideName(side),
    colour: side.kind === chosen.colourBy ? game.sideColour(side) : null,
    onClick: () => followSide(isPressed ? null : side),
  });
  item.firstChild.ariaPressed = isPressed;
  return item;
}

/** List the agents of the side that is followed, and say of each whether it lives. */
function updateFollowedAgents(tick, livingIds) {
  const side = chosen.followedSide;
  byId("followed").hidden = !side;
  if (!side) return;
  byId("followed-title").textContent = `Agents of ${sideName(side)}`;

  const ids = game.agentIds.filter(isFollowed);
  drawIfChanged("members", side, () => {
    const items = ids.map((id) => listItem({ label: id, onClick: () => chooseAgent(id) }));
    fillList("members", items);
  });

  const lastDeathTicks = new Map();
  for (const death of game.deaths) {
    if (death.tick <= tick) lastDeathTicks.set(death.agent, death.tick);
  }
  const fates = ids.map((id) => (livingIds.includes(id) ? "alive" : `died at ${lastDeathTicks.get(id)}`));
  setListValues("members", fates);
}

/** List all the followed deaths of the game, whatever the tick, under their totals by cause. */
function updateDeaths() {
  const side = chosen.followedSide;
  const deaths = followedDeaths();
  byId("deaths-title").textContent = side ? `All deaths of ${sideName(side)}` : "All deaths";
  drawIfChanged("causes", [side, deaths.length], () => fillList("causes", causeItems(deaths)));

  // The list begins afresh for another side. Otherwise it only grows, as a live game goes on.
  const list = byId("deaths");
  drawIfChanged("deaths", side, () => list.replaceChildren());
  for (const death of deaths.slice(list.children.length)) list.append(deathItem(death));
}

function causeItems(deaths) {
  const items = [];
  for (const [cause, name] of game.causeNames.entries()) {
    const count = deaths.filter((death) => death.cause === cause).length;
    if (count) items.push(listItem({ label: name, value: count, colour: game.colours.causes[cause] }));
  }
  return items.length ? items : [listItem({ label: "none" })];
}

function deathItem(death) {
  return listItem({
    label: game.describeDeath(death),
    value: `tick ${death.tick}`,
    colour: game.colours.causes[death.cause],
    onClick: () => goToDeath(death),
  });
}
