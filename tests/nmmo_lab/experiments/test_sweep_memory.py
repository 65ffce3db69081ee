"""Running out of memory gives one message, and a trial that is too large does not hold up its sweep."""

import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmmo_common.compute import cuda_kernels
from nmmo_lab.experiments.sweeps import running
from reinforcement_learning.trainer import Trainer
from tests.helpers import train
from tests.nmmo_lab.experiments.test_sweeps import settings_of, sweep, trials, write_config

TOO_LARGE = 16_000_000


@pytest.fixture(autouse=True)
def _small_machine(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**9, available=10**9))


def fail_to_launch_a_kernel(monkeypatch):
    """Launch a kernel on a stand-in for CUDA's driver, which has no memory left."""
    driver = SimpleNamespace(
        CUresult=SimpleNamespace(CUDA_SUCCESS=0),
        cuLaunchKernel=lambda: (SimpleNamespace(name="CUDA_ERROR_OUT_OF_MEMORY"),),
    )
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(driver=driver))
        cuda_kernels._driver_call("cuLaunchKernel")


def test_a_kernel_without_memory_gives_the_usual_message_and_tells_slurm_not_to_retry(refuses, monkeypatch):
    monkeypatch.setenv("NMMO_LAB_ERROR_FILE", "job.error")
    monkeypatch.setattr(Trainer, "update", lambda *_: fail_to_launch_a_kernel(monkeypatch))
    assert "error: Out of memory. Lower train.num_envs" in refuses(*train("run"))
    assert Path("job.error").read_text().startswith("Out of memory.")


def test_a_trial_that_is_refused_for_memory_does_not_count(succeeds):
    write_config(f"sweep: {{method: grid, parameters: {{train.batch_size: {{values: [{TOO_LARGE}, 256]}}}}}}")
    output = succeeds(*sweep())
    assert "Not starting trial 0: " in output
    assert "The best of 1 trials" in output
    assert [settings_of(run)["batch_size"] for run in trials()] == [256]
    assert "Trial" not in succeeds(*sweep())


def test_a_search_in_which_nothing_fits_ends(refuses, monkeypatch):
    monkeypatch.setattr(running, "_MAX_TOO_LARGE_IN_A_ROW", 2, raising=False)
    write_config(f"sweep: {{parameters: {{train.batch_size: {{min: {TOO_LARGE // 2}, max: {TOO_LARGE}}}}}}}")
    assert "2 trials in a row did not fit in memory" in refuses(*sweep())


def test_a_trial_that_runs_out_of_memory_fails_and_the_sweep_goes_on(succeeds, monkeypatch):
    update = Trainer.update

    def update_if_small(trainer, *arguments):
        if trainer.settings.batch_size > 256:
            fail_to_launch_a_kernel(monkeypatch)
        return update(trainer, *arguments)

    monkeypatch.setattr(Trainer, "update", update_if_small)
    write_config("sweep: {method: grid, parameters: {train.batch_size: {values: [512, 256]}}}")
    output = succeeds(*sweep())
    assert "Trial 0 failed: it ran out of memory." in output
    assert "The best of 1 trials" in output


@pytest.mark.slow
def test_a_trial_that_began_on_a_larger_machine_waits_for_one(cli, succeeds, refuses, monkeypatch):
    write_config("sweep: {method: grid, parameters: {train.gamma: {values: [0.9]}}}")
    with monkeypatch.context() as patch:
        update = Trainer.update

        def update_and_stop(trainer, *arguments):
            signal.raise_signal(signal.SIGTERM)
            return update(trainer, *arguments)

        patch.setattr(Trainer, "update", update_and_stop)
        exit_code, output = cli(*sweep())
    assert exit_code == 128 + signal.SIGTERM
    assert "-n trial" not in output

    with monkeypatch.context() as patch:
        patch.setenv("SLURM_MEM_PER_NODE", "1")
        assert "Trial 0 is unfinished. Run the same command on a machine with more memory." in refuses(*sweep())
    assert "Continuing from update 1" in succeeds(*sweep())
