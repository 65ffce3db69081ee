"""What the figures draw, and how they shorten names."""

import json
from pathlib import Path

import numpy as np
import pytest

from analysis.figures import result_figures, study_figures
from analysis.figures.labels import distinct_labels
from analysis.figures.learning_curves import binned, learning_curves
from analysis.results.groups import group_repeats
from analysis.results.repeats import read_repeats
from analysis.results.runs import RunCurves, read_run
from analysis.results.study import compare_runs
from analysis.statistics.standings import Standings
from tests.support.results import exactly, write_match, write_run


def hatched_bars(figure):
    return [bar for bar in figure.axes[0].patches if bar.get_hatch()]


def test_a_task_that_was_not_sampled_looks_unlike_one_with_no_progress():
    write_match({"p": exactly(0)}, never=[("p", 0)])  # Task 0 is the only one of the first of six categories.
    [group] = group_repeats(read_repeats(Path(), "eval_"))
    standings = Standings(group)

    [bar] = hatched_bars(result_figures.leaderboard(standings.leaderboard()))
    assert bar.get_width() == pytest.approx(100 / 6)

    bars = hatched_bars(result_figures.categories(standings.by_category(), ["p"]))
    assert [bar.get_height() for bar in bars] == [100, 0, 0, 0, 0, 0]

    [image] = result_figures.heat_map(standings).axes[0].images
    missing_colour, zero_colour = image.to_rgba(image.get_array())[:2, 0]
    assert missing_colour[3] == 1  # It is opaque.
    assert abs(missing_colour - zero_colour).max() > 0.2


@pytest.fixture
def three_seeds():
    """One group of runs, whose final progress is 0.4, 0.5 and 0.6."""
    for seed, progress in enumerate([0.4, 0.5, 0.6]):
        write_run(f"runs/a{seed}", seed, progress)
    [comparison], _ = compare_runs(sorted(Path("runs").iterdir()))
    return comparison.groups


@pytest.mark.parametrize(("by_time", "start", "end"), [(False, 200, 400), (True, 2, 4)])
def test_score_curves_show_each_run_and_their_mean(three_seeds, by_time, start, end):
    *runs, mean = study_figures.score_curves(three_seeds, by_time).axes[0].lines
    assert [line.get_ydata()[-1] for line in runs] == pytest.approx([40, 50, 60])
    np.testing.assert_allclose(mean.get_xydata()[[0, -1]], [(start, 25), (end, 50)])


def test_a_performance_profile_falls_at_each_runs_progress(three_seeds):
    [profile] = study_figures.performance_profiles(three_seeds).axes[0].lines
    assert profile.get_ydata()[[30, 45, 55, 70]] == pytest.approx([100, 200 / 3, 100 / 3, 0])


def test_a_learning_curve_weighs_each_update_by_its_lives():
    points = np.array([(1, 10, 3), (5, 50, 1), (25, 7, 2)], float)  # Each is a step, a value and its lives.
    curve = binned(points, edges=np.array([0, 10, 20, 30]))
    assert curve.steps.tolist() == [2, 25]
    assert curve.values.tolist() == [20, 7]


def flat_run(steps, value):
    points = np.array([(step, value, 1) for step in steps], float)
    return RunCurves(Path(), settings={}, points={"length": points}, steps=steps[-1], seconds=0)


@pytest.mark.parametrize("first_step_of_long", [10, 500], ids=["overlapping", "apart"])
def test_a_learning_curve_draws_each_seed_to_its_end(first_step_of_long):
    short = flat_run(range(10, 201, 10), value=1)
    long = flat_run(range(first_step_of_long, 1001, 10), value=3)
    lines = learning_curves({"a": [short, long]}).axes[0].lines
    steps, values = np.concatenate([line.get_xydata() for line in lines]).T
    assert steps.min() == 10
    assert steps.max() > 980
    assert set(values[steps > 200]) == {3}


def test_a_learning_curve_leaves_out_scores_that_were_measured_in_another_way():
    lines = [json.dumps({"update": n, "agent_step": n, "score": n}) + "\n" for n in (1, 2, 3)]
    Path("evaluations.jsonl").write_text("".join(lines))
    Path("best.json").write_text('{"by": "evaluation", "lines_passed_over": 1}')
    assert read_run(Path()).points["score"][:, 1].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("pattern", "differences"),
    [
        ("swift_on_the_balanced_curriculum_{}_with_entropy_bonus_and_self_play", ["lr0.001", "lr1e-2"]),
        ("swift, batch_size 32768, gamma {}, learning_rate 0.001, num_envs 16 (3 runs)", ["0.99", "0.997"]),
        ("x" * 50 + "{}" + "y" * 50, ["A", "B", "C"]),
    ],
)
@pytest.mark.parametrize("others", [[], ["short", "another name that is quite a lot longer than forty letters"]])
def test_labels_keep_what_differs(pattern, differences, others):
    names = [pattern.format(difference) for difference in differences]
    labels = distinct_labels(names + others)
    for difference, label in zip(differences, labels, strict=False):
        assert difference in label
    assert len(set(labels)) == len(labels)
    assert max(len(label) for label in labels) <= 40


def test_labels_keep_a_difference_in_the_middle_beside_one_at_the_end():
    names = [f"swift_on_the_balanced_curriculum_lr{n}_with_entropy_bonus_and_self_play_seed{n}" for n in (1, 2)]
    for n, label in enumerate(distinct_labels(names), start=1):
        assert f"lr{n}" in label
        assert f"seed{n}" in label
