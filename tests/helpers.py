"""Helpers that the tests of every package share. The shared fixtures are in conftest.py."""

import dataclasses
import functools
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from agent_zoo.registry import find_agent
from agent_zoo.settings import RecurrentSettings, Shape
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
from nmmo_common.signals import STOP_SIGNALS
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig
from reinforcement_learning.losses import PPOTargets
from reinforcement_learning.minibatches import evaluate_actions, gather_minibatch

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples"
HELDOUT = load_curriculum("heldout")

# The flags of a run whose updates take a fraction of a second.
TINY = [
    *("--env.num-agents", "16"),
    *("--env.num-npcs", "16"),
    *("--env.num-maps", "2"),
    *("--env.task-size", "16"),
    *("--env.max-episode-length", "40"),
    *("--policy.input-size", "8"),
    *("--policy.hidden-size", "8"),
    *("--reward-wrapper.early-stop-agent-num", "2"),
    *("--train.num-envs", "2"),
    *("--train.batch-size", "256"),
    *("--train.batch-rows", "16"),
    *("--train.bptt-horizon", "4"),
    *("--train.update-epochs", "1"),
    *("--train.device", "cpu"),
]
# With these, a run saves and stops after one update, since its time is up by then.
ONE_UPDATE = ("--train.max-minutes", "1e-9")


# Files


def reference(*parts):
    """Return a path among upstream's reference files. The test is skipped where there are none."""
    path = ROOT.parent.joinpath("shared", "reference", *parts)
    if not path.exists():
        pytest.skip(f"upstream's reference files are not at {path}")
    return path


def code_blocks(page, language):
    """Return the code blocks in one language from a page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


class RunsOnLoad:
    """An object that creates the file `marker` if it is unpickled in the usual, unsafe way."""

    def __reduce__(self):
        return open, ("marker", "w")


# Worlds and frames


def make_world_config(early_stop=0, tasks=HELDOUT.tasks, **env):
    """Return a WorldConfig with the given `env` settings, which by default has two maps."""
    return WorldConfig(tasks, EnvSettings(**({"num_maps": 2} | env)), early_stop=early_stop)


def drive(worlds, count, ticks, driver="adventurer", seed=0):
    """Yield `ticks` frames of `count` worlds that a scripted driver plays. A world starts again when it ends."""
    rng = np.random.default_rng(seed)
    frame = worlds.step(NO_ACTIONS, {world: EpisodeStart(seed + world) for world in range(count)})
    for _ in range(ticks):
        yield frame
        actions = DRIVERS[driver](frame.select(~frame.ended), rng)
        ended_worlds = frame.worlds["world"][frame.worlds["over"]].tolist()
        frame = worlds.step(actions, dict.fromkeys(ended_worlds, EpisodeStart()))


@functools.cache
def busy_frames():
    """Return ticks 80 to 85 of two worlds, by when agents carry, wear and trade items."""
    frames = list(drive(make_worlds(make_world_config(), 2), count=2, ticks=86))
    return frames[80:]


def assert_frames_equal(ours, theirs):
    for field in dataclasses.fields(ours):
        np.testing.assert_array_equal(getattr(ours, field.name), getattr(theirs, field.name), field.name)


# Policies and trajectories


def make_policy(agent="takeru", width=8, layers=0, task_width=16, row_width=None, seed=0, **rewards):
    """Return a small untrained policy. `layers` are its LSTM's, and `rewards` are settings of its reward wrapper."""
    found = find_agent(agent)
    reward_settings = found.reward_wrapper.Settings(**{**found.overrides.get("reward_wrapper", {}), **rewards})
    own_options = Shape.of(found.policy_settings(), RecurrentSettings(), task_width).options
    recurrent_width = width if layers else 0
    shape = Shape(width, row_width or width, task_width, recurrent_width, layers, own_options)
    return Policy.untrained(found, shape, reward_settings, STRUCTURE_ENCODER, seed)


