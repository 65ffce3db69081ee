"""The viewer's page, as one file that needs no network."""

import base64
import sys
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources

import msgspec

from analysis.viewer.scenes import Scene

_SCRIPTS = ("game.js", "map.js", "panel.js", "timeline.js", "live.js", "viewer.js")


def as_json(scene: Scene) -> str:
    return msgspec.json.encode(scene).decode()


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """Threads that pack and unpack need the GIL briefly but often, and would otherwise wait 5 ms each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _packed(scenes: Iterable[Scene]) -> str:
    """A line of JSON for each, through gzip and base64. Each is packed while the next is made."""
    gzip = zlib.compressobj(4, wbits=16 + zlib.MAX_WBITS)
    lines = (b"\n" * bool(index) + msgspec.json.encode(scene) for index, scene in enumerate(scenes))
    with _quick_thread_switches(), ThreadPoolExecutor(1) as packer:
        return base64.b64encode(b"".join(packer.map(gzip.compress, lines)) + gzip.flush()).decode()


def viewer_page(scenes: Iterable[Scene] | None) -> str:
    """Without scenes, it takes them from a WebSocket at its own address. Names travel only inside the packed data."""
    files = resources.files(__package__)
    packed = _packed(scenes) if scenes else ""
    script = "\n".join((files / name).read_text("utf-8") for name in _SCRIPTS)
    html = (files / "viewer.html").read_text("utf-8").replace("/* script */", script)
    return html.replace("<!-- game -->", packed)
