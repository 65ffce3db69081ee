"""Presets, which are an agent's values for one kind of hardware, and the choice of one when the user names none.

A learner may add values for its own section to the preset of the same name.

A published agent also has the preset `published`, which it keeps on any hardware unless the user names another.
"""

from collections.abc import Mapping
from typing import Any

from agent_zoo.registry import BUILTIN_AGENTS, Agent
from nmmo_common.errors import UserError
from nmmo_lab.config.settings import Layer, merged
from nmmo_sim.settings import parse_count
from reinforcement_learning.algorithms.learners import builtin_learners
from reinforcement_learning.settings import TrainSettings

# These `train` settings belong together, so a user who sets one of them is not given a preset's others.
SIZES = ("num_envs", "batch_size", "batch_rows", "bptt_horizon")
# A run with fewer of the gpu preset's batches than this learns more from small batches.
MIN_GPU_UPDATES = 100


def learners_layer(preset: str) -> Layer:
    """Return what a preset changes in the learners' own sections. A run reads only the section of its own learner."""
    return {name: spec.presets[preset] for name, spec in builtin_learners().items() if preset in spec.presets}


def presets_of(agent: Agent) -> dict[str, Layer]:
    """Return what each of an agent's presets changes, with the learners' values beneath the agent's.

    An agent without a `cpu` preset has an empty one, which leaves its own values.
    """
    own_presets: Mapping[str, Layer] = {"cpu": {}, **agent.presets}
    return {name: dict(merged([learners_layer(name), values])) for name, values in own_presets.items()}


def preset_layer(agent: Agent, preset: str, learner: str = "ppo") -> Layer:
    """Return what a preset changes on this machine for a run of `learner`, or refuse one that the agent lacks."""
    presets = presets_of(agent)
    if preset not in presets:
        raise UserError(f"The agent {agent.name} has no preset {preset!r}. Choose from: {', '.join(presets)}.")
    values = _without_emulated_bf16(presets[preset])
    # A learner's own values, such as the size of a replay buffer, were chosen for the sizes as they are written.
    if preset == "gpu" and agent.name in BUILTIN_AGENTS and learner not in learners_layer(preset):
        return _doubled_on_large_gpu(values)
    return values


def _doubled_on_large_gpu(values: Layer) -> Layer:
    """Return a built-in agent's gpu preset, with twice the worlds and twice the batch if the GPU has room for them.

    Much of a tick takes the same time however many worlds there are.
    """
    from reinforcement_learning.hardware.gpu_support import gpu_is_large  # This imports torch.

    if not gpu_is_large():
        return values
    doubled = {name: 2 * values["train"][name] for name in ("num_envs", "batch_size")}
    return dict(merged([values, {"train": doubled}]))


def _without_emulated_bf16(values: Layer) -> Layer:
    """Return a preset's values, with bfloat16 turned off if the GPU only emulates it."""
    if not values.get("train", {}).get("bf16"):
        return values

    from reinforcement_learning.hardware.gpu_support import gpu_emulates_bf16  # This imports torch.

    return dict(merged([values, {"train": {"bf16": False}}])) if gpu_emulates_bf16() else values


def plain_preset(agent: Agent) -> str:
    """Return the preset that an agent has when the hardware is not taken into account."""
    return "published" if "published" in agent.presets else "cpu"


def automatic_preset(agent: Agent, written: Mapping[str, Any]) -> str:
    """Return `gpu` if there is a GPU and that preset suits the run, and otherwise the plain one.

    `written` has the values that the user chose, by "section.key".
    """
    if not _suits_gpu_preset(agent, written):
        return plain_preset(agent)

    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def _suits_gpu_preset(agent: Agent, written: Mapping[str, Any]) -> bool:
    if "published" in agent.presets or "gpu" not in agent.presets:
        return False
    if written.get("train.device") == "cpu":
        return False
    if written.get("run.engine") == "nmmo":  # Its worlds are far too slow and large to play hundreds of them.
        return False
    if any(f"train.{key}" in written for key in SIZES):
        return False

    on_gpu = merged([{"train": TrainSettings().model_dump()}, agent.overrides, agent.presets["gpu"]])
    min_steps = MIN_GPU_UPDATES * parse_count(on_gpu["train"]["batch_size"])
    steps = written.get("train.total_timesteps")
    is_too_short = isinstance(steps, int) and steps < min_steps
    return not is_too_short
