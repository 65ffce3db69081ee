import re
from pathlib import Path

import numpy as np
import pytest

from analysis.figures import result_figures
from analysis.figures.learning_curves import RunCurves, binned, group_runs, learning_curves, read_run
from analysis.figures.style import labels
from analysis.results.groups import group_repeats
from analysis.results.repeats import read_repeats
from analysis.statistics.standings import Standings
from tests.helpers import HELDOUT, train
from tests.support.results import around, write_match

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
    assert {"IQM", "rating", "on unseen tasks", "round", "confidence", "-"} <= set(re.findall("<dt>(.*?)</dt>", page))
    assert "it is unknown, not 0" in page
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


def test_a_report_shows_unlike_results_apart_and_says_once_what_it_cannot_check(succeeds):
    for seed, names in enumerate(["ab", "ac"], 1):
        write_match(dict.fromkeys(names, around(0.5)), seed, episodes=1, tasks=HELDOUT.tasks[:2])
        Path(f"eval_pvp_{seed}.parquet").unlink()
    succeeds("report", ".")
    page = Path("report.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["pvp (1)", "pvp (2)"]
    assert page.count("cannot be checked") == page.count("another pool") == 1


def test_in_charts_a_task_that_was_not_sampled_looks_unlike_0():
    write_match({"p": lambda rng, shape: 0}, never=[("p", 0)])
    [standings] = map(Standings, group_repeats(read_repeats(Path(), "eval_")))

    def hatched(figure):
        return [bar for bar in figure.axes[0].patches if bar.get_hatch()]

    [bar] = hatched(result_figures.leaderboard(standings.leaderboard()))
    assert bar.get_width() == pytest.approx(100 / 6)
    bars = hatched(result_figures.categories(standings.by_category(), ["p"]))
    assert [bar.get_height() for bar in bars] == [100, 0, 0, 0, 0, 0]
    [image] = result_figures.heat_map(standings).axes[0].images
    missing, zero = image.to_rgba(image.get_array())[:2, 0]
    assert missing[3] == 1
    assert abs(missing - zero).max() > 0.2


@pytest.mark.parametrize("first_step_of_long", [10, 500])  # the second never overlaps the short run
def test_each_seed_is_drawn_to_its_end(first_step_of_long):
    def run(steps, value):
        return RunCurves(Path(), {}, {"length": np.array([(step, value, 1) for step in steps], float)}, steps[-1], 0)

    figure = learning_curves({"a": [run(range(10, 201, 10), 1), run(range(first_step_of_long, 1001, 10), 3)]})
    points = np.concatenate([line.get_xydata() for line in figure.axes[0].lines])
    assert points[:, 0].min() == 10
    assert points[:, 0].max() > 980
    assert set(points[points[:, 0] > 200, 1]) == {3}


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("swift_on_the_balanced_curriculum_{}_with_entropy_bonus_and_self_play", ["lr0.001", "lr1e-2"]),
        ("swift, batch_size 32768, gamma {}, learning_rate 0.001, num_envs 16 (3 runs)", ["0.99", "0.997"]),
        ("x" * 50 + "{}" + "y" * 50, ["A", "B", "C"]),
    ],
)
@pytest.mark.parametrize("others", [[], ["short", "another name that is quite a lot longer than forty letters"]])
def test_labels_keep_what_differs(pattern, parts, others):
    short = labels([*map(pattern.format, parts), *others])
    assert all(part in label for part, label in zip(parts, short, strict=False))
    assert len(set(short)) == len(short)
    assert max(map(len, short)) <= 40


def test_labels_keep_a_difference_in_the_middle_beside_one_at_the_end():
    names = [f"swift_on_the_balanced_curriculum_lr{i}_with_entropy_bonus_and_self_play_seed{i}" for i in (1, 2)]
    assert all(f"lr{i}" in label and f"seed{i}" in label for i, label in enumerate(labels(names), 1))


def test_a_curve_leaves_out_scores_that_were_measured_in_another_way():
    Path("evaluations.jsonl").write_text(
        "".join(f'{{"update": {n}, "agent_step": {n}, "score": {n}}}\n' for n in (1, 2, 3))
    )
    Path("best.json").write_text('{"by": "evaluation", "lines_passed_over": 1}')
    assert read_run(Path()).points["score"][:, 1].tolist() == [2, 3]
