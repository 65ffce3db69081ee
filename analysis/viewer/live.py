"""A server that gives the viewer's page, and streams games to it over a WebSocket."""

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
from nmmo_common.errors import UserError


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class LiveServer:
    """A page that joins late is sent the game so far, and then told that it has reached the present."""

    def __init__(self, host: str, port: int) -> None:
        self._private, self._page = _is_loopback(host), viewer_page(None)
        self._changed, self._open = threading.Condition(), True
        self._game: list[str] = []
        silent = logging.Logger(
            __name__, logging.CRITICAL
        )  # it would log each page that it gives as a failed handshake
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise UserError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port or --host."
            ) from None
        self._server = serve(self._stream, sock=listener, process_request=self._admit, logger=silent, max_size=1024)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._open = False
            self._changed.notify_all()
        self._server.shutdown()

    def send(self, scene: Scene) -> None:
        with self._changed:
            if "map" in scene:  # the setting of a new game, by whose id a page that reconnects knows it again
                self._game, scene = [], scene | {"id": uuid.uuid4().hex}
            self._game.append(as_json(scene))
            self._changed.notify_all()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        host, origins = ",".join(request.headers.get_all("Host")), request.headers.get_all("Origin")
        # Checking the host too keeps out a site whose own name has been pointed at this machine.
        foreign_host = True
        with suppress(ValueError):
            foreign_host = self._private and not _is_loopback(urlsplit(f"//{host}").hostname)
        if foreign_host or any(origin != f"http://{host}" for origin in origins):
            return connection.respond(HTTPStatus.FORBIDDEN, "This game is shown only to its own page.\n")
        if request.path == "/game":
            return None
        if request.path != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
        response = connection.respond(HTTPStatus.OK, self._page)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        return response

    def _stream(self, connection: ServerConnection) -> None:
        with self._changed:
            game, sent = self._game, len(self._game)
        with suppress(ConnectionClosed):
            for message in [*game[:sent], as_json({"present": True})]:
                connection.send(message)
            while self._open:
                with self._changed:
                    if sent == len(game) and game is self._game:
                        self._changed.wait(1)
                    if sent == len(game) and game is not self._game:
                        game, sent = self._game, 0
                    waiting = game[sent:]
                for message in waiting:
                    connection.send(message)
                sent += len(waiting)
