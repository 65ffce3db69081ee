/** @file The standings on the current tick, and the sentence that says who leads. */

const STANDINGS_SHOWN = 16; // A longer list shows only its best, until the user asks for all.
const MAX_LEADERS_NAMED = 4;
const ORDINAL_SUFFIXES = { one: "st", two: "nd", few: "rd", other: "th" };
const ordinalRules = new Intl.PluralRules("en", { type: "ordinal" });

/** The standing in each row of the list. Rows stay in place and change their text, so that a click is never lost. */
let shownStandings = [];

function competitorNoun() {
  return game.hasTeams ? "team" : "agent";
}

/** Return each competitor with its `rank`, `fraction` and `text` on a tick, best first. */
function standingsAt(tick, livingIds) {
  const standings = game.competitors.map((competitor) => {
    const [rank, fraction, text] = game.standings.valueAt(competitor.key, tick) ?? livesOf(competitor, livingIds);
    return { ...competitor, rank, fraction, text };
  });
  return standings.sort((first, second) => first.rank - second.rank || second.fraction - first.fraction);
}

/** Return what takes the place of a standing in a replay that has none. It ranks nobody above another. */
function livesOf({ ids }, livingIds) {
  const numAlive = ids.filter((id) => livingIds.has(id)).length;
  const aloneText = numAlive ? "alive" : "dead";
  return [1, numAlive / ids.length, game.hasTeams ? `${numAlive} of ${ids.length} alive` : aloneText];
}

function updateStandings(tick, livingIds) {
  const standings = standingsAt(tick, livingIds);
  const isRanked = standings.at(-1).rank > 1;
  setText(byId("standings-title"), `Standings on tick ${tick}`);
  setText(byId("lead"), leadText(tick, standings));
  setText(byId("competitor-heading"), capitalized(competitorNoun()));

  // Of many agents, a followed player's may all be below the best. Teams all stay, so that another can be clicked.
  const candidates = game.hasTeams ? standings : standings.filter(({ id }) => isFollowed(id));
  shownStandings = chosen.showsAllStandings ? candidates : candidates.slice(0, STANDINGS_SHOWN);
  const list = byId("standings");
  while (list.children.length > shownStandings.length) list.lastChild.remove();
  while (list.children.length < shownStandings.length) list.append(newStandingRow(list.children.length));
  for (const [index, standing] of shownStandings.entries()) {
    const inputs = [standing, isRanked, chosen];
    drawIfChanged(`standing ${index}`, inputs, () => fillStandingRow(list.children[index], standing, isRanked));
  }

  const button = byId("all-standings");
  button.hidden = candidates.length <= STANDINGS_SHOWN;
  setText(button, chosen.showsAllStandings ? `Show the first ${STANDINGS_SHOWN}` : `Show all ${candidates.length}`);
}

/** Return an empty row. Clicking it follows the team that is in it then, or chooses the agent. */
function newStandingRow(index) {
  lastDrawnFrom.delete(`standing ${index}`);
  const button = newElement("button", "standing");
  button.append(
    newElement("span", "place quiet"),
    newElement("b", "badge"),
    newElement("span", "player"),
    newElement("span", "value"),
  );
  button.onclick = () => {
    const { number } = shownStandings[index];
    if (game.hasTeams) toggleFollowing({ kind: "team", value: number });
    else chooseAgent(number);
  };
  const row = newElement("li");
  row.append(button);
  return row;
}

function fillStandingRow(row, { rank, number, id, policy, fraction, text }, isRanked) {
  const button = row.firstChild;
  const [place, badge, player, value] = button.children;
  setText(place, isRanked ? rank + ORDINAL_SUFFIXES[ordinalRules.select(rank)] : "");
  paintBadge(badge, number, colourOf(id));
  setText(player, game.shortNames.get(policy));
  setText(value, text);
  value.style.setProperty("--done", `${100 * fraction}%`);
  button.title = `${policy}: ${game.agents[id].task ?? text}`;
  button.ariaPressed = game.hasTeams ? isFollowing({ kind: "team", value: number }) : chosen.agent === id;
}

/** Return a sentence that says who leads on a tick, or why nobody does. */
function leadText(tick, standings) {
  if (game.standings.isEmpty) return "This replay has no standings, so the list only counts the living.";

  const leaders = standings.filter(({ rank }) => rank === 1);
  const isOver = game.isOverAt(tick);
  const hasWinners = isOver && game.ending.winners.length > 0;
  if (leaders.length === standings.length && !game.facts.has_winners) return meanProgressText(tick);

  const isOneText = leaders.every(({ text }) => text === leaders[0].text);
  const evidence = isOneText ? `: ${leaders[0].text}.` : ".";
  if (hasWinners) return `${leadersName(leaders)} won${evidence}`;
  if (leaders.length > 1 && leaders.length === standings.length) return `All ${competitorNoun()}s are level${evidence}`;
  if (isOver) return `${leadersName(leaders)} led at the end${evidence}`;
  return `${leadersName(leaders)} ${leaders.length > 1 ? "share the lead" : "leads"}${evidence}`;
}

/** Return a subject such as "Team 3 (swift)", "Teams 1 and 4", or "12 agents (9 of swift and 3 of adept)". */
function leadersName(leaders) {
  const noun = leaders.length > 1 ? `${competitorNoun()}s` : competitorNoun();
  const numbers = leaders.map(({ number }) => number).sort((first, second) => first - second);
  const areMany = leaders.length > MAX_LEADERS_NAMED;
  const subject = areMany ? `${leaders.length} ${noun}` : `${capitalized(noun)} ${listed(numbers)}`;
  if (game.policies.length === 1) return subject;

  const byPolicy = [...Map.groupBy(leaders, ({ policy }) => game.shortNames.get(policy))];
  byPolicy.sort(([, first], [, second]) => second.length - first.length);
  if (byPolicy.length > MAX_LEADERS_NAMED) return subject;
  const shares = byPolicy.map(([name, its]) => (byPolicy.length > 1 ? `${its.length} of ${name}` : name));
  return `${subject} (${listed(shares)})`;
}

/** Return the best players' mean progress on their agents' tasks, for a game in which nobody leads. */
function meanProgressText(tick) {
  const means = [...game.idsOfPolicy].map(([policy, ids]) => {
    const total = ids.reduce((sum, id) => sum + game.progressAt(id, tick), 0);
    return { policy, mean: total / ids.length };
  });
  const best = means.sort((first, second) => second.mean - first.mean).slice(0, MAX_LEADERS_NAMED);
  const parts = best.map(({ policy, mean }) => `${game.shortNames.get(policy)} ${percent(mean)}`);
  return `Mean progress on tasks: ${parts.join(", ")}${best.length < means.length ? ", …" : "."}`;
}
