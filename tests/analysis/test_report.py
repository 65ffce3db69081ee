"""The HTML report, as a file. test_report_in_browser.py checks how it is shown."""

import re
from pathlib import Path

import pytest

from analysis.figures.learning_curves import group_into_lines
from analysis.results.runs import read_run
from tests.helpers import HELDOUT, train
from tests.support.results import around, write_match, write_run

AWKWARD_NAME = "_<script>alert(1)</script> $\\frac{ & é"


def test_a_report_of_results_is_one_page_in_which_names_stay_text(succeeds):
    folder = Path("my [results]")
    folder.mkdir()
    for seed in (1, 2):
        write_match({AWKWARD_NAME: around(0.6), "b": around(0.3)}, seed, folder=folder, tasks=HELDOUT.tasks[:4])
    succeeds("report", folder, "--figures", "pdf")

    page = (folder / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    url_schemes = set(re.findall(r'(?:src|href)="(\w+):', page))
    assert url_schemes == {"data"}
    terms = set(re.findall("<dt>(.*?)</dt>", page))
    assert terms >= {"IQM", "rating", "on unseen tasks", "round", "confidence", "-"}
    assert "it is unknown, not 0" in page

    figures = sorted((folder / "report_figures").iterdir())
    names = ["pvp_categories", "pvp_causes_of_death", "pvp_leaderboard", "pvp_survival", "pvp_tasks"]
    assert [path.stem for path in figures] == names
    assert all(path.read_bytes().startswith(b"%PDF") for path in figures)


def test_a_report_shows_unlike_results_apart_and_says_once_what_it_cannot_check(succeeds):
    for seed, policies in ((1, ["a", "b"]), (2, ["a", "c"])):
        write_match(dict.fromkeys(policies, around(0.5)), seed, episodes=1, tasks=HELDOUT.tasks[:2])
        Path(f"eval_pvp_{seed}.parquet").unlink()
    succeeds("report", ".")

    page = Path("report.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["pvp (1)", "pvp (2)"]
    assert page.count("cannot be checked") == 1
    assert page.count("another pool") == 1


def test_a_report_of_runs_compares_their_groups_and_has_their_learning_curves(succeeds):
    for seed in (1, 2):
        write_run(f"runs/a{seed}", seed, progress=0.5, tasks=HELDOUT.tasks[:2])
    succeeds("report", "runs")
    headings = re.findall("<h2>(.*?)</h2>", Path("runs/report.html").read_text())
    assert headings == ["Groups of seeds: pve", "Learning curves", "Histories"]


def test_a_folder_with_neither_results_nor_runs_is_refused(refuses):
    Path("empty").mkdir()
    assert "neither result files" in refuses("report", "empty")


@pytest.mark.slow
def test_trained_runs_that_differ_only_in_their_seed_share_a_curve(succeeds):
    """The runs are real, so that a setting which is recorded differently for each seed would split the group."""
    for name, seed, learning_rate in (("a1", 1, 1e-3), ("a2", 2, 1e-3), ("b", 1, 1e-2)):
        succeeds(*train(name, "--train.seed", seed, "--train.learning-rate", learning_rate))
    lines = group_into_lines([read_run(path) for path in sorted(Path("runs").iterdir())])
    assert {name: len(runs) for name, runs in lines.items()} == {"hybrid, learning_rate 0.001 (2 runs)": 2, "b": 1}

    succeeds("report", "runs", "-o", "curves.html", "--figures", "png")
    assert Path("curves_figures/learning_curves.png").read_bytes().startswith(b"\x89PNG")
