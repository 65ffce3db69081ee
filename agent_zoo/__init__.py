"""Agents: a network and a reward wrapper each, the blocks that they share, and policy files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nmmo_common.moved_modules import keep_old_import_paths

if TYPE_CHECKING:
    from agent_zoo.core.players.playable import PlayableAgent

keep_old_import_paths()


def load(
    path: str | Path, *, seed: int | None = None, device: str = "cpu", agents: Sequence[str] = ()
) -> "PlayableAgent":
    """A policy file, ours or upstream's, ready to play on nmmo's observations or on those of `vector_env`.

    `agents` are the folders or import paths of your own agents, if the policy is of one.
    """
    # Imported here so that reading an agent's settings does not load torch.
    from agent_zoo.core.players.playable import PlayableAgent
    from agent_zoo.core.policies.policy_file import load_policy

    return PlayableAgent(load_policy(Path(path), agents), seed, device)
