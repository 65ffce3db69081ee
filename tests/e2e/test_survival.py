"""A run survives kills, damaged files and a full disk, and keeps the policy files that matter."""

import errno
import json
import os
import random
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

from reinforcement_learning.runs.run_files import update_number_of
from tests.helpers import ONE_UPDATE, assert_same_run, have_ended, read_metrics, read_until, start, train

CONTINUE_TO_THE_END = ("train", "-n", "run", "--train.max-minutes", "~")


def saved_updates(run):
    """Return the updates of which a run has a policy file."""
    return sorted(update_number_of(path.name) for path in Path("runs", run).glob("model_*.pt"))


def best_policy(run):
    return json.loads(Path("runs", run, "best.json").read_text())["policy"]


@pytest.mark.parametrize(
    "num_kills", [pytest.param(2, marks=pytest.mark.slow), pytest.param(20, marks=pytest.mark.cluster)]
)
def test_kills_at_random_times_change_nothing(succeeds, num_kills):
    def training(name):
        much_state = ("-a", "swift", "--sampler", "learnable", "--train.pool-kernel", "0,0,1")
        many_saves = ("--train.pool-interval", 2, "--train.save-seconds", 0, "--train.checkpoint-interval", 3)
        return train(name, *much_state, *many_saves, "--train.keep-checkpoints", 2, steps=4000 * num_kills)

    rng = random.Random(num_kills)
    for _ in range(num_kills):
        with start(*training("killed")) as process:
            read_until(process, rng.choice(["Training swift", "update", "update"]))
            time.sleep(rng.uniform(0, 0.25))  # The run spends about half of this time writing files.
            process.kill()
        assert process.returncode == -signal.SIGKILL

    succeeds(*training("killed"))
    succeeds(*training("whole"))
    assert_same_run("whole", "killed")
    assert read_metrics("runs/whole", "task_metrics.jsonl") == read_metrics("runs/killed", "task_metrics.jsonl")
    assert saved_updates("whole") == saved_updates("killed")


def stop_a_run_with_workers(stop):
    """Start a run, call `stop` with its process, and assert that its workers end with it and are not replaced."""
    with start(*train("run", "--vectorization", "multiprocessing", steps=10**7), start_new_session=True) as process:
        read_until(process, "update 2")
        workers = psutil.Process(process.pid).children(recursive=True)
        stop(process)
        output = process.stdout.read()  # This waits for the workers too, since each holds the pipe open.
    psutil.wait_procs(workers, timeout=10)
    assert workers
    assert have_ended(workers)
    assert "replaced" not in output


@pytest.mark.slow
def test_a_sigterm_to_the_whole_process_group_saves_the_run_and_ends_its_workers():
    stop_a_run_with_workers(lambda process: os.killpg(process.pid, signal.SIGTERM))
    assert saved_updates("run") == [len(read_metrics("runs/run"))]


@pytest.mark.slow
def test_no_worker_outlives_a_run_that_is_killed():
    stop_a_run_with_workers(lambda process: process.kill())


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:999])


@pytest.mark.parametrize(
    ("damage", "is_reported"),
    [
        (flip_a_bit, True),
        pytest.param(cut_short, True, marks=pytest.mark.slow),
        pytest.param(Path.unlink, False, marks=pytest.mark.slow),
    ],
)
def test_a_damaged_or_missing_newest_checkpoint_gives_way_to_the_one_before(succeeds, damage, is_reported):
    succeeds(*train("whole"))
    for _ in range(3):
        succeeds(*train("run", *ONE_UPDATE))
    damage(Path("runs/run/trainer_state.pt"))
    damage(Path("runs/run/model_000003.pt"))

    output = succeeds(*CONTINUE_TO_THE_END)
    assert "Continuing from update 2" in output
    assert ("is damaged" in output) == is_reported
    assert_same_run("whole", "run")


@pytest.mark.slow
def test_a_disk_that_fills_up_leaves_the_last_checkpoint(succeeds):
    succeeds(*train("whole"))
    succeeds(*train("run", *ONE_UPDATE))
    max_file_size = Path("runs/run/trainer_state.pt").stat().st_size // 2

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    with start(*train("run", *ONE_UPDATE), preexec_fn=limit_file_size) as process:
        output = process.stdout.read()
    assert process.returncode == 2
    assert f"{os.strerror(errno.EFBIG)}. The last checkpoint is untouched" in output
    assert "Traceback" not in output

    assert "Continuing from update 1" in succeeds(*CONTINUE_TO_THE_END)
    assert_same_run("whole", "run")


def test_only_the_latest_and_the_best_policy_files_are_kept(succeeds):
    flags = ("--train.checkpoint-interval", 1, "--env.max-episode-length", 7, "--train.seed", 3)
    succeeds(*train("run", *flags, "--train.keep-checkpoints", 2, steps=4000))

    progress_by_update = {line["update"]: line["stats/task/max_progress"] for line in read_metrics("runs/run")}
    best = max(progress_by_update, key=progress_by_update.get)
    last = len(progress_by_update)
    assert best < last - 1
    assert saved_updates("run") == [best, last - 1, last]
    assert best_policy("run") == f"model_{best:06d}.pt"
    assert "finished  100%" in succeeds("status", "runs")


@pytest.mark.slow
def test_evaluating_during_training_chooses_the_best_policy_and_changes_nothing(succeeds):
    succeeds(*train("plain"))
    succeeds(*train("run", "--train.eval-interval", 4, "--train.eval-episodes", 1, "--train.keep-checkpoints", 1))
    assert_same_run("plain", "run")

    evaluations = read_metrics("runs/run", "evaluations.jsonl")
    assert [line["update"] for line in evaluations] == [4, 6]
    best = max(evaluations, key=lambda line: line["score"])
    assert best_policy("run") == best["policy"]
    assert saved_updates("run") == sorted({best["update"], 6})

    # The score is the one that `evaluate` gives afterwards.
    succeeds("evaluate", "runs/plain", "pve", "-n", 1)
    assert f"{evaluations[-1]['score']:.2f}" in succeeds("summarize", "runs/plain")


def test_unknown_tasks_for_evaluating_during_training_are_refused(refuses):
    assert "Did you mean 'heldout'" in refuses(*train("run", "--train.eval-interval", 1, "--train.eval-tasks", "held"))
