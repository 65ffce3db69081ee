"""What the figures draw, and how they shorten names."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.figures import result_figures, study_figures
from analysis.figures.labels import distinct_labels, wrapped
from analysis.figures.learning_curves import binned, learning_curves
from analysis.results.groups import group_repeats
from analysis.results.repeats import read_repeats
from analysis.results.runs import RunCurves, read_run
from analysis.results.study import compare_runs
from analysis.statistics.standings import Standings
from analysis.tables import task_tables
from tests.helpers import HELDOUT
from tests.support.results import exactly, write_match, write_run
from tests.support.wins import write_wins

SHADES = defaultdict(lambda: "black")


def standings_here():
    [group] = group_repeats(read_repeats(Path(), "eval_"))
    return Standings(group)


def hatched_bars(figure):
    return [bar for bar in figure.axes[0].patches if bar.get_hatch()]


def test_a_task_that_was_not_sampled_looks_unlike_one_with_no_progress():
    write_match({"p": exactly(0)}, never=[("p", 0)])  # Task 0 is the only one of the first of six categories.
    standings = standings_here()

    assert len(hatched_bars(result_figures.leaderboard(standings, standings.leaderboard(), SHADES))) == 1
    [mark] = result_figures.categories(standings.by_category(), SHADES).axes[0].texts
    assert (mark.get_text(), mark.get_position()) == ("?", (0, 0))

    [image] = result_figures.heat_map(standings).axes[0].images
    missing_colour, zero_colour = image.to_rgba(image.get_array())[:2, 0]
    assert missing_colour[3] == 1  # It is opaque.
    assert abs(missing_colour - zero_colour).max() > 0.2


def test_with_undrawn_tasks_the_bars_are_the_tables_numbers_in_the_tables_order():
    """Over all the tasks, "unlucky" has fewer points than "lucky", both in all and in the category of items."""
    never = [("unlucky", task) for task in (0, *range(20, 50))]
    write_match({"unlucky": exactly(0.5), "lucky": exactly(0.45)}, never=never)
    standings = standings_here()
    board = standings.leaderboard()
    categories = standings.by_category()

    bars = result_figures.leaderboard(standings, board, SHADES).axes[0].patches
    _, _, ranked_by, *_ = task_tables.leaderboard_table(standings, board).columns
    assert [f"{bar.get_width():.2f}" for bar in bars] == [cell.text for cell in ranked_by.cells] == ["50.00", "45.00"]

    bars = result_figures.categories(categories, SHADES).axes[0].patches
    drawn = [f"{bar.get_height():.1f}{'?' if bar.get_hatch() else ''}".removeprefix("nan") for bar in bars]
    assert drawn == [cell.text for row in task_tables.categories_table(standings, categories).rows for cell in row[1:]]
    assert "50.0?" in drawn


@pytest.fixture
def three_seeds():
    """One group of runs, whose final progress is 0.4, 0.5 and 0.6."""
    for seed, progress in enumerate([0.4, 0.5, 0.6]):
        write_run(f"runs/a{seed}", seed, progress)
    [comparison], _ = compare_runs(sorted(Path("runs").iterdir()))
    return comparison.groups


@pytest.mark.parametrize(("by_time", "start", "end"), [(False, 200, 400), (True, 2, 4)])
def test_score_curves_show_each_run_and_their_mean(three_seeds, by_time, start, end):
    *runs, mean = study_figures.score_curves(three_seeds, SHADES, by_time).axes[0].lines
    assert [line.get_ydata()[-1] for line in runs] == pytest.approx([40, 50, 60])
    np.testing.assert_allclose(mean.get_xydata()[[0, -1]], [(start, 25), (end, 50)])


def test_a_score_curve_has_an_interval_only_where_every_run_was_scored():
    for seed, updates in enumerate([(10, 20, 40), (10, 30, 40), (11, 20, 40)]):
        write_run(f"runs/a{seed}", seed, 0.4 + seed / 10, updates=updates, total=4000, tasks=HELDOUT.tasks[:1])
    [comparison], _ = compare_runs(sorted(Path("runs").iterdir()))

    [intervals] = study_figures.score_curves(comparison.groups, SHADES, by_time=False).axes[0].collections
    first, last = intervals.get_segments()
    assert first[:, 0] == pytest.approx(3100 / 3)
    [[low, high]] = comparison.table()["score_low", "score_high"].rows()
    np.testing.assert_allclose(last, [(4000, low), (4000, high)])


def test_win_rates_are_in_percent_on_axes_that_stay_within_0_and_100():
    for seed, wins in enumerate([0, 1, 10]):
        write_run(f"runs/a{seed}", seed, progress=0.5, episodes=1, tasks=HELDOUT.tasks[:1])
        write_wins([[0]] * wins + [[1]] * (10 - wins), ["model_000004"], [0], f"runs/a{seed}", "pve", num_teams=2)
    [comparison], _ = compare_runs(sorted(Path("runs").iterdir()), prefix="eval_pve-battle")

    [axes] = study_figures.aggregates(comparison.groups, comparison.table(), SHADES).axes
    assert axes.lines[0].get_xdata().tolist() == [0, 10, 100]
    assert axes.get_xlim() == (0, 100)
    [axes] = study_figures.score_curves(comparison.groups, SHADES, by_time=False, is_contest=True).axes
    assert (axes.get_ylim(), axes.get_ylabel()) == ((0, 100), "win rate (%)")


def test_a_performance_profile_falls_at_each_runs_progress(three_seeds):
    [profile] = study_figures.performance_profiles(three_seeds, SHADES).axes[0].lines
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
    lines = learning_curves({"a": [short, long]}, SHADES).axes[0].lines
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


@given(st.text("ab_, =", max_size=40), st.integers(1, 12))
def test_wrapping_loses_nothing_and_no_line_is_too_long(text, max_length):
    lines = wrapped(text, max_length)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert max(map(len, lines)) <= max_length
