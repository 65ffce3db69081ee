"""Agents: a network and a reward wrapper each, the blocks that they share, and policy files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_zoo.playable import PlayableAgent


def load(
    path: str | Path, *, seed: int | None = None, device: str = "cpu", agents: Sequence[str] = ()
) -> "PlayableAgent":
    """A policy file, ours or upstream's, ready to play on nmmo's observations or on those of `vector_env`.

    `agents` are the folders or import paths of your own agents, if the policy is of one.
    """
    # Imported here so that reading an agent's settings does not load torch.
    from agent_zoo.playable import PlayableAgent
    from agent_zoo.policy_file import load_policy

    return PlayableAgent(load_policy(Path(path), agents), seed, device)
