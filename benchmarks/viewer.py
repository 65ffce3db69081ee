"""The time to record a full replay and make its page, and how smoothly that plays in Chromium without a GPU.

git worktree add ../baseline c1df75e
python benchmarks/viewer.py [../baseline]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
FRAME_TIMES = """async () => {
  const times = [];
  while (times.length < 300) times.push(await new Promise(requestAnimationFrame));
  return times;
}"""


def timed(checkout: Path, folder: Path, *arguments: str) -> np.ndarray:
    """Wall and CPU seconds of a whole command, with its start."""
    variables, before = os.environ | {"PYTHONPATH": str(checkout.resolve())}, os.times()
    command = [sys.executable, "-m", "nmmo_lab", *arguments]
    subprocess.run(command, cwd=folder, env=variables, check=True, stdout=subprocess.DEVNULL)
    _, _, user, system, wall = np.subtract(os.times(), before)
    return np.array([wall, user + system])


def make_page(checkout: Path, folder: Path) -> Path:
    shutil.copy(ROOT / "policies" / "swift.pt", folder)
    record = ("train", "-m", "replay", "-p", ".", "-c", "heldout")
    timed(checkout, folder, *record, "--env.max-episode-length", "2")  # compiles, and makes the map
    next(folder.glob("*.lzma")).unlink()
    recording = timed(checkout, folder, *record)
    replay = next(folder.glob("*.lzma"))
    viewing, page = timed(checkout, folder, "view", replay.name, "--no-open"), replay.with_suffix(".html")
    print(f"{checkout}: a replay of {replay.stat().st_size / 1e6:.1f} MB, a page of {page.stat().st_size / 1e6:.1f} MB")
    for name, (wall, cpu) in {"recording": recording, "page": viewing, "together": recording + viewing}.items():
        print(f"  {name}: {wall:.1f} s, and {cpu:.1f} s of CPU", flush=True)
    return page


def play(path: Path) -> None:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, began = browser.new_page(viewport={"width": 1280, "height": 800}), time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#tick", has_text="tick").wait_for()
        print(f"  loaded in {time.perf_counter() - began:.1f} s: {page.locator('#tick').text_content()}")
        page.select_option("#speed", "120")
        page.select_option("#choose", "1")
        for state in ("paused", "playing at 120 ticks/s"):
            gaps = np.diff(page.evaluate(FRAME_TIMES))
            print(f"  {state}: {1000 / gaps.mean():.0f} frames/s, and 99% within {np.percentile(gaps, 99):.0f} ms")
            page.click("#play")


if __name__ == "__main__":
    for checkout in (ROOT, *map(Path, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            play(make_page(checkout, Path(folder)))
