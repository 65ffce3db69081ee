"""The viewer's page, as one file that needs no network."""

import base64
import gzip
import json
from collections.abc import Iterable
from importlib import resources

from analysis.viewer.scenes import Scene


def as_json(scene: Scene) -> str:
    return json.dumps(scene, separators=(",", ":"))


def page(scenes: Iterable[Scene] | None) -> str:
    """Without scenes, it takes them from a WebSocket at its own address. Names travel only inside the packed data."""
    files = resources.files(__package__)
    lines = "\n".join(map(as_json, scenes or ()))
    packed = base64.b64encode(gzip.compress(lines.encode(), 5, mtime=0)).decode() if lines else ""
    html = (files / "viewer.html").read_text("utf-8").replace("/* script */", (files / "viewer.js").read_text("utf-8"))
    return html.replace("<!-- game -->", packed)