def make_actor(policy, worlds=2, device="cpu", **options):
    """Return an actor that knows the held-out tasks, and has the seats of some worlds."""
    task_vectors = HELDOUT.vectors(STRUCTURE_ENCODER, policy.network.shape.task_width)
    return Actor(policy, task_vectors, worlds * MAX_AGENTS, 0, torch.device(device), **options)


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def agents_of(trajectories):
    """Return the agent's record at each step of some trajectories."""
    return trajectories.inputs.agents.take(trajectories.observation).numpy()


def replayed(trainer, trajectories, chosen):
    """Run the `chosen` sequences through the model again, as the learner would.

    Return two tensors of the shape [2, steps]: the log-probabilities and values that it gives now, and those that were
    recorded. Padding is left out.
    """
    targets = torch.stack(trainer.learner.targets(trajectories), 1)
    minibatch = gather_minibatch(trajectories, chosen, targets, trainer.settings)
    log_prob, _, value = evaluate_actions(trainer.actor, minibatch)
    recorded = PPOTargets(*minibatch.columns.T)
    is_real = minibatch.inputs.seat != 0
    return torch.stack([log_prob, value])[:, is_real], torch.stack([recorded.log_prob, recorded.value])[:, is_real]


def largest_replay_error(trainer, trajectories, chosen):
    """Return the largest difference between the two results of `replayed`."""
    now, recorded = replayed(trainer, trajectories, chosen)
    return (now - recorded).abs().max().item()


# Training runs


def train(name, *flags, steps=1500):
    """Return the arguments of a command that trains a tiny run. Give them to `succeeds`, `refuses` or `start`."""
    return "train", "-a", "hybrid", "-n", name, *TINY, "--train.total-timesteps", str(steps), *map(str, flags)


def read_metrics(run, name="metrics.jsonl"):
    return [json.loads(line) for line in (Path(run) / name).read_text().splitlines()]


def without_timings(lines):
    """Return lines of metrics without those that measure the machine."""
    timings = ("uptime", "SPS", "performance/")
    return [{name: value for name, value in line.items() if not name.startswith(timings)} for line in lines]


def final_weights(run):
    return torch.load(max(Path(run).glob("model_*.pt")), weights_only=True)["weights"]


def assert_same_run(a, b):
    """Assert that two runs under runs/ logged the same metrics and ended with the same weights."""
    assert without_timings(read_metrics(f"runs/{a}")) == without_timings(read_metrics(f"runs/{b}"))
    assert same_weights(final_weights(f"runs/{a}"), final_weights(f"runs/{b}"))


# Processes


@contextmanager
def default_signals_in_children():
    """Make the processes that are started in here heed the stop signals, even if this one ignores some of them.

    `nohup` has SIGHUP ignored, and a shell's background job SIGINT. A new program inherits that, and would sit out a
    test's signal for ever. It does not inherit a handler, so one that does nothing stands in for the time being.
    """
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, lambda number, frame: None)
                stack.callback(signal.signal, number, signal.SIG_IGN)
        yield


def start(*arguments, before=(), **options):
    """Start a command in a process of its own, whose `stdout` has all that it prints.

    `before` are arguments for Python that go before `-m nmmo_lab`, and `options` are those of `Popen`.
    """
    command = [sys.executable, *before, "-m", "nmmo_lab", *map(str, arguments)]
    with default_signals_in_children():
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def read_until(process, text):
    """Read a process's output up to the first line that has `text` in it, and return that line."""
    earlier_lines = []
    for line in process.stdout:
        if text in line:
            return line
        earlier_lines.append(line)
    raise AssertionError(f"It ended without printing {text!r}:\n{''.join(earlier_lines)}")


def wait_until(condition, seconds=120):
    """Call `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return result


def have_ended(processes):
    """Return whether all of some `psutil.Process`es have ended. One that nobody has waited for counts as ended."""
    return not any(_is_alive(process) for process in processes)


def _is_alive(process):
    return psutil.pid_exists(process.pid) and process.is_running() and process.status() != psutil.STATUS_ZOMBIE
