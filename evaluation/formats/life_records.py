"""The record that a match keeps of each life."""

import numpy as np
import torch

from evaluation.formats.episode_files import UNRECORDED
from nmmo_sim.game import DeathCause

_NAMES = {
    DeathCause.NONE: "survived",
    DeathCause.AGENT: "agent",
    DeathCause.NPC: "npc",
    DeathCause.FOG: "fog",
    DeathCause.HUNGER: "starved",
    DeathCause.THIRST: "dehydrated",
    DeathCause.HUNGER_AND_THIRST: "starved and dehydrated",
    DeathCause.KING_DIED: "king died",
}
CAUSES = tuple(_NAMES[cause] for cause in DeathCause)

LIFE = np.dtype(
    [(name, "i4") for name in ("episode", "map", "task")]
    + [("progress", "f8")]
    + [(name, "i2") for name in ("lifespan", "player", "seat", "team", "killer", "level", "episode_length", "winners")]
    + [("setup", "u1"), ("cause", "u1"), ("won", "?")]
)
_OLDER_LIFE = np.dtype(
    [(name, "i4") for name in ("episode", "map", "task")]
    + [("progress", "f8"), ("lifespan", "i2"), ("player", "u1"), ("seat", "u1"), ("cause", "u1")]
)
_OLDER_CAUSES = np.array(
    [
        DeathCause.NONE,
        DeathCause.AGENT,
        DeathCause.NPC,
        DeathCause.HUNGER,
        DeathCause.THIRST,
        DeathCause.HUNGER_AND_THIRST,
    ]
)


def lives_as_tensor(lives: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(lives).view(np.uint8))


def upgraded(stored: torch.Tensor) -> torch.Tensor:
    """From versions 1 and 2 of unfinished evaluations, which had no teams and no killers."""
    older = stored.numpy().view(_OLDER_LIFE)
    lives = np.zeros(older.shape, LIFE)
    for name in _OLDER_LIFE.names or ():
        lives[name] = older[name]
    lives["cause"], lives["killer"], lives["team"] = _OLDER_CAUSES[older["cause"]], UNRECORDED, lives["seat"] - 1
    return lives_as_tensor(lives)
