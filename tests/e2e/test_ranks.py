import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from nmmo_common.packing import decompress_arrays
from tests.helpers import ROOT, assert_same_run, read_metrics, read_until, same_weights, start, train, without_timings

pytestmark = pytest.mark.loopback
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")


@pytest.fixture(autouse=True)
def _gloo_on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_uneven_ranks_get_the_gradient_of_the_joined_batch_and_keep_equal_weights():
    subprocess.run([sys.executable, *TORCHRUN, Path(__file__).with_name("two_ranks.py")], check=True, timeout=600)
    first, second = (torch.load(f"rank_{rank}.pt") for rank in (0, 1))
    assert len(first["sizes"]) == len(second["sizes"])
    assert second["sizes"][0] > second["sizes"][-1] == 0 < min(first["sizes"])
    for together, alone in (*first["pairs"], *second["pairs"]):
        torch.testing.assert_close(together, alone, rtol=1e-3, atol=1e-6)
        assert max(gradient.abs().max() for gradient in together) > 1e-3
    assert same_weights(first["weights"], second["weights"])
    counters = [[(line["agent_step"], line["losses/total"]) for line in saved["lines"]] for saved in (first, second)]
    assert counters[0] == counters[1]


def test_two_ranks_write_one_set_of_files_stop_together_and_continue_exactly(succeeds):
    def on_two_ranks(name):
        flags = ("--sampler", "learnable", "--train.pool-kernel", "0,0,1", "--train.checkpoint-interval", 4)
        return start("--", *train(name, *flags, steps=5000), before=TORCHRUN)

    with on_two_ranks("pieces") as process:
        read_until(process, "update 1")
        [_, second_rank] = psutil.Process(process.pid).children()
        os.kill(second_rank.pid, signal.SIGUSR1)
        assert "To continue" in process.stdout.read()
    stopped_at = len(read_metrics("runs/pieces"))
    for name in ("pieces", "whole"):
        with on_two_ranks(name) as process:
            output = process.stdout.read()
        assert process.returncode == 0, output
    assert_same_run("whole", "pieces")
    lines = read_metrics("runs/whole")
    assert [line["update"] for line in lines] == list(range(1, output.count(" steps/s ") + 1))
    assert stopped_at < len(lines)
    assert lines[0]["agent_step"] >= 2 * 256
    whole = torch.load("runs/whole/trainer_state.pt")
    worlds = [
        decompress_arrays(state["collector"]["worlds"])["rng.state_low"] for state in (whole, *whole["other_ranks"])
    ]
    assert len({generator for own in worlds for generator in own.tolist()}) == 4

    assert "had 2 ranks and now has 1" in succeeds("train", "-n", "whole", "--train.total-timesteps", 5600)
    assert without_timings(read_metrics("runs/whole"))[: len(lines)] == without_timings(lines)
