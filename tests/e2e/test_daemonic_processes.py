"""All that starts a process also works in a worker of a `multiprocessing.Pool`, which is daemonic."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.helpers import TINY, have_ended, read_metrics, train, wait_until

SCRIPT = """
import multiprocessing

import psutil

import nmmo_lab
from nmmo_lab.cli import main


def run_commands(commands):
    exit_codes = [main(command) for command in commands]
    assert multiprocessing.current_process().daemon
    return exit_codes


def leave_workers_open():
    global env
    env = nmmo_lab.vector_env(1, vectorization="multiprocessing", num_agents=4, num_maps=2)
    env.reset(seed=1)
    return [child.pid for child in psutil.Process().children() if "spawn_main" in str(child.cmdline())]


if __name__ == "__main__":
    pool = multiprocessing.Pool(1)
    print(*pool.apply({function}, {arguments!r}))
    pool.{ending}()
    pool.join()
"""

pytestmark = pytest.mark.slow


def in_a_pool(function, *arguments, ending="close"):
    """Call one of the script's functions in a pool, and return the numbers that it returned."""
    Path("script.py").write_text(SCRIPT.format(function=function, arguments=arguments, ending=ending))
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return [int(word) for word in result.stdout.splitlines()[-1].split()]


def test_training_with_evaluation_and_workers_and_a_study_a_sweep_and_verify():
    commands = [
        train(
            "run", "--train.eval-interval", 1, "--train.eval-episodes", 1, "--vectorization", "multiprocessing", steps=1
        ),
        ("study", "study", "--seeds", "1", *TINY, "--train.total-timesteps", "1"),
        train("sweep", "-m", "sweep", "--trials", 1, "--train.eval-interval", 1, "--train.eval-episodes", 1, steps=700),
        ("verify", "--game", "survive", "--rule", "PLAYER_N=4", "--rule", "HORIZON=3", "--steps", "10"),
    ]
    assert in_a_pool("run_commands", commands) == [0] * len(commands)
    assert read_metrics("runs/run", "evaluations.jsonl")


@pytest.mark.parametrize("ending", ["close", "terminate"])
def test_workers_that_were_left_open_end_with_the_pool(ending):
    [worker_id] = in_a_pool("leave_workers_open", ending=ending)
    wait_until(lambda: not psutil.pid_exists(worker_id) or have_ended([psutil.Process(worker_id)]))
