"""Measure the time to record a full replay and make its page, and how smoothly Chromium plays that without a GPU.

git worktree add ../baseline 863cbca
python benchmarks/viewer.py [../baseline] [--game team_battle]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from playwright.sync_api import sync_playwright

THIS_CHECKOUT = Path(__file__).resolve().parents[1]

# This JavaScript gives the time of each of the page's next 240 frames, in milliseconds.
FRAME_TIMES = """async () => {
  const times = [];
  while (times.length < 240) times.push(await new Promise(requestAnimationFrame));
  return times;
}"""


class Seconds(NamedTuple):
    wall: float
    cpu: float


def time_command(checkout: Path, folder: Path, *arguments: str) -> Seconds:
    """Run a command of a checkout in a folder, and return how long it took, including Python's start."""
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "nmmo_lab", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    _, _, children_user, children_system, elapsed = np.subtract(os.times(), before)
    return Seconds(wall=elapsed, cpu=children_user + children_system)


def make_page(checkout: Path, folder: Path, game: str) -> Path:
    """Record a replay of swift, make its page, print the sizes and the times, and return the page."""
    shutil.copy(THIS_CHECKOUT / "policies" / "swift.pt", folder)
    record = ("train", "-m", "replay", "-p", ".", "-c", "heldout", "--game", game)
    # A short replay comes first, to compile the kernels and make the map.
    time_command(checkout, folder, *record, "--env.max-episode-length", "2")
    next(folder.glob("*.lzma")).unlink()

    recording = time_command(checkout, folder, *record)
    replay = next(folder.glob("*.lzma"))
    viewing = time_command(checkout, folder, "view", replay.name, "--no-open")
    page = replay.with_suffix(".html")

    print(f"{checkout}: a replay of {replay.stat().st_size / 1e6:.1f} MB, a page of {page.stat().st_size / 1e6:.1f} MB")
    together = Seconds(recording.wall + viewing.wall, recording.cpu + viewing.cpu)
    for name, seconds in {"recording": recording, "page": viewing, "together": together}.items():
        print(f"  {name}: {seconds.wall:.1f} s, and {seconds.cpu:.1f} s of CPU", flush=True)
    return page


def play_page(path: Path) -> None:
    """Open a page, follow one agent, and print the frame rate as it plays from the start at two speeds."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        began = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#tick", has_text="tick").wait_for()
        print(f"  loaded in {time.perf_counter() - began:.1f} s: {page.locator('#tick').text_content()}")

        page.select_option("#choose", "1")
        page.click("#play")
        for speed in ("10", "120"):
            page.select_option("#speed", speed)
            page.locator("#scrub").fill("0")
            frame_ms = np.diff(page.evaluate(FRAME_TIMES))
            frame_rate = 1000 / frame_ms.mean()
            slowest_ms = np.percentile(frame_ms, 99)
            reached = page.locator("#tick").text_content()
            print(f"  at {speed} ticks/s, to {reached}: {frame_rate:.0f} frames/s, and 99% within {slowest_ms:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baselines", type=Path, nargs="*", help="other checkouts to measure too")
    parser.add_argument("--game", default="tasks", help="the game to play [tasks]")
    options = parser.parse_args()
    for checkout in (THIS_CHECKOUT, *options.baselines):
        with tempfile.TemporaryDirectory() as folder:
            play_page(make_page(checkout, Path(folder), options.game))


if __name__ == "__main__":
    main()
