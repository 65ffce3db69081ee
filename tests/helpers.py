import dataclasses
import functools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from agent_zoo.registry import find_agent
from agent_zoo.settings import PolicySettings, Shape
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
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

# Flags for a run whose updates take a fraction of a second
TINY = [
    "--env.num-agents",
    "16",
    "--env.num-npcs",
    "16",
    "--env.num-maps",
    "2",
    "--env.task-size",
    "16",
    "--env.max-episode-length",
    "40",
    "--policy.input-size",
    "8",
    "--policy.hidden-size",
    "8",
    "--reward-wrapper.early-stop-agent-num",
    "2",
    "--train.num-envs",
    "2",
    "--train.batch-size",
    "256",
    "--train.batch-rows",
    "16",
    "--train.bptt-horizon",
    "4",
    "--train.update-epochs",
    "1",
    "--train.device",
    "cpu",
]


def reference(*parts):
    path = ROOT.parent.joinpath("shared", "reference", *parts)
    if not path.exists():
        pytest.skip(f"upstream's reference files are not at {path}")
    return path


def rules(early_stop=0, tasks=HELDOUT.tasks, **env):
    return WorldConfig(tasks, EnvSettings(**{"num_maps": 2} | env), early_stop=early_stop)


def drive(worlds, count, ticks, driver="adventurer", seed=0):
    """Frames of `count` worlds, which start again as they end."""
    rng = np.random.default_rng(seed)
    frame = worlds.step(NO_ACTIONS, {world: EpisodeStart(seed + world) for world in range(count)})
    for _ in range(ticks):
        yield frame
        over = frame.worlds["world"][frame.worlds["over"]].tolist()
        frame = worlds.step(DRIVERS[driver](frame.select(~frame.ended), rng), dict.fromkeys(over, EpisodeStart()))


@functools.cache
def busy_frames():
    """Ticks 80 to 85 of two worlds, by when agents carry, wear and trade items."""
    return list(drive(make_worlds(rules(), 2), 2, 86))[80:]


def assert_frames_equal(ours, theirs):
    for field in dataclasses.fields(ours):
        np.testing.assert_array_equal(getattr(ours, field.name), getattr(theirs, field.name), field.name)


def make_policy(agent="takeru", width=8, layers=0, task_width=16, row_width=None, seed=0, **rewards):
    found = find_agent(agent)
    settings = found.reward_wrapper.Settings(**{**found.overrides.get("reward_wrapper", {}), **rewards})
    own = found.policy_settings().model_dump(exclude=set(PolicySettings.model_fields))
    shape = Shape(width, row_width or width, task_width, width if layers else 0, layers, own)
    return Policy.untrained(found, shape, settings, STRUCTURE_ENCODER, seed)


def make_actor(policy, worlds=2, device="cpu", **options):
    vectors = HELDOUT.vectors(STRUCTURE_ENCODER, policy.network.shape.task_width)
    return Actor(policy, vectors, worlds * MAX_AGENTS, 0, torch.device(device), **options)


def agents_of(trajectories):
    return trajectories.inputs.agents.take(trajectories.observation).numpy()


def replayed(trainer, trajectories, chosen):
    """For the real steps of some sequences: (log-probability, value) now, and as they were recorded."""
    targets = torch.stack(trainer.learner.targets(trajectories), 1)
    minibatch = gather_minibatch(trajectories, chosen, targets, trainer.settings)
    (log_prob, _, value), old = evaluate_actions(trainer.actor, minibatch), PPOTargets(*minibatch.columns.T)
    real = minibatch.inputs.seat != 0
    return torch.stack([log_prob, value])[:, real], torch.stack([old.log_prob, old.value])[:, real]


def largest_replay_error(trainer, trajectories, chosen):
    return torch.sub(*replayed(trainer, trajectories, chosen)).abs().max().item()


def read_metrics(run, name="metrics.jsonl"):
    return [json.loads(line) for line in (Path(run) / name).read_text().splitlines()]


def without_timings(lines):
    return [{k: v for k, v in line.items() if not k.startswith(("uptime", "SPS", "performance/"))} for line in lines]


def train(name, *flags, steps=1500):
    return "train", "-a", "hybrid", "-n", name, *TINY, "--train.total-timesteps", str(steps), *map(str, flags)


ONE_UPDATE = ("--train.max-minutes", "1e-9")


def assert_same_run(a, b):
    assert without_timings(read_metrics(f"runs/{a}")) == without_timings(read_metrics(f"runs/{b}"))
    assert same_weights(final_weights(f"runs/{a}"), final_weights(f"runs/{b}"))


def start(*arguments, before=(), **options):
    """A command in a process of its own, with all that it prints in `.stdout`."""
    command = [sys.executable, *before, "-m", "nmmo_lab", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def read_until(process, text):
    lines = []
    for line in process.stdout:
        if text in line:
            return line
        lines.append(line)
    raise AssertionError(f"It ended without printing {text!r}:\n{''.join(lines)}")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return result


def have_ended(processes):
    return not any(psutil.pid_exists(p.pid) and p.is_running() and p.status() != "zombie" for p in processes)


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def final_weights(run):
    return torch.load(sorted(Path(run).glob("model_*.pt"))[-1], weights_only=True)["weights"]


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


class RunsOnLoad:
    """Unpickling this the usual way creates the file `marker`."""

    def __reduce__(self):
        return open, ("marker", "w")
