/** @file The tally of the live games that have ended. */

function showTally() {
  const tally = live.tally;
  byId("tally").hidden = !tally?.latest.length;
  if (!tally) return;

  const parts = tally.games.flatMap(({ heading, rows }) => {
    const list = newElement("ul");
    list.append(...rows.map(([label, value]) => listItem({ label, value })));
    return [newElement("p", "quiet", heading), list];
  });
  byId("totals").replaceChildren(...parts);

  const newestFirst = tally.latest.toReversed();
  const items = newestFirst.map(({ title, verdict, reason }) => listItem({ label: `${title}: ${verdict} ${reason}` }));
  fillList("latest", items);
}
