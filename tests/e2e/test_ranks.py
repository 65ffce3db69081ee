"""PPO on two ranks, under torchrun."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from nmmo_common.packing import decompress_arrays
from tests.e2e.torchrun import TORCHRUN, environment_of_ranks, start_on_two_ranks, succeeds_on_two_ranks
from tests.helpers import assert_same_run, read_metrics, read_until, same_weights, train, without_timings

pytestmark = pytest.mark.loopback


def test_uneven_ranks_get_the_gradient_of_the_joined_batch_and_keep_equal_weights():
    program = Path(__file__).with_name("two_ranks.py")
    subprocess.run([sys.executable, *TORCHRUN, program], env=environment_of_ranks(), check=True, timeout=600)
    large = torch.load("rank_0.pt")
    small = torch.load("rank_1.pt")

    # Both ranks take part in every minibatch, although the small one runs out of sequences.
    assert len(large["shard_sizes"]) == len(small["shard_sizes"])
    assert min(large["shard_sizes"]) > 0
    assert small["shard_sizes"][0] > 0
    assert small["shard_sizes"][-1] == 0

    for summed_over_ranks, of_one_process in large["gradient_pairs"] + small["gradient_pairs"]:
        torch.testing.assert_close(summed_over_ranks, of_one_process, rtol=1e-3, atol=1e-6)
        assert max(gradient.abs().max() for gradient in summed_over_ranks) > 1e-3

    assert same_weights(large["weights"], small["weights"])
    for large_metrics, small_metrics in zip(large["metrics"], small["metrics"], strict=True):
        assert large_metrics["agent_step"] == small_metrics["agent_step"]
        assert large_metrics["losses/total"] == small_metrics["losses/total"]

    # The group's threads end only when it is freed, and one that is left can abort the process as Python exits.
    assert large["is_group_freed"]
    assert small["is_group_freed"]


def test_two_ranks_write_one_set_of_files_stop_together_and_continue_exactly(succeeds):
    def training(name):
        flags = ("--sampler", "learnable", "--train.pool-kernel", "0,0,1", "--train.checkpoint-interval", 4)
        return train(name, *flags, steps=5000)

    # A signal to one rank stops both.
    with start_on_two_ranks(*training("interrupted")) as process:
        read_until(process, "update 1")
        _, second_rank = psutil.Process(process.pid).children()
        second_rank.send_signal(signal.SIGUSR1)
        assert "To continue" in process.stdout.read()
    updates_before_the_stop = len(read_metrics("runs/interrupted"))

    succeeds_on_two_ranks(*training("interrupted"))
    output = succeeds_on_two_ranks(*training("whole"))
    assert_same_run("whole", "interrupted")
    metrics = read_metrics("runs/whole")
    assert updates_before_the_stop < len(metrics)

    # Each update is logged and printed once, and counts the steps of both ranks.
    num_printed = output.count(" steps/s ")
    assert [line["update"] for line in metrics] == list(range(1, num_printed + 1))
    assert metrics[0]["agent_step"] >= 2 * 256

    # No two of the four worlds have the same random generator.
    leaders_state = torch.load("runs/whole/trainer_state.pt")
    generators = set()
    for state in (leaders_state, *leaders_state["other_ranks"]):
        generators.update(decompress_arrays(state["collector"]["worlds"])["rng.state_low"].tolist())
    assert len(generators) == 4

    # The run can also go on in a single process.
    assert "had 2 ranks and now has 1" in succeeds("train", "-n", "whole", "--train.total-timesteps", 5600)
    assert without_timings(read_metrics("runs/whole"))[: len(metrics)] == without_timings(metrics)
