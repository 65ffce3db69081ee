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

from tests.helpers import ONE_UPDATE, assert_same_run, have_ended, read_metrics, read_until, start, train


def models(run):
    return sorted(int(path.stem[6:]) for path in Path("runs", run).glob("model_*.pt"))


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.cluster)])
def test_kills_at_random_times_change_nothing(succeeds, kills):
    flags = ["-a", "swift", "--sampler", "learnable", "--train.pool-kernel", "0,0,1", "--train.pool-interval", 2]
    flags += ["--train.save-seconds", 0, "--train.checkpoint-interval", 3, "--train.keep-checkpoints", 2]
    rng, steps = random.Random(kills), 4000 * kills
    for _ in range(kills):
        with start(*train("killed", *flags, steps=steps)) as process:
            read_until(process, rng.choice(["Training swift", "update", "update"]))
            time.sleep(rng.uniform(0, 0.25))  # about half of this time is spent writing files
            process.kill()
        assert process.returncode == -signal.SIGKILL
    succeeds(*train("killed", *flags, steps=steps))
    succeeds(*train("whole", *flags, steps=steps))
    assert_same_run("whole", "killed")
    assert read_metrics("runs/whole", "task_metrics.jsonl") == read_metrics("runs/killed", "task_metrics.jsonl")
    assert models("whole") == models("killed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_whole_group_saves_and_no_worker_outlives_its_run(number):
    with start(*train("run", "--vectorization", "multiprocessing", steps=10**7), start_new_session=True) as process:
        read_until(process, "update 2")
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, number) if number == signal.SIGTERM else process.kill()
        output = process.stdout.read()  # to its end, which every worker holds open
    psutil.wait_procs(children, 10)
    assert children
    assert have_ended(children)
    assert "replaced" not in output
    assert number == signal.SIGKILL or models("run") == [len(read_metrics("runs/run"))]


@pytest.mark.parametrize("damage", ["cut short", "a flipped bit", "missing"])
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(succeeds, damage):
    succeeds(*train("whole"))
    for _ in range(3):
        succeeds(*train("run", *ONE_UPDATE))
    for path in (Path("runs/run/trainer_state.pt"), Path("runs/run/model_000003.pt")):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.unlink() if damage == "missing" else path.write_bytes(content[:999] if damage == "cut short" else content)
    output = succeeds("train", "-n", "run", "--train.max-minutes", "~")
    assert "Continuing from update 2" in output
    assert ("is damaged" in output) == (damage != "missing")
    assert_same_run("whole", "run")


def test_a_disk_that_fills_up_leaves_the_last_checkpoint(succeeds):
    succeeds(*train("whole"))
    succeeds(*train("run", *ONE_UPDATE))
    room = Path("runs/run/trainer_state.pt").stat().st_size // 2
    with start(
        *train("run", *ONE_UPDATE), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    ) as full:
        output = full.stdout.read()
    assert full.returncode == 2
    assert f"{os.strerror(errno.EFBIG)}. The last checkpoint is untouched" in output
    assert "Traceback" not in output
    assert "Continuing from update 1" in succeeds("train", "-n", "run", "--train.max-minutes", "~")
    assert_same_run("whole", "run")


def test_only_the_latest_and_the_best_policy_files_are_kept(succeeds):
    flags = ("--train.checkpoint-interval", 1, "--env.max-episode-length", 7, "--train.seed", 3)
    succeeds(*train("run", *flags, "--train.keep-checkpoints", 2, steps=4000))
    progress = {line["update"]: line["stats/task/max_progress"] for line in read_metrics("runs/run")}
    best, last = max(progress, key=progress.get), len(progress)
    assert best < last - 1
    assert models("run") == [best, last - 1, last]
    assert json.loads(Path("runs/run/best.json").read_text())["policy"] == f"model_{best:06d}.pt"
    assert "finished  100%" in succeeds("status", "runs")


def test_evaluating_during_training_chooses_the_best_and_changes_nothing(succeeds, refuses):
    succeeds(*train("plain"))
    succeeds(*train("run", "--train.eval-interval", 4, "--train.eval-episodes", 1, "--train.keep-checkpoints", 1))
    assert_same_run("plain", "run")
    evaluations = read_metrics("runs/run", "evaluations.jsonl")
    assert [line["update"] for line in evaluations] == [4, 6]
    best = max(evaluations, key=lambda line: line["score"])
    assert json.loads(Path("runs/run/best.json").read_text())["policy"] == best["policy"]
    assert models("run") == sorted({best["update"], 6})

    succeeds("evaluate", "runs/plain", "pve", "-n", 1)
    assert f"{evaluations[-1]['score']:.2f}" in succeeds("summarize", "runs/plain")
    assert "Did you mean 'heldout'" in refuses(
        *train("other", "--train.eval-interval", 1, "--train.eval-tasks", "held")
    )
