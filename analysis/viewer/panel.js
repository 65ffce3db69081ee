// The text beside the map.
const drawn = new Map();

// Much of the panel seldom changes, and a button that is replaced while it is pressed gets no click.
function whenChanged(part, facts, draw) {
  const key = JSON.stringify(facts);
  if (drawn.get(part) !== key) draw();
  drawn.set(part, key);
}

function listItem(label, value, colour, onClick) {
  const item = document.createElement("li");
  const line = item.appendChild(document.createElement(onClick ? "button" : "div"));
  if (colour) Object.assign(line.appendChild(document.createElement("i")).style, { background: colour });
  for (const text of [label, value]) line.appendChild(document.createElement("span")).textContent = text;
  line.onclick = onClick;
  return item;
}

const fillList = (id, items) => byId(id).replaceChildren(...items);
const setValue = (item, value) => (item.firstChild.lastChild.textContent = value);
const describeDeath = (death) => `${game.nameOf(death.agent)}: ${game.causeOf(death)}`;
const sidesOf = (kind) => (kind === "team" ? game.teams : game.policies);
const sideName = ({ kind, value }) => (kind === "team" ? `team ${value}` : value);
const policyOfTeam = (team) => Object.values(game.agents).find((agent) => agent.team === team).policy;

function introduceGame() {
  const { facts, agents, colours } = game;
  drawn.clear();
  document.title = byId("title").textContent = game.title;
  byId("about").textContent = facts ? `${facts.name}. ${facts.summary}${facts.level && ` (${facts.level})`}.` : "";
  byId("team-part").hidden = !game.teams.length;
  byId("colouring").value = chosen.colouring;
  const options = game.ids.map((id) => new Option(game.nameOf(id), id));
  byId("choose").replaceChildren(new Option("Click one on the map, or choose", 0), ...options);
  const onMap = new Set(game.tiles);
  const tiles = [1, 4, 5, 7, 9, 11, 13, 15].filter((tile) => onMap.has(tile));
  const npcs = game.has("npc") ? ["passive", "neutral", "hostile"] : [];
  fillList("key", [
    ...tiles.map((tile) => listItem(game.materials[tile], "", colours.tiles[tile])),
    ...npcs.map((name, i) => listItem(`${name} NPC`, "", colours.npcs[i])),
    ...(game.hasFog ? [listItem("fog", "", colours.fog)] : []),
  ]);
  const signs = [
    ["A cross is a death, in the colour of its cause.", true],
    ["A crown is a king.", facts?.kings],
    ["A diamond is a recon.", game.ids.some((id) => agents[id].recon)],
    ["An agent in a square has been revived, and is frozen.", facts?.revives],
    ["The square in the middle is the goal.", facts?.centre === "marked"],
    ["The square in the middle is the hill, in its holder's colour.", facts?.centre === "hill"],
    ["From close up, the number on an agent is its token.", facts?.systems.includes("communication")],
  ];
  byId("signs").textContent = signs.flatMap(([text, isShown]) => (isShown ? [text] : [])).join(" ");
}

function describeOutcome(tick) {
  const { holder, heldSince } = game.scenes[tick];
  const held = holder ? `${game.nameOf(holder)} seized the hill at tick ${heldSince}.` : "Nobody has seized the hill.";
  byId("hill").textContent = game.facts?.centre === "hill" ? held : "";
  const [winners, score] = [game.ending?.winners ?? [], game.ending?.score.toFixed(2)];
  const isTeam = (team) => game.ids.every((id) => game.agents[id].team !== team || winners.includes(id));
  const teams = game.teams.filter(isTeam);
  const names = [
    ...teams.map((team) => `team ${team} (${policyOfTeam(team)})`),
    ...winners.filter((id) => !teams.includes(game.agents[id]?.team)).map((id) => game.nameOf(id)),
  ];
  const who = names.length > 4 ? `${winners.length} agents` : names.join(" and ");
  const won = winners.length ? `Won by ${who}, with a score of ${score}.` : game.facts?.has_winners ? "Nobody won." : "";
  byId("outcome").textContent = game.ending && game.facts ? `It ends at tick ${game.lastTick}. ${won}` : "";
}

function describeSides(kind, list, living) {
  whenChanged(list, [chosen.followed, chosen.colouring], () =>
    fillList(list, sidesOf(kind).map((value) => {
      const isChosen = chosen.followed?.kind === kind && chosen.followed.value === value;
      const player = kind === "team" && game.policies.length > 1 ? `: ${policyOfTeam(value)}` : "";
      const colour = kind === chosen.colouring && game.sideColour(kind, value);
      const item = listItem(sideName({ kind, value }) + player, "", colour, () => follow(isChosen ? null : { kind, value }));
      item.firstChild.ariaPressed = isChosen;
      return item;
    })),
  );
  byId(list).classList.toggle("columns", kind === "team" && game.policies.length === 1);
  sidesOf(kind).forEach((value, place) =>
    setValue(byId(list).children[place], living.filter((id) => game.agents[id]?.[kind] === value).length),
  );
}

