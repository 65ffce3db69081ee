/** @file The text that says what game this is, how it is won, and how it ended. */

/** Fill in all that stays the same during a game. */
function introduceGame() {
  lastDrawnFrom.clear();
  document.title = game.title;
  byId("title").textContent = game.title;
  byId("name").textContent = game.facts?.name ?? "Neural MMO";
  byId("goal").textContent = game.facts?.goal ?? "This replay does not say what game it is, or who won.";
  byId("played").textContent = game.facts?.played ?? "";
  byId("colouring").hidden = !game.hasTeams;
  byId("colouring").value = chosen.colourBy;

  const agentOptions = game.agentIds.map((id) => new Option(game.nameOf(id), id));
  byId("choose").replaceChildren(new Option("Click one, or choose", NOBODY), ...agentOptions);
  byId("choose").value = chosen.agent;
}

/** Say who won and why. Until a live game has ended, the result of the one before it stays. */
function showResult() {
  const result = game.ending ?? live.tally?.latest.at(-1);
  byId("outcome").hidden = !result?.reason;
  if (!result) return;
  byId("outcome").classList.toggle("earlier", !game.ending);
  byId("verdict").textContent = `${game.ending ? "Result" : "Last game"}: ${result.verdict}`;
  byId("reason").textContent = result.reason;
}
