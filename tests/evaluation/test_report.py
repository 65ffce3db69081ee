import re
from pathlib import Path

import numpy as np

from analysis.learning_curves import binned, group_runs, read_run
from tests.evaluation.test_uncertainty import around, write_match
from tests.helpers import train

AWKWARD = "_<script>alert(1)</script> $\\frac{ & é"


def test_a_report_of_results_is_one_page_in_which_names_stay_text(succeeds):
    Path("my [results]").mkdir()
    for seed in (1, 2):
        write_match({AWKWARD: around(0.6), "b": around(0.3)}, seed, folder="my [results]")
    succeeds("report", "my [results]", "--figures", "pdf")
    page = Path("my [results]/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    figures = sorted(Path("my [results]/report_figures").iterdir())
    assert [path.stem for path in figures] == [
        f"pvp_{name}" for name in ("categories", "causes_of_death", "leaderboard", "survival", "tasks")
    ]
    assert all(path.read_bytes().startswith(b"%PDF") for path in figures)


def test_runs_that_differ_only_in_their_seed_share_a_curve(succeeds, refuses):
    for name, seed, rate in (("a1", 1, 1e-3), ("a2", 2, 1e-3), ("b", 1, 1e-2)):
        succeeds(*train(name, "--train.seed", seed, "--train.learning-rate", rate))
    groups = group_runs([read_run(path) for path in sorted(Path("runs").iterdir())])
    assert {name: len(runs) for name, runs in groups.items()} == {"hybrid, learning_rate 0.001 (2 runs)": 2, "b": 1}
    succeeds("report", "runs", "-o", "curves.html", "--figures", "png")
    assert Path("curves_figures/learning_curves.png").read_bytes().startswith(b"\x89PNG")
    assert "neither result files" in refuses("report", "curves_figures")


def test_a_curve_weighs_each_update_by_its_lives():
    steps, values = binned(np.array([(1, 10, 3), (5, 50, 1), (25, 7, 2)], float), np.array([0, 10, 20, 30]))
    assert (steps.tolist(), values.tolist()) == ([2, 25], [20, 7])
