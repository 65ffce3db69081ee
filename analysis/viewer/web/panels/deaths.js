/** @file The list of deaths. */

/** List all the followed deaths of the game, whatever the tick, under their totals by cause. */
function updateDeaths() {
  const side = chosen.followedSide;
  const deaths = followedDeaths();
  setText(byId("deaths-title"), side ? `All deaths of ${sideName(side)}` : "All deaths");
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
