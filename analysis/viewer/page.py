"""The viewer's page, as one file that needs no network."""

import base64
import gzip
from collections.abc import Iterable
from importlib import resources

import msgspec

from analysis.viewer.scenes import Scene

_SCRIPTS = ("game.js", "map.js", "panel.js", "timeline.js", "live.js", "viewer.js")


def as_json(scene: Scene) -> str:
    return msgspec.json.encode(scene).decode()


def page(scenes: Iterable[Scene] | None) -> str:
    """Without scenes, it takes them from a WebSocket at its own address. Names travel only inside the packed data."""
    files = resources.files(__package__)
    lines = "\n".join(map(as_json, scenes or ()))
    packed = base64.b64encode(gzip.compress(lines.encode(), 4, mtime=0)).decode() if lines else ""
    script = "\n".join((files / name).read_text("utf-8") for name in _SCRIPTS)
    html = (files / "viewer.html").read_text("utf-8").replace("/* script */", script)
    return html.replace("<!-- game -->", packed)
