/**
 * @file Receiving games from live.py while they are played.
 *
 * A user who has left the present, by pausing or going back, keeps that view even when a new game begins.
 */

const RECONNECT_MILLISECONDS = 1000;

const live = {
  isOn: false, // This is false on the page of a replay.
  isConnected: false,
  newestGame: null,
  isAtPresent: true,
};

/** Open the WebSocket, and open it again whenever it closes. */
function connect() {
  const socket = new WebSocket(`ws://${location.host}/game`);
  let arrivingGame = null;

  socket.onmessage = (event) => {
    const message = JSON.parse(event.data);
    // The server first sends the game so far, and then says that this is the present. Until then, nothing is shown.
    if (message.present) live.isConnected = true;
    else if (message.map) arrivingGame = new Game(message);
    else arrivingGame.add(message);

    if (live.isConnected && arrivingGame?.scenes.length) {
      if (arrivingGame !== live.newestGame) setNewestGame(arrivingGame);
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
  if (game !== live.newestGame) return "A new game has begun. This is an earlier one.";
  if (game.ending) return "This game is over. The next begins in a moment.";
  if (live.isAtPresent) return "Live";

  const ticksBehind = game.lastTick - currentTick();
  if (ticksBehind === 0) return "Paused.";
  return `${ticksBehind} ${ticksBehind > 1 ? "ticks" : "tick"} behind the game.`;
}

function updateLiveStatus() {
  const text = liveStatusText();
  drawIfChanged("status", text, () => {
    byId("status").textContent = text;
  });
  byId("present").hidden = live.isAtPresent || !live.isConnected;
}
