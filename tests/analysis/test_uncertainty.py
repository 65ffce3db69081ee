import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analysis.statistics.intervals import Lives, Sample, episodes_needed, interquartile_mean
from analysis.statistics.scores import headline_figures
from benchmarks.uncertainty import match, measure, simulations
from curriculum_generation.builtin import training
from tests.helpers import HELDOUT, reference
from tests.support.results import around, table, write_match

NAMES = [task.name for task in HELDOUT.tasks]


@pytest.mark.parametrize(
    ("population", "copies", "seeds", "by_episode"),
    [
        ("mixed", 10, [2], True),  # most tasks are drawn never or once
        ("mixed", 4, [4], True),
        ("mixed", 2, [1, 1, 1, 1], True),
        ("mixed", 2, [8, 8, 8], False),
        ("mixed", 2, [2, 16], True),
        ("rare successes", 2, [32], True),
        ("rare failures", 4, [16], True),
        ("maps matter most", 2, [4], True),
        ("one task", 2, [8], True),
    ],
)
def test_intervals_cover_and_equal_policies_are_seldom_called_different(population, copies, seeds, by_episode):
    outcomes = measure(simulations()[population], copies, seeds, 400, by_episode)
    assert len(outcomes["score"]) == 800
    assert np.mean(outcomes.pop("different")) <= 0.015
    assert min(np.mean(covered) for covered in outcomes.values() if covered) >= 0.93


def test_with_enough_episodes_the_figures_are_no_more_cautious_than_they_say():
    outcomes = measure(simulations()["mixed"], 3, [100], 500)
    assert 0.93 <= np.mean(outcomes["score"]) <= 0.975
    assert 0.003 <= np.mean(outcomes["different"]) <= 0.018


@pytest.mark.parametrize("successes", [0, 1, 7, 20])
def test_one_all_or_nothing_task_gets_clopper_and_pearsons_interval(successes):
    progress, zeros = (np.arange(20) < successes).astype(float), np.zeros(20, int)
    sample = Sample([Lives(seed, 1, zeros, zeros, progress) for seed in (1, 2)], 1, by_episode=False)
    exact = stats.binomtest(2 * successes, 40).proportion_ci()
    assert sample.estimate(np.ones(1))[2:] == pytest.approx((exact.low, exact.high))


def test_the_interquartile_mean():
    values = np.random.default_rng(0).random(40)
    assert interquartile_mean(values) == pytest.approx(100 * stats.trim_mean(values, 0.25))
    assert interquartile_mean(np.array([0, 0.1, 0.2, 0.6, 1])) == pytest.approx((7.5 + 20 + 45) / 2.5)


