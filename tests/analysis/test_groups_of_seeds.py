"""Summarizing training runs, with a row for each group of runs that differ only in their seed."""

import math
from pathlib import Path

import pytest

from evaluation.many_runs import spread_over
from tests.support.results import table, write_run

T_OF_THREE_SEEDS = 4.302653  # This is the 97.5% quantile of Student's t with 2 degrees of freedom.


def write_groups(**progress_by_group):
    """Write a run for each final progress of each group. The first group has gamma 0.1, the second 0.2, and so on."""
    for number, (name, progress_by_seed) in enumerate(progress_by_group.items(), start=1):
        for seed, progress in enumerate(progress_by_seed):
            write_run(f"runs/{name}{seed}", seed, progress, gamma=number / 10)


def test_groups_have_the_mean_of_their_last_checkpoints_with_an_interval_over_seeds(succeeds):
    write_groups(low=[0.1, 0.45], high=[0.4, 0.5, 0.6])
    output = succeeds("summarize", "runs")

    high, low = table("runs/groups").to_dicts()
    assert (high["group"], high["seeds"], high["steps"], high["minutes"]) == ("swift, gamma 0.2", 3, 400, 4)
    half_width = T_OF_THREE_SEEDS * 10 / math.sqrt(3)  # The scores 40, 50 and 60 have a standard deviation of 10.
    assert high["score"] == pytest.approx(50)
    assert (high["score_low"], high["score_high"]) == pytest.approx((50 - half_width, 50 + half_width))
    assert high["iqm"] == pytest.approx(50)
    assert (low["score"], low["score_low"], low["iqm_low"]) == (27.5, None, None)
    assert "Too few seeds for an interval, which needs 3: swift, gamma 0.1." in output

    [pair] = table("runs/group_pairs").to_dicts()
    assert pair["difference"] == pytest.approx(22.5)
    assert pair["improvement"] == pytest.approx(5 / 6)
    assert pair["difference_low"] is None
    assert pair["improvement_low"] is None

    assert "| swift, gamma 0.2 | 50.00 (25.2 to 74.8) |" in Path("runs/groups.md").read_text()
    assert "| 22.50 | 83.3% |" in Path("runs/group_pairs.md").read_text()


def test_runs_that_would_falsify_a_group_are_left_out_and_named(succeeds):
    write_groups(good=[0.4, 0.6])
    write_run("more/short", seed=2, progress=0.1, gamma=0.1, updates=(2,))
    write_run("more/twin", seed=1, progress=0.1, gamma=0.1)
    write_run("more/replaced", seed=3, progress=0.1, gamma=0.1, hashes={"model_000004": "0" * 64})
    Path("more/replaced/model_000004.pt").write_text("other weights")
    write_run("more/timed", seed=4, progress=0.1, gamma=0.1, updates=(2,), minutes=2)
    write_run("more/other_game", seed=5, progress=0.2, gamma=0.1, env={"num_npcs": 3})
    output = succeeds("summarize", "runs", "more", "runs/good0")

    assert table("runs/groups")["group", "mode", "seeds", "score"].rows() == [
        ("swift", "pve (1)", 2, 50),
        ("swift, max_minutes 2", "pve (1)", 1, 10),
        ("swift", "pve (2)", 1, 20),
    ]
    assert "short (scored at 200 steps" in output
    assert "twin (it has the settings and the seed of good1" in output
    assert "have changed since" in output


def test_a_task_that_one_run_never_drew_is_unknown_for_its_group(succeeds):
    write_groups(a=[0.6, 0.6], b=[0.3])
    write_run("runs/a2", seed=2, progress=0.6, gamma=0.1, never=[("model_000004", 0)])
    assert "never drawn for swift, gamma 0.1" in succeeds("summarize", "runs")
    assert table("runs/groups")["score", "score_unknown", "iqm"].row(0) == pytest.approx((50, 100 / 6, None))
    assert table("runs/group_pairs")["difference", "improvement"].row(0) == (None, None)


def test_too_few_lives_on_a_task_give_a_score_but_no_iqm(succeeds):
    write_run("runs/a", seed=1, progress=0.5, episodes=4, deal_tasks=True)
    assert "need 5 lives of each run on every pve task. -n 11 would do" in succeeds("summarize", "runs")
    assert table("runs/groups")["score", "iqm"].row(0) == (50, None)


def test_the_cost_of_wrong_tasks_is_taken_run_by_run(succeeds):
    """The runs' scores lie far apart, but their drops of 9, 10 and 11 points have a standard deviation of 1."""
    write_groups(a=[0.2, 0.5, 0.8])
    for seed, progress in enumerate([0.11, 0.4, 0.69]):
        write_run(f"runs/a{seed}", seed, progress, gamma=0.1, wrong_tasks=True)
    succeeds("summarize", "runs")

    [row] = table("runs/groups").filter(mode="pve").to_dicts()
    assert (row["score"], row["wrong_tasks_score"]) == pytest.approx((50, 40))
    assert row["wrong_tasks_drop_low"] == pytest.approx(10 - T_OF_THREE_SEEDS / math.sqrt(3))


def test_what_cannot_be_compared_is_refused(refuses):
    write_groups(a=[0.5])
    Path("policies").mkdir()
    assert "Evaluate first" in refuses("summarize", "runs", "-p", "other")
    assert "neither a run nor a folder of runs" in refuses("summarize", "runs", "policies")
    assert "compared in pve" in refuses("evaluate", "runs", "pvp")
    assert "no training seeds" in refuses("evaluate", "runs", "pve", "--yardstick", "random")
    assert "has a policy file yet" in refuses("evaluate", "runs", "pve")
    assert "for a folder of runs" in refuses("evaluate", "policies", "pve", "--checkpoints", 2)


@pytest.mark.parametrize(("count", "chosen"), [(1, [9]), (3, [3, 6, 9]), (20, list(range(1, 10)))])
def test_checkpoints_are_spread_evenly_and_end_with_the_last(count, chosen):
    assert spread_over(range(1, 10), count) == chosen
