/**
 * @file Receiving games from live.py while they are played.
 *
 * A user who has left the present, by pausing or going back, keeps that view even when a new game begins.
 */

const RECONNECT_MILLISECONDS = 1000;
const MAX_SILENCE_MILLISECONDS = 6000; // This is longer than the pause between two games.

const live = {
  isOn: false, // This is false on the page of a replay.
  isConnected: false,
  newestGame: null,
  isAtPresent: true,
  lastArrivalMilliseconds: 0,
  tally: null, // This is the summary that tally.py makes of the games that have ended.
};

/** Return whether the server is connected, and has sent something lately. A suspended one stays connected. */
function isArriving() {
  return live.isConnected && performance.now() - live.lastArrivalMilliseconds < MAX_SILENCE_MILLISECONDS;
}

/** Return whether it is worth waiting at the last tick of the game that is shown. */
function isMoreComing() {
  return game === live.newestGame && isArriving();
}

/** Open the WebSocket, and open it again whenever it closes. */
function connect() {
  const socket = new WebSocket(`ws://${location.host}/game`);
  let arrivingGame = null;

  socket.onmessage = (event) => {
    const message = JSON.parse(event.data);
    live.lastArrivalMilliseconds = performance.now();
    // The server first sends the game so far, and then says that this is the present. Until then, nothing is shown.
    if (message.present) live.isConnected = true;
    else if (message.tally) live.tally = message.tally;
    else if (message.map) arrivingGame = new Game(message);
    else arrivingGame.add(message);

    if (live.isConnected && arrivingGame?.scenes.length) {
      if (arrivingGame !== live.newestGame) setNewestGame(arrivingGame);
      if (live.isAtPresent) runClock(true); // The clock stopped if nothing arrived for a while.
      needsRedraw = true;
    }
  };

  socket.onclose = () => {
    live.isConnected = false;
    setTimeout(connect, RECONNECT_MILLISECONDS);
  };
}

/** Take note of a game that has begun to arrive, and show it if the user is at the present. */
function setNewestGame(newGame) {
  live.newestGame = newGame;
  // If it is the game that is shown, only the connection broke, and the view stays as it was.
  if (game?.id === newGame.id) game = newGame;
  if (live.isAtPresent) goToPresent();
}

/** Go to the last tick of the newest game, and play on from there. */
function goToPresent() {
  if (!live.newestGame?.scenes.length) return;
  if (game !== live.newestGame) showGame(live.newestGame);
  seek(game.lastTick);
  setPlaying(true);
  live.isAtPresent = true;
}

function liveStatusText() {
  if (!live.isConnected) {
    return "The game has stopped. What was received can still be played, and this page will reconnect.";
  }
  if (!isArriving()) {
    return "Nothing is arriving: the command is suspended, or busy. What was received can still be played.";
  }
  if (game !== live.newestGame) return "A new game has begun. This is an earlier one.";
  if (game.ending) return "This game is over. The next begins in a moment.";
  if (live.isAtPresent) return "Live";

  const ticksBehind = game.lastTick - currentTick();
  if (ticksBehind === 0) return "Paused.";
  return `${ticksBehind} ${ticksBehind > 1 ? "ticks" : "tick"} behind the game.`;
}

function updateLiveStatus() {
  setText(byId("status"), liveStatusText());
  byId("present").hidden = live.isAtPresent || !live.isConnected;
}
