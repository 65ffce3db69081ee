"""How smoothly a page from `nmmo-lab view` plays in Chromium without a GPU, beside the same page paused.

python benchmarks/viewer.py PAGE.html
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

FRAME_TIMES = """async () => {
  const times = [];
  while (times.length < 300) times.push(await new Promise(requestAnimationFrame));
  return times;
}"""

if __name__ == "__main__":
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, began = browser.new_page(viewport={"width": 1280, "height": 800}), time.perf_counter()
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        page.locator("#tick", has_text="tick").wait_for()
        print(f"loaded in {time.perf_counter() - began:.1f} s: {page.locator('#tick').text_content()}")
        page.select_option("#speed", "120")
        page.select_option("#choose", "1")
        for state in ("paused", "playing at 120 ticks/s"):
            gaps = np.diff(page.evaluate(FRAME_TIMES))
            print(f"{state}: {1000 / gaps.mean():.0f} frames/s, and 99% within {np.percentile(gaps, 99):.0f} ms")
            page.click("#play")
