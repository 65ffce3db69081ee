// A game that is being played now. A view that has left the present is never taken from its viewer.
const live = { isOn: false, isConnected: false, newest: null, atPresent: true };
const RETRY_MILLISECONDS = 1000;

function goToPresent() {
  if (!live.newest?.scenes.length) return;
  if (game !== live.newest) show(live.newest);
  seek(game.lastTick);
  setPlaying(true);
  live.atPresent = true;
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}/game`);
  let arriving = null;
  let isJoining = true; // the server first sends the game so far
  socket.onmessage = (event) => {
    const message = JSON.parse(event.data);
    if (message.present) [isJoining, live.isConnected] = [false, true];
    else if (message.map) arriving = new Game(message);
    else arriving.add(message);
    if (isJoining || !arriving?.scenes.length) return;
    if (live.newest !== arriving) {
      live.newest = arriving;
      if (game?.id === arriving.id) game = arriving; // only the connection broke
      if (live.atPresent) goToPresent();
    }
    stale = true;
  };
  socket.onclose = () => {
    live.isConnected = false;
    setTimeout(connect, RETRY_MILLISECONDS);
  };
}

function liveStatus() {
  if (!live.isConnected) return "The game has stopped. What was received can still be played, and this page will reconnect.";
  if (game !== live.newest) return "A new game has begun. This is an earlier one.";
  if (game.ending) return "This game is over. The next begins in a moment.";
  const behind = game.lastTick - tickNow();
  return live.atPresent ? "Live" : behind ? `${behind} ${behind > 1 ? "ticks" : "tick"} behind the game.` : "Paused.";
}

function describeLive() {
  const status = liveStatus();
  whenChanged("status", status, () => (byId("status").textContent = status));
  byId("present").hidden = live.atPresent || !live.isConnected;
}
