/** @file The text about the chosen agent: its state, its task, its bars, its levels and its items. */

/** Bring the chosen agent's panel up to a tick, or hide it if no agent is chosen. */
function updateAgentPanel(tick, entities) {
  const id = chosen.agent;
  byId("agent").hidden = id === NOBODY;
  if (id === NOBODY) return;

  const deathsSoFar = game.deaths.filter((death) => death.agent === id && death.tick <= tick);
  const isAlive = entities.has(id) && isLivingAgent(entities.get(id));
  const death = isAlive ? null : deathsSoFar.at(-1);
  // An agent still eats on the tick when it starves, and is looted when it is killed, so the dead show the tick before.
  const shownTick = death ? death.tick - 1 : tick;
  const agent = game.entitiesAt(shownTick).get(id);
  if (!agent) return;

  const { task } = game.agents[id];
  byId("task").textContent = task ? `Task: ${task}` : "Its task is not in this replay.";
  byId("state").textContent = stateText(agent, death, deathsSoFar);
  updateBars(agent, shownTick);
  updateLevelsAndItems(id, shownTick);
}

/** Return sentences about an agent. `death` is the one that it now lies dead from, if any. */
function stateText(agent, death, deathsSoFar) {
  const notes = [];
  if (death) notes.push(`Tick ${death.tick}: ${game.causeOf(death)}. The figures are from the tick before.`);
  if (game.agents[agent.id].recon) notes.push("It cannot move or be hurt.");
  else if (agent.freeze) notes.push(`Frozen for ${agent.freeze} more ticks.`);
  if (deathsSoFar.at(-1)?.revived) notes.push(`Revivals so far: ${deathsSoFar.length}.`);
  if (agent.token >= 0) notes.push(`Token ${agent.token}.`);
  if (game.hasSystem("exchange")) notes.push(`${agent.gold} gold.`);
  return notes.join(" ");
}

/** Show an agent's task progress, and those of its health, food and water that the game has. */
function updateBars(agent, tick) {
  const progress = game.progressAt(agent.id, tick);
  const isTaskKnown = game.agents[agent.id].task !== null;
  byId("progress-bar").value = progress;
  byId("progress").textContent = isTaskKnown ? percent(progress) : "?";

  for (const [resource, max] of Object.entries(game.maxResources)) {
    const bar = byId(`${resource}-bar`);
    bar.parentElement.hidden = !max;
    bar.max = max;
    bar.value = agent[resource];
    byId(resource).textContent = agent[resource];
  }
}

function updateLevelsAndItems(id, tick) {
  const details = game.details.valueAt(id, tick);
  drawIfChanged("details", details, () => listLevelsAndItems(details));
}

function listLevelsAndItems([levels, items]) {
  byId("skills").parentElement.hidden = !game.hasSystem("progression");
  const skillItems = game.skillNames.map((skill, index) => listItem({ label: skill, value: levels[index] }));
  fillList("skills", skillItems);

  byId("inventory").parentElement.hidden = !game.hasSystem("item");
  fillList("inventory", items.length ? items.map(inventoryItem) : [listItem({ label: "nothing" })]);
}

function inventoryItem([name, level, quantity, isEquipped]) {
  let label = name;
  if (quantity > 1) label += ` × ${quantity}`;
  if (isEquipped) label += " (equipped)";
  return listItem({ label, value: `level ${level}` });
}
