"""A server that gives the viewer's page, and streams games to it over a WebSocket. web/live.js is its other end."""

import ipaddress
import logging
import socket
import threading
import uuid
from contextlib import suppress
from http import HTTPStatus
from typing import Self
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from analysis.viewer.page import as_json, viewer_page
from analysis.viewer.scenes import Scene
from analysis.viewer.tally import Tally
from nmmo_common.errors import UserError

_MAX_INCOMING_BYTES = 1024  # The page sends no messages.


class LiveServer:
    """A context manager that serves the page at `url`, and passes every scene that it is sent on to all open pages.

    A page that joins late is sent the tally and the game so far, and then told that it has reached the present.
    """

    def __init__(self, host: str, port: int) -> None:
        self._is_private = _is_loopback(host)
        self._page = viewer_page(None)
        self._tally = Tally()

        # Each page has a thread, which waits on this condition for the two attributes below it to change.
        self._changed = threading.Condition()
        self._is_open = True
        self._messages: list[str] = []  # These are of the current game. Each new game gets a new list.

        is_ipv6 = ":" in host
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        except OSError as error:
            raise UserError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port or --host."
            ) from None

        # websockets would log each page that it gives as a failed handshake.
        silent_logger = logging.Logger(__name__, logging.CRITICAL)
        self._server = serve(
            self._stream,
            sock=listener,
            process_request=self._answer_request,
            logger=silent_logger,
            max_size=_MAX_INCOMING_BYTES,
        )
        url_host = f"[{host}]" if is_ipv6 else host
        bound_port = listener.getsockname()[1]
        self.url = f"http://{url_host}:{bound_port}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        self._server.shutdown()

    def send(self, scene: Scene) -> None:
        """Pass a game's setting, one of its ticks or its ending on to the pages."""
        self._tally.observe(scene)
        with self._changed:
            is_new_game = "map" in scene
            if is_new_game:
                self._messages = [as_json({"tally": self._tally.summary()})]
                scene = scene | {"id": uuid.uuid4().hex}  # By this, a page that reconnects knows the game again.
            self._messages.append(as_json(scene))
            if "winners" in scene:
                self._messages.append(as_json({"tally": self._tally.summary()}))
            self._changed.notify_all()

    def _answer_request(self, connection: ServerConnection, request: Request) -> Response | None:
        """Return the answer to an HTTP request, or None to let it become a WebSocket."""
        if not self._is_from_own_page(request):
            return connection.respond(HTTPStatus.FORBIDDEN, "This game is shown only to its own page.\n")
        if request.path == "/game":
            return None
        if request.path != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
        response = connection.respond(HTTPStatus.OK, self._page)
        del response.headers["Content-Type"]  # Assigning to a header would add a second value.
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        return response

    def _is_from_own_page(self, request: Request) -> bool:
        """Return False for a request that another site has made the browser send."""
        host = ",".join(request.headers.get_all("Host"))
        if self._is_private:
            # Checking the host too keeps out a site whose own name has been pointed at this machine.
            try:
                host_name = urlsplit(f"//{host}").hostname
            except ValueError:
                return False
            if not _is_loopback(host_name):
                return False
        return all(origin == f"http://{host}" for origin in request.headers.get_all("Origin"))

    def _stream(self, connection: ServerConnection) -> None:
        """Send one page the game so far, and then each new message, until the page or the server closes."""
        with self._changed:
            messages = self._messages
            num_sent = len(messages)

        with suppress(ConnectionClosed):
            for message in messages[:num_sent]:
                connection.send(message)
            connection.send(as_json({"present": True}))

            while self._is_open:
                with self._changed:
                    if num_sent == len(messages) and messages is self._messages:
                        self._changed.wait(timeout=1)
                    # A page gets all of its game before it moves on to the newest one.
                    if num_sent == len(messages) and messages is not self._messages:
                        messages = self._messages
                        num_sent = 0
                    unsent = messages[num_sent:]
                for message in unsent:
                    connection.send(message)
                num_sent += len(unsent)


def _is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
