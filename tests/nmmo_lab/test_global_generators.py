"""A seed fixes the results even if a user's code draws from the global generators of `random`, NumPy and torch."""

import json
import lzma
import random
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from agent_zoo.core.players.actor import Actor
from tests.helpers import ONE_UPDATE, ROOT, assert_same_run, read_metrics, train

UNRULY = ("-a", ROOT / "tests" / "support" / "unruly_agent")
SMALL_GAME = ("--env.num-agents", 8, "--env.num-npcs", 0, "--env.num-maps", 2, "--env.max-episode-length", 12)

OWN_CODE = """
import json, random
import numpy as np
import torch
from reinforcement_learning.algorithms.ppo.ppo import PPO


def draw():
    return random.random() + np.random.random() + torch.rand(()).item()


DRAWN_ON_IMPORT = draw()


def lucky(agents):
    return np.full(len(agents), (draw() + DRAWN_ON_IMPORT) / 8)


class Jittery(PPO):
    def __init__(self, actor, settings, seed, ranks):
        super().__init__(actor, settings, seed, ranks)
        self.factor = draw()

    def update(self, trajectories, learning_rate, on_progress):
        losses, abs_advantage = super().update(trajectories, learning_rate * self.factor, on_progress)
        return losses | {"draw": draw()}, abs_advantage


class Diary:
    def on_start(self, run, settings):
        self.path = run / "diary.jsonl"

    def on_update(self, metrics):
        with self.path.open("a") as file:
            print(json.dumps(draw()), file=file)

    def on_checkpoint(self, policy_file):
        draw()  # A run that is stopped has more checkpoints.
"""
NMMO_SPECS = """
import random
import numpy as np
from nmmo.task.task_spec import TaskSpec


def Lucky(gs, subject):
    return (random.random() + np.random.random()) / 3


curriculum = [TaskSpec(Lucky, {})]
"""
TASKS = ("lucky.yaml", "--allow-import", "own.py")


@pytest.fixture(autouse=True)
def _own_code(_in_an_empty_folder):
    Path("own.py").write_text(OWN_CODE)
    Path("lucky.yaml").write_text("version: 1\ntasks:\n  - predicate: own.py:lucky\n")


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def draw_all():
    return random.random(), np.random.normal(), torch.rand(()).item()


@pytest.fixture
def as_caller(cli):
    """Give a function that runs a command from generators in a new state, and checks that it leaves them alone."""
    seeds = iter(range(100))

    def run(*arguments, exit_code=0):
        seed = next(seeds)
        seed_all(seed)
        expected = draw_all()
        seed_all(seed)
        actual_exit_code, output = cli(*arguments)
        assert actual_exit_code == exit_code, output
        assert draw_all() == expected

    return run


@pytest.fixture
def policies(succeeds):
    """Give a folder with one policy of the unruly agent."""
    succeeds(*train("trained", *UNRULY, "-c", "heldout", *ONE_UPDATE))
    Path("policies").mkdir()
    shutil.copy("runs/trained/model_000001.pt", "policies/unruly.pt")
    return Path("policies")


def test_a_seed_gives_one_run_with_or_without_stops(as_caller):
    flags = (*UNRULY, "-c", *TASKS, "--learner", "own.py:Jittery", "--callback", "own.py:Diary")
    flags += ("--train.pool-kernel", "0,1", "--train.pool-interval", 1, "--train.checkpoint-interval", 2)
    as_caller(*train("whole", *flags, steps=900))
    as_caller(*train("pieces", *flags, *ONE_UPDATE, steps=900))
    as_caller(*train("pieces", *flags, *ONE_UPDATE, steps=900))
    as_caller(*train("pieces", *flags, "--train.max-minutes", "none", steps=900))
    assert_same_run("whole", "pieces")
    assert read_metrics("runs/whole", "diary.jsonl") == read_metrics("runs/pieces", "diary.jsonl")

    # No update repeats the draws of another, or those of another seed.
    as_caller(*train("other", *flags, "--train.seed", 2, steps=900))
    draws = [line["losses/draw"] for run in ("whole", "other") for line in read_metrics(f"runs/{run}")]
    draws += [draw for run in ("whole", "other") for draw in read_metrics(f"runs/{run}", "diary.jsonl")]
    assert len(set(draws)) == len(draws) >= 12


def test_a_seed_gives_one_evaluation_with_or_without_a_stop(as_caller, policies, monkeypatch):
    def evaluate(folder, **options):
        as_caller("evaluate", folder, "pve", "-n", 2, *UNRULY, "-t", *TASKS, *SMALL_GAME, **options)

    shutil.copytree(policies, "stopped")
    evaluate(policies)

    act = Actor.act

    def act_and_stop_on_tick_5(actor, frame):
        if frame.agents["tick"][0] == 5:
            signal.raise_signal(signal.SIGTERM)
        return act(actor, frame)

    with monkeypatch.context() as patch:
        patch.setattr(Actor, "act", act_and_stop_on_tick_5)
        evaluate("stopped", exit_code=128 + signal.SIGTERM)
    evaluate("stopped")

    [whole], [stopped] = (list(Path(folder).glob("eval_*.json")) for folder in (policies, "stopped"))
    assert json.loads(whole.read_text()) == json.loads(stopped.read_text())


def test_what_a_module_draws_when_it_is_imported_is_the_same_in_every_process(as_caller):
    """The two files stand for two processes, since each is imported once."""
    for name in ("first", "second"):
        Path(f"{name}.py").write_text(f"{OWN_CODE}\nopen('{name}.txt', 'w').write(str(DRAWN_ON_IMPORT))")
        as_caller(*train(name, "-c", "heldout", "--callback", f"{name}.py:Diary", *ONE_UPDATE))
    assert Path("first.txt").read_text() == Path("second.txt").read_text()


@pytest.mark.slow
def test_a_predicate_of_nmmos_draws_the_same_in_a_worker_as_in_the_trainer(as_caller):
    Path("specs.py").write_text(NMMO_SPECS)
    flags = ("-c", "specs.py", "--allow-import", "specs.py", "--engine", "nmmo", "--env.max-episode-length", 6)
    for vectorization in ("serial", "multiprocessing"):
        as_caller(*train(vectorization, *flags, "--vectorization", vectorization, steps=256))
    assert_same_run("serial", "multiprocessing")
    assert read_metrics("runs/serial")[0]["stats/task/max_progress"] > 0


def test_a_seed_gives_one_recording(as_caller, policies):
    for name in ("first.npz", "second.npz"):
        as_caller("record", policies / "unruly.pt", "-n", 1, "-o", name, *UNRULY, "-c", *TASKS, *SMALL_GAME)
    assert Path("first.npz").read_bytes() == Path("second.npz").read_bytes()


def test_a_seed_gives_one_replay(as_caller, policies):
    for _ in range(2):
        as_caller("train", "-m", "replay", "-p", policies, *UNRULY, "-c", *TASKS, *SMALL_GAME, "--env.task-size", 16)
    first, second = (lzma.decompress(path.read_bytes()) for path in policies.glob("*.replay.lzma"))
    assert first == second
