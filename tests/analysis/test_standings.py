"""The leaderboard and the head-to-head table, and what they say when the data cannot support a figure."""

import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analysis.statistics.scores import headline_figures
from curriculum_generation.builtin import training
from tests.helpers import HELDOUT, reference
from tests.support.results import around, exactly, table, write_match


def test_one_episode_gives_no_interval_confidence_or_rating(succeeds):
    write_match({"a": around(0.8), "b": around(0.2)}, episodes=1)
    output = succeeds("summarize", ".")
    assert re.search(r"need 2 episodes, and \d+ would", output)
    assert re.search(r"IQM needs 5 lives on every task. \d+ episodes would do", output)
    assert set(table("leaderboard")["score_low", "unseen_score_high", "iqm", "rating"].rows()) == {(None,) * 4}
    assert table("head_to_head")["chance_better"].item() is None


def test_a_task_that_was_never_drawn_is_unknown_and_decides_nothing(succeeds):
    """Task 0 is the only survival task, and is worth a sixth of the points."""
    write_match({"unlucky": around(0.52), "lucky": around(0.5), "weak": around(0.1)}, never=[("unlucky", 0)])
    output = succeeds("summarize", ".")
    assert "+ 16.7?" in output
    assert re.search(r"up to 16.7 points are unknown, .* \d+ episodes would do", output)

    first = table("leaderboard").row(0, named=True)
    assert first["policy_name"] == "unlucky"
    assert first["complete"] is False
    assert first["score_low"] < first["score"] < first["score"] + first["score_unknown"] < first["score_high"]
    assert table("head_to_head")["opponent", "chance_better"].rows()[:2] == [("lucky", None), ("weak", 1)]
    survival = table("category_intervals").filter(policy_name="unlucky", category="survival")
    assert survival["progress", "unknown"].row(0) == (None, 100)


def test_a_task_that_one_seed_missed_is_known_from_the_others(succeeds):
    write_match({"a": exactly(0.6)}, seed=1, never=[("a", 0)])
    assert headline_figures(Path())["score_unknown"] == pytest.approx(100 / 6)

    write_match({"a": exactly(0.6)}, seed=2)
    assert "weighted_score for pvp is too low" in succeeds("summarize", ".")
    assert table("leaderboard")["score", "score_unknown"].row(0) == (60, 0)
    assert table("score_summary")["weighted_score"].item() == 55


def test_ratings_and_confidence_agree_with_a_clear_difference_and_not_with_none(succeeds):
    policies = {"weak": around(0.2), "strong": around(0.6), "twin": around(0.4), "other twin": around(0.4)}
    write_match(policies, episodes=60)
    assert "95% intervals over episodes" in succeeds("summarize", ".")

    board = table("leaderboard")
    lowest_rated, *_, highest_rated = board.sort("rating")["policy_name"]
    assert (lowest_rated, highest_rated) == ("weak", "strong")
    best = board.row(0, named=True)
    assert best["score_low"] < best["score"] < best["score_high"]
    assert best["score"] == table("score_summary")["weighted_score"][0]

    pairs = table("head_to_head")
    are_twins = pl.col("policy_name").str.contains("twin") & pl.col("opponent").str.contains("twin")
    assert set(pairs.filter(~are_twins)["win_rate", "chance_better"].rows()) == {(1, 1)}
    [twins] = pairs.filter(are_twins).to_dicts()
    assert 0.3 < twins["win_rate"] < 0.7
    assert twins["chance_better"] < 0.9


def test_the_unseen_score_is_over_the_44_tasks_not_in_training_and_coverage_counts_tasks(succeeds):
    is_in_training = np.isin([task.name for task in HELDOUT.tasks], [task.name for task in training()])
    recites = exactly(np.where(is_in_training, 1, 0))
    improvises = exactly(np.where(is_in_training, 0, 0.5))
    write_match({"recites": recites, "improvises": improvises})
    succeeds("summarize", ".")

    rows = table("leaderboard")["policy_name", "score", "unseen_score", "tasks_with_progress", "tasks_sampled"].rows()
    assert rows == [
        ("recites", pytest.approx(42.5, abs=0.05), 0, 19, 63),
        ("improvises", pytest.approx(28.75, abs=0.05), 50, 44, 63),
    ]


def t_interval_over_three_seeds(policy):
    scores = table("score_by_seed").filter(policy_name=policy)["weighted_score"].to_numpy()
    return stats.t.interval(0.95, df=2, loc=scores.mean(), scale=stats.sem(scores))


def test_upstreams_results_rank_its_best_policy_first_with_intervals_over_seeds(succeeds):
    for path in reference("results").glob("*.json"):
        shutil.copy(path, ".")
    succeeds("summarize", ".")

    board = table("leaderboard")
    assert board["policy_name"][0] == "yaofeng_200M"
    assert board.sort("rating")["policy_name"][-1] == "yaofeng_200M"
    assert set(board["interval_over"]) == {"seeds"}

    assert board["score_low", "score_high"].row(1) == pytest.approx(
        t_interval_over_three_seeds("yaofeng_100M"), abs=1e-4
    )
    # The best one's three seeds happen to agree more closely than its lives do, so its interval is wider than theirs.
    low_from_seeds, _ = t_interval_over_three_seeds("yaofeng_200M")
    assert board["score_low"][0] < low_from_seeds - 0.5


def test_a_custom_set_is_scored_by_its_own_categories(succeeds):
    Path("t.yaml").write_text(
        "- {predicate: TickGE, args: {num_tick: [1, 2]}, category: easy}\n"
        "- {predicate: HoardGold, args: {amount: 1e9}, category: '[hard]'}\n"
        "- {predicate: TickGE, args: {num_tick: 3}}\n"
    )
    succeeds("evaluate", ".", "pve", "-n", 2, "-t", "t.yaml", "--yardstick", "random")
    output = succeeds("summarize", ".")
    assert "[hard]" in output
    assert "incomplete" not in output
    assert table("score_summary")["weighted_score"].item() == 50
    assert table("leaderboard")["score"].item() == 50
    assert set(table("score_category_summary")["category"]) == {"easy", "[hard]", "etc"}
