"""The viewer's page as a file. The tests in a browser check what it does."""

import base64
import gzip
import json
import re

from analysis.viewer.page import as_json, viewer_page
from analysis.viewer.scenes import scenes_of_replay
from tests.helpers import ROOT, SAMPLES


def test_the_page_holds_every_script_and_the_style():
    html = viewer_page(None)
    web = ROOT / "analysis" / "viewer" / "web"
    for path in [*web.rglob("*.js"), web / "viewer.css"]:
        assert path.read_text("utf-8") in html, path.name


def test_the_page_holds_every_scene_of_its_replay():
    scenes = list(scenes_of_replay(SAMPLES / "replay_v2" / "kings.replay.lzma"))
    packed = re.search(r'<script id="game"[^>]*>(.*?)</script>', viewer_page(scenes))[1]
    lines = gzip.decompress(base64.b64decode(packed)).split(b"\n")
    assert [json.loads(line) for line in lines] == [json.loads(as_json(scene)) for scene in scenes]
