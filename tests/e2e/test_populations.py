"""Populations in several processes: local ranks, torchrun's, a study's workers and evaluations in the background."""

from pathlib import Path

import pytest

from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, read_metrics

pytestmark = pytest.mark.slow

FLAGS = ("--populations", "takeru,hybrid", *TINY, "--env.max-episode-length", 10, "--train.total-timesteps", 700)
SELF_PLAY = ("--train.pool-kernel", "0,0,1", "--train.checkpoint-interval", 1, "--train.pool-interval", 1)


def test_local_ranks_continue_exactly(succeeds):
    flags = (*FLAGS, *SELF_PLAY, "--train.processes", 2)
    assert "with 2 processes" in succeeds("train", "-n", "whole", *flags)
    succeeds("train", "-n", "parts", *flags, *ONE_UPDATE)
    assert "with 2 processes" in succeeds("train", "-n", "parts", "--train.max-minutes", "~")
    for name in ("takeru", "hybrid"):
        assert_same_run(f"whole/populations/{name}", f"parts/populations/{name}")


@pytest.mark.loopback
def test_each_of_torchruns_ranks_collects_a_whole_batch():
    succeeds_on_two_ranks("train", "-n", "ranks", *FLAGS, *SELF_PLAY)
    assert read_metrics("runs/ranks")[0]["agent_step"] >= 2 * 256
    assert all(list(Path("runs/ranks/populations", name).glob("model_*.pt")) for name in ("takeru", "hybrid"))


def test_a_study_compares_each_population_over_the_seeds(succeeds):
    study = ("study", "discount", "--vary", "train.gamma=0.5,0.9", "--seeds", 2, "--jobs", 1, *FLAGS)
    assert "All 4 runs" in succeeds(*study)
    assert "Training" not in succeeds(*study)

    play = ("--env.num-agents", 16, "--env.num-npcs", 16, "--env.max-episode-length", 8, "-n", 1, "--jobs", 1)
    assert "Run 8 of 8" in succeeds("evaluate", "runs/discount", "pve", *play)
    summary = succeeds("summarize", "runs/discount")
    assert "Left out" not in summary
    assert all(f"{agent}, gamma {gamma}" in summary for agent in ("takeru", "hybrid") for gamma in (0.5, 0.9))


def test_each_population_is_evaluated_as_it_trains(succeeds):
    succeeds("train", "-n", "run", *FLAGS, "--train.eval-interval", 100, "--train.eval-episodes", 1)
    last = read_metrics("runs/run")[-1]
    for name in ("takeru", "hybrid"):
        [line] = read_metrics(f"runs/run/populations/{name}", "evaluations.jsonl")
        assert (line["agent_step"], line["run_step"]) == (last[f"populations/{name}/agent_step"], last["agent_step"])
