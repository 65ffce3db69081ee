"""The HTML report, as Chromium and Firefox show it."""

import base64
import re

import pytest
from playwright.sync_api import expect

import nmmo_lab
from tests.analysis.browser import DESKTOP, MARKUP, NEEDS_BROWSER, PHONE
from tests.support.results import around, write_match, write_run
from tests.support.wins import write_wins

pytestmark = NEEDS_BROWSER

LONG_NAME = "swift_on_the_balanced_curriculum_{}_with_entropy_bonus_and_self_play"
MIN_IMAGE_WIDTH = 100  # An image that failed to load is narrower.
MIN_TEXT_PIXELS = 10
A4_TEXT_PIXELS = 642  # This is 17 cm, which leaves margins of 2.
UNFOLD_ALL = "document.querySelectorAll('details').forEach(details => details.open = true)"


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


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The address of a report with every kind of section, and with long and awkward names."""
    folder = tmp_path_factory.mktemp("runs")
    for seed in range(3):
        write_run(folder / f"a{seed}", seed, 0.5 + seed / 10, gamma=MARKUP)
        write_run(folder / f"a{seed}", seed, 0.2 + seed / 20, gamma=MARKUP, wrong_tasks=True)
        write_run(folder / f"b{seed}", seed, 0.2 + seed / 10, updates=(2,) if seed == 0 else (2, 4))
    names = [LONG_NAME.format("lr0.001"), LONG_NAME.format("lr0.01")]
    write_match(dict.fromkeys(names, around(0.5)), folder=folder, never=[(names[0], 0)])
    write_wins([[0], [0], [1]], [MARKUP, names[0]], [0, 1], folder)
    return nmmo_lab.report(folder, quiet=True).as_uri()


def test_a_report_explains_its_terms_tells_long_names_apart_and_draws_each_seed_to_its_end(page, report):
    page.goto(report)
    for term in ("IQM", "rating", "on unseen tasks", "-", "probability of improvement", "by chance"):
        expect(page.locator(f"dt:text-is('{term}') + dd").first).to_be_visible()
    expect(page.get_by_text("b0 (scored at 200 steps: it is unfinished)")).to_be_visible()
    expect(page.get_by_role("cell", name=f"swift, gamma {MARKUP}", exact=True).first).to_be_visible()

    for figure in ("pvp leaderboard", "pvp tasks", "pvp survival"):
        assert set(re.findall(r"lr0\.0+1", svg_of(page, figure))) == {"lr0.001", "lr0.01"}

    # The second group has the short seed, and its line goes as far to the right as the first group's.
    first_end, second_end = right_ends_by_colour(svg_of(page, "learning curves")).values()
    assert first_end == second_end


def test_the_long_lists_of_tasks_fold_away_and_are_in_plain_words(page, report):
    page.goto(report)
    task = page.get_by_text("Equip a pickaxe of level 3").first
    expect(task).to_be_hidden()
    expect(page.get_by_alt_text("pvp tasks", exact=True)).to_be_hidden()
    page.get_by_text("Points lost on each task").first.click()
    expect(task).to_be_visible()
    assert "Equip a pickaxe of level 3" in svg_of(page, "pvp tasks")


def smallest_figure_text(page):
    """Return the size in pixels of the smallest text in any figure, as it is shown."""
    sizes = []
    for source, shown_width in page.evaluate("[...document.images].map(image => [image.currentSrc, image.width])"):
        svg = base64.b64decode(source.split(",")[1]).decode()
        points_wide = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        # Matplotlib draws each piece of text at 100 points, and then scales it.
        smallest = min(100 * float(scale) for scale in re.findall(r"scale\(([\d.]+) -", svg))
        sizes.append(smallest * shown_width / points_wide)
    return min(sizes)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_finding_names_and_results_are_in_view_and_figures_are_legible(page, report, size):
    page.set_viewport_size(size)
    page.goto(report)
    expect(page.locator(".finding").first).to_be_in_viewport(ratio=1)
    page.evaluate(UNFOLD_ALL)

    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    right_ends_of_results = page.evaluate(
        """[...document.querySelectorAll("table")].map(
            table => table.querySelector("td:not(.text)").getBoundingClientRect().right)"""
    )
    assert len(right_ends_of_results) > 10
    assert max(right_ends_of_results) <= size["width"] - 15  # The page has a margin.
    assert smallest_figure_text(page) >= MIN_TEXT_PIXELS


def test_nothing_is_cut_when_it_is_printed_on_a4(browser, page, report):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright cannot make Firefox lay a page out for print")
    page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    page.goto(report)
    page.evaluate(UNFOLD_ALL)
    widths = page.evaluate("[...document.querySelectorAll('table, img')].map(element => element.offsetWidth)")
    assert max(widths) <= A4_TEXT_PIXELS
    assert smallest_figure_text(page) >= 9  # That is about 7 points.
