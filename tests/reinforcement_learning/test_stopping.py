"""A run that is stopped in any way goes on as if it had not been, and nothing that it saved is ever spoiled."""

import itertools
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from reinforcement_learning.algorithms.ppo.ppo import PPO
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.runs import loop
from reinforcement_learning.runs.run_folder import RunFolder
from tests.helpers import ONE_UPDATE, ROOT, assert_same_run, final_weights, read_metrics, same_weights, train
from tests.reinforcement_learning.marks import slow_except

NO_TIME_LIMIT = ("--train.max-minutes", "~")
KINDS_OF_RUN = [
    "-a hybrid",
    "-a neurips23_start_kit",
    "-a swift --train.optimizer muon",
    "--train.pool-kernel 0,1 --train.pool-interval 1 --train.checkpoint-interval 4",
    "--train.pool-kernel 0,1 --train.pool-yardsticks random",
]


@pytest.mark.parametrize("flags", slow_except(KINDS_OF_RUN, "-a swift --train.optimizer muon"))
def test_a_named_run_continues_exactly(succeeds, flags):
    flags = ["-c", "heldout", *flags.split()]
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    first_policy = Path("runs/pieces/model_000001.pt").read_bytes()

    assert "Continuing from update 1" in succeeds(*train("pieces", *flags, *ONE_UPDATE, "--no-track"))
    assert "train.max_minutes changes" in succeeds("train", "-n", "pieces", *NO_TIME_LIMIT)
    assert_same_run("whole", "pieces")
    assert Path("runs/pieces/model_000001.pt").read_bytes() == first_policy

    # A run that has finished trains no further.
    assert "steps/s" not in succeeds("train", "-n", "pieces")
    assert_same_run("whole", "pieces")


def test_a_run_killed_before_its_first_checkpoint_or_in_mid_line_continues(succeeds, whole_run, begun_run):
    Path("runs/unsaved").mkdir()
    shutil.copy("runs/whole/config.yaml", "runs/unsaved")
    cut_short = Path("runs/whole/metrics.jsonl").read_text()[:-50]
    for name in ("unsaved", "run"):
        Path(f"runs/{name}/metrics.jsonl").write_text(cut_short)
        succeeds("train", "-n", name, *NO_TIME_LIMIT)
        assert_same_run("whole", name)


@pytest.mark.slow
def test_a_signal_loses_nothing(succeeds):
    """One run gets each signal in turn, and must end as a run that got none."""
    flags = ("-c", "heldout", "--train.checkpoint-interval", "2")
    _, *arguments = train("stopped", *flags, steps=12_000)
    exit_codes = {signal.SIGINT: 130, signal.SIGTERM: 143, signal.SIGUSR1: 128 + signal.SIGUSR1, signal.SIGKILL: -9}
    for attempt, (number, exit_code) in enumerate(exit_codes.items()):
        command = [sys.executable, ROOT / "train.py", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            for _ in range(3):
                assert process.stdout.readline().startswith("update")
            process.send_signal(number)
            _, errors = process.communicate()
        assert process.returncode == exit_code
        assert "Traceback" not in errors
        assert ("Continuing from update" in errors) == (attempt > 0)

    assert "Continuing from update" in succeeds("train", *arguments)
    succeeds(*train("whole", *flags, steps=12_000))
    assert_same_run("whole", "stopped")


@pytest.mark.slow
def test_a_slow_update_is_abandoned_on_a_signal_and_the_last_saved_one_is_exported(
    cli, succeeds, whole_run, monkeypatch
):
    real_step = Optimizer.step
    calls = itertools.count()

    def interrupted_step(*arguments):
        if next(calls) == 6:  # This is in the second update.
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
        return real_step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "GRACE_SECONDS", 0)
        patch.setattr(Optimizer, "step", interrupted_step)
        exit_code, _ = cli(*train("stopped", "--train.save-seconds", 0))
    assert exit_code == 130
    assert same_weights(final_weights("runs/stopped"), torch.load("runs/stopped/trainer_state.pt")["weights"])
    assert len(read_metrics("runs/stopped")) == 1

    succeeds(*train("stopped"))
    assert_same_run("whole", "stopped")


@pytest.mark.parametrize(
    "flags", [pytest.param("--engine nmmo --vectorization serial", marks=pytest.mark.slow), "--train.num-envs 3"]
)
def test_where_worlds_cannot_be_restored_the_run_says_so_and_goes_on(succeeds, begun_run, flags):
    assert "start new episodes" in succeeds(*train("run", *ONE_UPDATE, *flags.split()))
    assert len(read_metrics("runs/run")) == 2


def test_a_run_is_never_overwritten(refuses, begun_run):
    files = {path: path.read_bytes() for path in Path("runs/run").iterdir()}
    assert "a run of hybrid, not of takeru" in refuses(*train("run", "-a", "takeru"))
    assert "--policy.input-size 8" in refuses(*train("run", "--policy.input-size", "12"))
    with RunFolder(Path("runs/run")):
        assert "Another process" in refuses(*train("run"))
    assert all(path.read_bytes() == content for path, content in files.items())


def test_a_run_without_a_readable_state_is_refused_with_a_way_out(refuses, begun_run):
    state = Path("runs/run/trainer_state.pt")
    state.write_bytes(b"damaged")
    assert "--init-from runs/run/model_000001.pt" in refuses(*train("run"))
    state.unlink()
    assert "cannot be continued" in refuses(*train("run"))


def test_a_loss_that_is_not_finite_spoils_no_checkpoint(refuses, begun_run):
    saved = Path("runs/run/trainer_state.pt").read_bytes()
    assert "not finite" in refuses(*train("run", "--train.learning-rate", "1e30"))
    assert Path("runs/run/trainer_state.pt").read_bytes() == saved


def test_a_run_can_start_from_existing_weights_and_needs_the_file_only_once(succeeds, begun_run, monkeypatch):
    barely_learning = ("--train.seed", "2", "--train.learning-rate", "1e-9", *ONE_UPDATE)
    succeeds(*train("child", "--init-from", "runs/run/model_000001.pt", *barely_learning))
    torch.testing.assert_close(final_weights("runs/child"), final_weights("runs/run"))

    # This one is stopped before its first update, and is then continued by its name alone.
    with monkeypatch.context() as patch:
        patch.setattr(PPO, "update", lambda *arguments: sys.exit())
        with pytest.raises(SystemExit):
            succeeds(*train("stopped", "--init-from", "runs/run", *barely_learning))
    succeeds("train", "-n", "stopped")
    assert_same_run("child", "stopped")


def test_weights_of_another_network_are_refused_with_the_flags_that_would_fit(refuses, begun_run):
    init_from = ("--init-from", "runs/run/model_000001.pt")
    assert "--recurrent.num-layers 1" in refuses(*train("other", *init_from, "--no-recurrence"))
    assert "-a hybrid" in refuses(*train("other", *init_from, "-a", "yaofeng"))
    assert not Path("runs/other").exists()
