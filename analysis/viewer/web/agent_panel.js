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

  byId("task").textContent = taskText(game.agents[id].task);
  byId("state").textContent = stateText(agent, death, deathsSoFar);
  updateBars(agent, shownTick);
  updateLevelsAndItems(id, shownTick);
}

/** Return a task's name for reading: "Task_TickGE_(num_tick:50)_reward_to:agent" becomes "TickGE (num_tick:50)". */
function taskText(task) {
  if (task === null) return "Its task is not in this replay.";
  const withoutEnds = task.replace(/^Task_|_reward_to:\w+$/g, "");
  return withoutEnds.replace("_()", "").replace("_(", " (");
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
  const percent = Math.round(100 * (game.progress.valueAt(agent.id, tick) ?? 0));
  const isTaskKnown = game.agents[agent.id].task !== null;
  byId("progress-bar").value = percent;
  byId("progress").textContent = isTaskKnown ? `${percent}%` : "?";

  for (const [resource, max] of Object.entries(game.maxResources)) {
    const bar = byId(`${resource}-bar`);
    bar.parentElement.hidden = !max;
    bar.max = max;
    bar.value = agent[resource];
    byId(resource).textContent = agent[resource];
  }
}

function updateLevelsAndItems(id, tick) {
  const [levels, items] = game.details.valueAt(id, tick);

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
