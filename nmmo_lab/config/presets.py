"""Presets: an agent's sizes for some hardware, which take the place of its own values."""

from collections.abc import Mapping
from dataclasses import replace

from agent_zoo.registry import Agent
from nmmo_common.errors import UserError
from nmmo_lab.config.settings import Layer

SIZES = ("num_envs", "batch_size", "batch_rows", "bptt_horizon")


def preset_layer(agent: Agent, preset: str) -> Layer:
    """Any agent's own values count as its `cpu` preset, unless it has another."""
    presets: Mapping[str, Layer] = {"cpu": {}, **agent.presets}
    if preset not in presets:
        raise UserError(f"The agent {agent.name} has no preset {preset!r}. Choose from: {', '.join(presets)}.")
    return presets[preset]


def with_preset(agent: Agent, preset: str) -> Agent:
    changes = preset_layer(agent, preset)
    sections = dict.fromkeys([*agent.overrides, *changes])
    return replace(agent, overrides={s: {**agent.overrides.get(s, {}), **changes.get(s, {})} for s in sections})


def default_preset(agent: Agent, device: object, sizes_chosen: bool) -> str:
    """Sizes belong together, so whoever sets one of them keeps the agent's own for the others."""
    if "published" in agent.presets:
        return "published"
    if "gpu" not in agent.presets or device == "cpu" or sizes_chosen:
        return "cpu"
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"
