"""Dealing tasks by their weights in the score, instead of drawing them."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dealing import measure
from evaluation.formats.episode_files import read_episodes
from evaluation.protocol.dealing import lives_needed, task_order
from evaluation.protocol.scoring import scoring_weights
from tests.evaluation.support import env_flags
from tests.helpers import HELDOUT
from tests.support.results import table

SHORT_GAME = env_flags({"max_episode_length": 2, "num_npcs": 0, "num_maps": 1})
WEIGHTS = st.lists(st.sampled_from([0.0, 0.4, 1.0, 2.5, 17.0]), min_size=1, max_size=30).map(np.array)
SEEDS = st.integers(0, 10**9)


@given(WEIGHTS, SEEDS)
def test_the_tasks_that_have_a_weight_are_dealt_first(weights, seed):
    counts_in_score = weights > 0 if weights.any() else np.ones(len(weights), bool)
    num_lives = lives_needed(weights, counts_in_score, each=1)
    assert num_lives == counts_in_score.sum()
    assert set(task_order(weights, seed, num_lives)) == set(np.flatnonzero(counts_in_score))


@given(WEIGHTS, SEEDS)
def test_the_lives_said_to_be_needed_are_enough_and_a_longer_order_begins_with_a_shorter(weights, seed):
    all_tasks = np.ones(len(weights), bool)
    order = task_order(weights, seed, lives_needed(weights, all_tasks, each=5))
    assert np.bincount(order, minlength=len(weights)).min() >= 5
    assert task_order(weights, seed, 3).tolist() == order[:3].tolist()


def test_tasks_are_dealt_in_proportion_to_their_weights():
    weights = np.array([weight for _, weight in scoring_weights(HELDOUT.tasks).values()])  # They add up to 100.
    assert np.bincount(task_order(weights, seed=1, num_lives=10_000)) == pytest.approx(100 * weights, abs=3)


@pytest.mark.parametrize(
    ("population", "episodes", "trials"),
    [
        ("mixed", 2, 100),
        pytest.param("maps matter most", 4, 500, marks=pytest.mark.slow),
        pytest.param("rare successes", 16, 100, marks=pytest.mark.slow),
    ],
)
def test_intervals_hold_under_dealing(population, episodes, trials):
    figures = measure(population, copies=4, episodes=episodes, trials=trials)
    assert figures["covered"] >= 0.93
    assert figures["different"] <= 0.015


def test_dealing_narrows_the_interval():
    dealt = measure("mixed", copies=4, episodes=8, trials=20)
    drawn = measure("mixed", copies=4, episodes=8, trials=20, dealt=False)
    assert dealt["width"] < 0.7 * drawn["width"]


def test_the_episodes_said_to_be_needed_complete_every_policys_score_and_one_fewer_does_not(succeeds):
    players = ("--yardstick", "random", "--yardstick", "forager")
    evaluate = ("evaluate", ".", "pvp", "--deal-tasks", *players, *SHORT_GAME, "--env.num-agents", 37)
    succeeds(*evaluate, "-n", 3)
    assert re.search("incomplete: .* 4 episodes in one repeat would do", succeeds("summarize", "."))

    succeeds(*evaluate, "-n", 4)
    assert "tasks were dealt" in succeeds("summarize", ".")
    assert table("leaderboard")["complete", "episodes_needed"].rows() == [(True, 4), (True, 4)]
    first_player, second_player = pl.read_parquet(next(Path().glob("*.parquet"))).partition_by("policy")
    assert sorted(first_player["task"]) == sorted(second_player["task"])


def test_dealt_and_drawn_results_are_kept_apart_and_a_task_that_is_never_drawn_is_not_dealt(succeeds):
    Path("t.yaml").write_text(
        "- {predicate: TickGE, args: {num_tick: 1}, weight: 0}\n- {predicate: TickGE, args: {num_tick: [2, 3]}}"
    )
    evaluate = ("evaluate", ".", "pve", "-n", 1, "-t", "t.yaml", "--yardstick", "random", *SHORT_GAME)
    succeeds(*evaluate, "--save-file-prefix", "eval_x", "--deal-tasks")
    succeeds(*evaluate, "--save-file-prefix", "eval_x", "-s", 2)
    assert "deal_tasks True and None" in succeeds("summarize", ".")

    lives_of_task = read_episodes(Path("eval_x_1.parquet")).rows["task"].value_counts().rows()
    lives_by_num_tick = {re.search(r"\d", task)[0]: num_lives for task, num_lives in lives_of_task}
    assert lives_by_num_tick == {"2": 64, "3": 64}
