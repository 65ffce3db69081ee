"""Assembling the viewer's page from the files in web/, as one HTML file that needs no network."""

import base64
import sys
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources

import msgspec

from analysis.viewer.scenes import Scene

# These are joined in this order into one script, so they share their top-level names. game.js says what each does.
_SCRIPTS = (
    "game.js",
    "state.js",
    "drawing/camera.js",
    "drawing/land.js",
    "drawing/marks.js",
    "drawing/map.js",
    "drawing/key.js",
    "drawing/timeline.js",
    "panels/elements.js",
    "panels/about.js",
    "panels/standings.js",
    "panels/players.js",
    "panels/tally.js",
    "panels/agent.js",
    "panels/deaths.js",
    "live.js",
    "controls.js",
    "viewer.js",
)
_GZIP_LEVEL = 4
_GZIP_WBITS = 16 + zlib.MAX_WBITS  # Adding 16 asks zlib for gzip's header.
_QUICK_SWITCH_SECONDS = 1e-4


def viewer_page(scenes: Iterable[Scene] | None) -> str:
    """Return the page's HTML, with a game's scenes inside. Without any, it takes them from a `LiveServer`.

    Users' names travel only inside the packed scenes, so they cannot become markup.
    """
    html = _read_web_file("viewer.html")
    html = html.replace("/* style */", _read_web_file("viewer.css"))
    html = html.replace("/* script */", "\n".join(_read_web_file(name) for name in _SCRIPTS))
    return html.replace("<!-- game -->", _pack(scenes) if scenes else "")


def as_json(scene: Scene) -> str:
    return msgspec.json.encode(scene).decode()


def _read_web_file(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text("utf-8")


def _pack(scenes: Iterable[Scene]) -> str:
    """Return a line of JSON for each scene, through gzip and base64. A thread compresses one while the next is made."""
    compressor = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WBITS)
    with _quick_thread_switches(), ThreadPoolExecutor(max_workers=1) as thread:
        compressed = b"".join(thread.map(compressor.compress, _json_lines(scenes))) + compressor.flush()
    return base64.b64encode(compressed).decode()


def _json_lines(scenes: Iterable[Scene]) -> Iterator[bytes]:
    """Yield each scene as JSON, with a line break between scenes and none after the last."""
    separator = b""
    for scene in scenes:
        yield separator + msgspec.json.encode(scene)
        separator = b"\n"


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """Let threads take turns quickly. Those that compress and decompress would wait 5 ms for each turn at the GIL."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_QUICK_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
