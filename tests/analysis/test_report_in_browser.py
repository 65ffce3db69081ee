"""The HTML report, as Chromium shows it."""

import base64
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.analysis.browser import MARKUP, NEEDS_BROWSER
from tests.helpers import HELDOUT
from tests.support.results import around, write_match, write_run

pytestmark = NEEDS_BROWSER

LONG_NAME = "swift_on_the_balanced_curriculum_{}_with_entropy_bonus_and_self_play"
MIN_IMAGE_WIDTH = 100  # An image that failed to load is narrower.


def svg_of(page, name):
    """Return the SVG of a figure that the browser shows. Matplotlib puts each piece of text in a comment."""
    image = page.get_by_alt_text(name, exact=True)
    assert image.evaluate("image => image.naturalWidth") > MIN_IMAGE_WIDTH
    _, encoded = image.get_attribute("src").split(",")
    return base64.b64decode(encoded).decode()


def right_ends_by_colour(svg):
    """Return how far to the right the lines of each colour reach."""
    ends = {}
    for path, colour in re.findall(r'<path d="([^"]*)" clip-path="[^"]*" style="fill: none; stroke: (#\w+)', svg):
        last_x = float(path.split()[-2])
        ends[colour] = max(ends.get(colour, 0), last_x)
    return ends


def test_a_report_shows_its_figures_and_names_as_text(page, succeeds):
    write_match({MARKUP: around(0.6), "b": around(0.3)}, tasks=HELDOUT.tasks[:4])
    succeeds("report", ".")
    page.goto(Path("report.html").resolve().as_uri())

    expect(page.locator("td").first).to_have_text(MARKUP)
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 5
    assert min(widths) > MIN_IMAGE_WIDTH


def test_a_report_explains_its_terms_tells_long_names_apart_and_draws_each_seed_to_its_end(page, succeeds):
    for seed in range(3):
        write_run(f"runs/a{seed}", seed, 0.5 + seed / 10, gamma=MARKUP)
        write_run(f"runs/b{seed}", seed, 0.2 + seed / 10, updates=(2,) if seed == 0 else (2, 4))
    names = [LONG_NAME.format("lr0.001"), LONG_NAME.format("lr0.01")]
    write_match(dict.fromkeys(names, around(0.5)), folder="runs", never=[(names[0], 0)])
    succeeds("report", "runs")
    page.goto(Path("runs/report.html").resolve().as_uri())

    for term in ("IQM", "rating", "on unseen tasks", "-", "probability of improvement", "impossible on"):
        expect(page.locator(f"dt:text-is('{term}') + dd").first).to_be_visible()
    expect(page.get_by_text('A grey cell with "-" was never drawn')).to_be_visible()
    expect(page.get_by_text("b0 (scored at 200 steps: it is unfinished)")).to_be_visible()
    expect(page.get_by_role("cell", name=f"swift, gamma {MARKUP}", exact=True).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for figure in ("pvp leaderboard", "pvp tasks", "pvp survival"):
        assert set(re.findall(r"lr0\.0+1", svg_of(page, figure))) == {"lr0.001", "lr0.01"}

    # The second group has the short seed, and its line goes as far to the right as the first group's.
    first_end, second_end = right_ends_by_colour(svg_of(page, "learning curves")).values()
    assert first_end == second_end
