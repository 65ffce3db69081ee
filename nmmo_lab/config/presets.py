"""Presets: an agent's values for some hardware, which are laid over its own."""

from collections.abc import Mapping
from typing import Any

from agent_zoo.registry import Agent
from nmmo_common.errors import UserError
from nmmo_lab.config.settings import Layer

SIZES = ("num_envs", "batch_size", "batch_rows", "bptt_horizon")
FEWEST_UPDATES = 100  # a run with fewer of the gpu preset's batches learns more from small ones


def preset_layer(agent: Agent, preset: str) -> Layer:
    """Any agent's own values count as its `cpu` preset, unless it has another."""
    presets: Mapping[str, Layer] = {"cpu": {}, **agent.presets}
    if preset not in presets:
        raise UserError(f"The agent {agent.name} has no preset {preset!r}. Choose from: {', '.join(presets)}.")
    return presets[preset]


def plain_preset(agent: Agent) -> str:
    """The one that does not depend on the hardware."""
    return "published" if "published" in agent.presets else "cpu"


def automatic_preset(agent: Agent, written: Mapping[str, Any], batch_size: int) -> str:
    """`written` is what the user chose, by "section.key", and `batch_size` is the gpu preset's."""
    if (
        "published" in agent.presets
        or "gpu" not in agent.presets
        or written.get("train.device") == "cpu"
        or written.get("run.engine") == "nmmo"  # whose worlds are far too slow and large to play hundreds
        or any(f"train.{key}" in written for key in SIZES)  # sizes belong together
        or (isinstance(steps := written.get("train.total_timesteps"), int) and steps < FEWEST_UPDATES * batch_size)
    ):
        return plain_preset(agent)
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"
