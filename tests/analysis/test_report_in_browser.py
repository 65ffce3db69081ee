import base64
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.analysis.test_viewer import MARKUP, browser, page  # noqa: F401
from tests.support.results import around, write_match, write_run

pytestmark = pytest.mark.loopback
LONG = "swift_on_the_balanced_curriculum_{}_with_entropy_bonus_and_self_play"


def figure(page, name):  # noqa: F811
    """The SVG of a figure that the browser shows. Matplotlib puts each piece of text in a comment."""
    image = page.get_by_alt_text(name, exact=True)
    assert image.evaluate("image => image.naturalWidth") > 100
    return base64.b64decode(image.get_attribute("src").partition(",")[2]).decode()


def test_a_report_explains_its_terms_tells_long_names_apart_and_draws_each_seed_to_its_end(page, succeeds):  # noqa: F811
    for seed in range(3):
        write_run(f"runs/a{seed}", seed, 0.5 + seed / 10, gamma=MARKUP)
        write_run(f"runs/b{seed}", seed, 0.2 + seed / 10, updates=(2, 4) if seed else (2,))
    names = [LONG.format(part) for part in ("lr0.001", "lr0.01")]
    write_match(dict.fromkeys(names, around(0.5)), folder="runs", never=[(names[0], 0)])
    succeeds("report", "runs")
    page.goto(Path("runs/report.html").resolve().as_uri())

    for term in ("IQM", "rating", "on unseen tasks", "-", "probability of improvement", "impossible on"):
        expect(page.locator(f"dt:text-is('{term}') + dd").first).to_be_visible()
    expect(page.get_by_text('A grey cell with "-" was never drawn')).to_be_visible()
    expect(page.get_by_text("b0 (scored at 200 steps: it is unfinished)")).to_be_visible()
    expect(page.get_by_role("cell", name=f"swift, gamma {MARKUP}", exact=True).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for name in ("pvp leaderboard", "pvp tasks", "pvp survival"):
        assert set(re.findall(r"lr0\.0+1", figure(page, name))) == {"lr0.001", "lr0.01"}
    # The second group has the short seed, and its line goes as far to the right as the first group's.
    lines = re.findall(
        r'<path d="([^"]*)" clip-path="[^"]*" style="fill: none; stroke: (#\w+)', figure(page, "learning curves")
    )
    ends = {shade: max(float(path.split()[-2]) for path, own in lines if own == shade) for _, shade in lines}
    assert len(ends) == 2
    assert len(set(ends.values())) == 1
