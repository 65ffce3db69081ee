/** @file The list of players, and the agents of the side that is followed. */

/** List each player with its teams, and how many of its agents live. */
function updatePlayers(livingIds) {
  drawIfChanged("policies", [chosen.followedSide, colourKind()], () => {
    fillList("policies", game.policies.map(playerItem));
  });
  const values = game.policies.map((policy) => {
    const ids = game.idsOfPolicy.get(policy);
    return `${ids.filter((id) => livingIds.has(id)).length} of ${ids.length} alive`;
  });
  setListValues("policies", values);
}

/** Return a player's button, which follows that player, or stops following it. */
function playerItem(policy) {
  const side = { kind: "policy", value: policy };
  const item = listItem({
    label: policy,
    colour: colourKind() === "policy" ? game.sideColour(side) : null,
    onClick: () => toggleFollowing(side),
  });
  item.firstChild.ariaPressed = isFollowing(side);

  if (game.hasTeams && game.policies.length > 1) {
    const teams = newElement("p", "badges quiet", "teams");
    for (const { id, number, policy: owner } of game.competitors) {
      if (owner !== policy) continue;
      const badge = newElement("b", "badge");
      paintBadge(badge, number, colourOf(id));
      teams.append(badge);
    }
    item.append(teams);
  }
  return item;
}

/** List the agents of the side that is followed, and say of each whether it lives. */
function updateFollowedAgents(tick, livingIds) {
  const side = chosen.followedSide;
  byId("followed").hidden = !side;
  if (!side) return;

  const ids = game.agentIds.filter(isFollowed);
  drawIfChanged("members", side, () => {
    const sharedTask = side.kind === "team" ? game.agents[ids[0]].task : null;
    byId("followed-title").textContent = `Agents of ${sideName(side)}`;
    byId("followed-task").textContent = sharedTask ? `Task: ${sharedTask}` : "";
    const items = ids.map((id) => listItem({ label: id, onClick: () => chooseAgent(id) }));
    fillList("members", items);
  });

  const lastDeathTicks = new Map();
  for (const death of game.deaths) {
    if (death.tick <= tick) lastDeathTicks.set(death.agent, death.tick);
  }
  const fates = ids.map((id) => (livingIds.has(id) ? "alive" : `died at ${lastDeathTicks.get(id)}`));
  setListValues("members", fates);
}