def test_the_episodes_said_to_do_draw_every_task_and_far_fewer_do_not():
    needed, rng = episodes_needed(np.full(63, 1 / 63), [32] * 4), np.random.default_rng(0)
    mixed = simulations()["mixed"]

    def share_complete(episodes):
        return np.mean([all(s.sampled.all() for s in match(mixed, rng, 4, [episodes], True)) for _ in range(200)])

    assert share_complete(needed) >= 0.93
    assert share_complete(needed * 2 // 3) < 0.7


def test_one_episode_gives_no_interval_chance_or_rating(succeeds):
    write_match({"a": around(0.8), "b": around(0.2)}, episodes=1)
    output = succeeds("summarize", ".")
    assert re.search(r"need 2 episodes, and \d+ would", output)
    assert re.search(r"IQM needs 5 lives on every task. \d+ episodes would do", output)
    assert set(table("leaderboard")["score_low", "unseen_score_high", "iqm", "rating"].rows()) == {(None,) * 4}
    assert table("head_to_head")["chance_better"].item() is None


def test_a_task_that_was_never_drawn_is_unknown_and_decides_nothing(succeeds):
    write_match({"unlucky": around(0.52), "lucky": around(0.5), "weak": around(0.1)}, never=[("unlucky", 0)])
    output = succeeds("summarize", ".")
    assert "+ 16.7?" in output
    assert re.search(r"up to 16.7 points are unknown, .* \d+ episodes would do", output)
    first = table("leaderboard").row(0, named=True)
    assert (first["policy_name"], first["complete"]) == ("unlucky", False)
    assert first["score_low"] < first["score"] < first["score"] + first["score_unknown"] < first["score_high"]
    assert table("head_to_head")["opponent", "chance_better"].rows()[:2] == [("lucky", None), ("weak", 1)]
    survival = table("category_intervals").filter(policy_name="unlucky", category="survival")
    assert survival["progress", "unknown"].row(0) == (None, 100)


def test_a_task_that_one_seed_missed_is_known_from_the_others(succeeds):
    write_match({"a": lambda rng, shape: 0.6}, 1, never=[("a", 0)])
    assert headline_figures(Path())["score_unknown"] == pytest.approx(100 / 6)
    write_match({"a": lambda rng, shape: 0.6}, 2)
    assert "weighted_score for pvp is too low" in succeeds("summarize", ".")
    assert table("leaderboard")["score", "score_unknown"].row(0) == (60, 0)
    assert table("score_summary")["weighted_score"].item() == 55


def test_ratings_and_chances_agree_with_a_clear_difference_and_not_with_none(succeeds):
    write_match(
        {"weak": around(0.2), "strong": around(0.6), "twin": around(0.4), "other twin": around(0.4)}, episodes=60
    )
    assert "95% intervals over episodes" in succeeds("summarize", ".")
    board = table("leaderboard")
    assert board.sort("rating")["policy_name"].gather([0, 3]).to_list() == ["weak", "strong"]
    assert (
        board["score_low"][0]
        < board["score"][0]
        == table("score_summary")["weighted_score"][0]
        < board["score_high"][0]
    )
    pairs = table("head_to_head").with_columns(
        twins=pl.col("policy_name").str.contains("twin") & pl.col("opponent").str.contains("twin")
    )
    assert set(pairs.filter(~pl.col("twins"))["win_rate", "chance_better"].rows()) == {(1, 1)}
    assert 0.3 < pairs.filter("twins")["win_rate"].item() < 0.7
    assert pairs.filter("twins")["chance_better"].item() < 0.9


def test_the_unseen_score_is_over_the_44_tasks_not_in_training_and_coverage_counts_tasks(succeeds):
    seen = np.isin(NAMES, [task.name for task in training()])
    write_match({"recites": lambda rng, shape: seen, "improvises": lambda rng, shape: 0.5 * ~seen})
    succeeds("summarize", ".")
    rows = table("leaderboard")["policy_name", "score", "unseen_score", "tasks_with_progress", "tasks_sampled"].rows()
    assert rows == [
        ("recites", pytest.approx(42.5, abs=0.05), 0, 19, 63),
        ("improvises", pytest.approx(28.75, abs=0.05), 50, 44, 63),
    ]


def test_upstreams_results_rank_its_best_policy_first_with_intervals_over_seeds(succeeds):
    for path in reference("results").glob("*.json"):
        shutil.copy(path, ".")
    succeeds("summarize", ".")
    board = table("leaderboard")
    assert board["policy_name"][0] == board.sort("rating")["policy_name"][-1] == "yaofeng_200M"
    assert set(board["interval_over"]) == {"seeds"}

    def from_seeds_alone(policy):
        scores = table("score_by_seed").filter(policy_name=policy)["weighted_score"].to_numpy()
        return stats.t.interval(0.95, 2, scores.mean(), stats.sem(scores))

    best, second = board["score_low", "score_high"].rows()[:2]
    assert second == pytest.approx(from_seeds_alone("yaofeng_100M"), abs=1e-4)
    # The best one's three seeds happen to agree more closely than its lives do.
    assert best[0] < from_seeds_alone("yaofeng_200M")[0] - 0.5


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
    assert table("score_summary")["weighted_score"].item() == table("leaderboard")["score"].item() == 50
    assert set(table("score_category_summary")["category"]) == {"easy", "[hard]", "etc"}