function describeFollowed(tick, living) {
  byId("followed").hidden = !chosen.followed;
  if (!chosen.followed) return;
  const ids = game.ids.filter(isFollowed);
  byId("followed-title").textContent = `Agents of ${sideName(chosen.followed)}`;
  whenChanged("members", chosen.followed, () => fillList("members", ids.map((id) => listItem(id, "", null, () => select(id)))));
  const died = new Map(game.deaths.filter((death) => death.tick <= tick).map((death) => [death.agent, death.tick]));
  ids.forEach((id, place) => setValue(byId("members").children[place], living.includes(id) ? "alive" : `died at ${died.get(id)}`));
}

function describeDeaths() {
  const deaths = followedDeaths();
  byId("deaths-title").textContent = `All deaths${chosen.followed ? ` of ${sideName(chosen.followed)}` : ""}`;
  whenChanged("deaths", chosen.followed, () => fillList("deaths", []));
  whenChanged("causes", [chosen.followed, deaths.length], () => {
    const counts = game.causes.map((_, cause) => deaths.filter((death) => death.cause === cause).length);
    const lines = game.causes.flatMap((text, i) => (counts[i] ? [listItem(text, counts[i], game.colours.causes[i])] : []));
    fillList("causes", lines.length ? lines : [listItem("none", "")]);
    for (const death of deaths.slice(byId("deaths").children.length)) {
      const colour = game.colours.causes[death.cause];
      byId("deaths").append(listItem(describeDeath(death), `tick ${death.tick}`, colour, () => goToDeath(death)));
    }
  });
}

function describeAgent(tick, entities) {
  const id = chosen.agent;
  byId("agent").hidden = !id;
  if (!id) return;
  const deaths = game.deaths.filter((death) => death.agent === id && death.tick <= tick);
  const death = entities.get(id)?.now[AGENT.health] ? null : deaths.at(-1);
  // An agent still eats on the tick when it starves, and is looted when it is killed, so the dead show the tick before.
  const seen = death ? death.tick - 1 : tick;
  const row = game.rowsAt(seen).get(id);
  if (!row) return;
  const { task, recon } = game.agents[id];
  const text = task?.replace(/^Task_|_reward_to:\w+$/g, "").replace("_()", "").replace("_(", " (");
  byId("task").textContent = text ?? "Its task is not in this replay.";
  const notes = [
    [`Tick ${death?.tick}: ${death && game.causeOf(death)}. The figures are from the tick before.`, death],
    ["It cannot move or be hurt.", recon],
    [`Frozen for ${row[AGENT.freeze]} more ticks.`, row[AGENT.freeze] && !recon],
    [`Revivals so far: ${deaths.length}.`, deaths.at(-1)?.revived],
    [`Token ${row[AGENT.token]}.`, row[AGENT.token] >= 0],
    [`${row[AGENT.gold]} gold.`, game.has("exchange")],
  ];
  byId("state").textContent = notes.flatMap(([note, isTrue]) => (isTrue ? [note] : [])).join(" ");
  const progress = Math.round(100 * (game.latest("progress", id, seen) ?? 0));
  byId("progress-bar").value = progress;
  byId("progress").textContent = task === null ? "?" : `${progress}%`;
  for (const [need, most] of Object.entries(game.most)) {
    byId(need).parentElement.hidden = !most;
    Object.assign(byId(`${need}-bar`), { max: most, value: row[AGENT[need]] });
    byId(need).textContent = row[AGENT[need]];
  }
  const [levels, items] = game.latest("details", id, seen);
  byId("skills").parentElement.hidden = !game.has("progression");
  byId("inventory").parentElement.hidden = !game.has("item");
  fillList("skills", game.skills.map((skill, i) => listItem(skill, levels[i])));
  const lines = items.map(([item, level, count, worn]) =>
    listItem(`${item}${count > 1 ? ` × ${count}` : ""}${worn ? " (equipped)" : ""}`, `level ${level}`),
  );
  fillList("inventory", lines.length ? lines : [listItem("nothing", "")]);
}

function describe(entities) {
  const tick = tickNow();
  whenChanged("all", [tick, game.lastTick, !game.ending, chosen], () => {
    Object.assign(byId("scrub"), { max: game.lastTick, value: tick });
    byId("tick").textContent = `tick ${tick} of ${game.lastTick}`;
    const living = [...entities].filter(([id, { now }]) => id > 0 && now[AGENT.health]).map(([id]) => id);
    describeOutcome(tick);
    describeSides("policy", "policies", living);
    describeSides("team", "teams", living);
    describeFollowed(tick, living);
    describeDeaths();
    describeAgent(tick, entities);
  });
  whenChanged("timeline", [game.lastTick, chosen.followed], drawTimeline);
}
