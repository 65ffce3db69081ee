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
from tests.helpers import HELDOUT
from tests.support.results import table

WEIGHTS = np.array([weight for _, weight in scoring_weights(HELDOUT.tasks).values()])
SHORT = ("--env.max-episode-length", 2, "--env.num-npcs", 0, "--env.num-maps", 1)


@given(st.lists(st.sampled_from([0, 0.4, 1, 2.5, 17]), min_size=1, max_size=30), st.integers(0, 10**9))
def test_weighted_tasks_come_first_and_the_lives_said_to_do_are_enough(weights, seed):
    weights = np.array(weights, float)
    every = np.ones(len(weights), bool)
    weighted = weights > 0 if weights.any() else every
    order = task_order(weights, seed, lives_needed(weights, every, 5))
    assert lives_needed(weights, weighted, 1) == weighted.sum()
    assert set(order[: weighted.sum()]) == set(np.flatnonzero(weighted))
    assert np.bincount(order, minlength=len(weights)).min() >= 5
    assert task_order(weights, seed, 3).tolist() == order[:3].tolist()


def test_tasks_are_dealt_in_proportion_to_their_weights():
    assert np.bincount(task_order(WEIGHTS, 1, 10_000)) == pytest.approx(100 * WEIGHTS, abs=3)


@pytest.mark.parametrize(
    ("population", "episodes", "trials"), [("mixed", 2, 100), ("maps matter most", 4, 500), ("rare successes", 16, 100)]
)
def test_intervals_hold_under_dealing(population, episodes, trials):
    figures = measure(population, 4, episodes, trials)
    assert figures["covered"] >= 0.93
    assert figures["different"] <= 0.015


def test_dealing_narrows_the_interval():
    assert measure("mixed", 4, 8, 20)["width"] < 0.7 * measure("mixed", 4, 8, 20, dealt=False)["width"]


def test_the_episodes_said_to_do_complete_every_policys_score_and_one_fewer_does_not(succeeds):
    flags = ("evaluate", ".", "pvp", "--deal-tasks", "--yardstick", "random", "--yardstick", "forager", *SHORT)
    succeeds(*flags, "--env.num-agents", 37, "-n", 3)
    assert re.search("incomplete: .* 4 episodes in one repeat would do", succeeds("summarize", "."))
    succeeds(*flags, "--env.num-agents", 37, "-n", 4)
    assert "tasks were dealt" in succeeds("summarize", ".")
    assert table("leaderboard")["complete", "episodes_needed"].rows() == [(True, 4)] * 2
    rows = pl.read_parquet(next(Path().glob("*.parquet")))
    assert len({tuple(own["task"].sort()) for own in rows.partition_by("policy")}) == 1


def test_dealt_and_drawn_results_are_kept_apart_and_an_unplayed_task_is_not_dealt(succeeds):
    Path("t.yaml").write_text(
        "- {predicate: TickGE, args: {num_tick: 1}, weight: 0}\n- {predicate: TickGE, args: {num_tick: [2, 3]}}"
    )
    flags = ("evaluate", ".", "pve", "-n", 1, "-t", "t.yaml", "--yardstick", "random", "--save-file-prefix", "eval_x")
    succeeds(*flags, *SHORT, "--deal-tasks")
    succeeds(*flags, *SHORT, "-s", 2)
    assert "deal_tasks True and None" in succeeds("summarize", ".")
    counts = dict(read_episodes(Path("eval_x_1.parquet")).rows["task"].value_counts().rows())
    assert {re.search(r"\d", task)[0]: count for task, count in counts.items()} == {"2": 64, "3": 64}
