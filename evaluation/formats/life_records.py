"""The record that a match keeps of each life. Unfinished evaluations store these as raw bytes."""

import numpy as np
import torch

from evaluation.formats.episode_files import UNRECORDED_KILLER
from nmmo_sim.game import DeathCause

LIFE = np.dtype(
    [
        ("episode", "i4"),  # counted from 0
        ("map", "i4"),
        ("task", "i4"),
        ("progress", "f8"),  # the highest that it reached on its task
        ("lifespan", "i2"),  # in ticks
        ("player", "i2"),
        ("seat", "i2"),  # the agent's id, counted from 1
        ("team", "i2"),  # counted from 0
        ("killer", "i2"),  # an agent's id, an NPC's negative id, or 0
        ("level", "i2"),  # of difficulty, or 0 in a game without levels
        ("episode_length", "i2"),
        ("winners", "i2"),  # how many teams won the episode
        ("setup", "u1"),  # the game's index in the mix
        ("cause", "u1"),  # a DeathCause
        ("won", "?"),
    ]
)

_NAME_OF_CAUSE = {
    DeathCause.NONE: "survived",
    DeathCause.AGENT: "agent",
    DeathCause.NPC: "npc",
    DeathCause.FOG: "fog",
    DeathCause.HUNGER: "starved",
    DeathCause.THIRST: "dehydrated",
    DeathCause.HUNGER_AND_THIRST: "starved and dehydrated",
    DeathCause.KING_DIED: "king died",
}
# What result files call each DeathCause, by its number.
CAUSES = tuple(_NAME_OF_CAUSE[cause] for cause in DeathCause)

# Versions 1 and 2 of unfinished evaluations had no teams and no killers, and numbered the causes of death otherwise.
_LEGACY_LIFE = np.dtype(
    [
        ("episode", "i4"),
        ("map", "i4"),
        ("task", "i4"),
        ("progress", "f8"),
        ("lifespan", "i2"),
        ("player", "u1"),
        ("seat", "u1"),
        ("cause", "u1"),
    ]
)
_LEGACY_CAUSES = np.array(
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
    """Return a copy of some records' bytes as a tensor, which torch can load without running code."""
    return torch.tensor(np.ascontiguousarray(lives).view(np.uint8))


def lives_from_tensor(stored: torch.Tensor) -> np.ndarray:
    """Return a view of what `lives_as_tensor` gave, as records."""
    return stored.numpy().view(LIFE)


def upgrade_legacy_lives(stored: torch.Tensor) -> torch.Tensor:
    """Convert the stored lives of an unfinished evaluation of version 1 or 2 to the present layout."""
    legacy = stored.numpy().view(_LEGACY_LIFE)
    lives = np.zeros(legacy.shape, LIFE)
    for name in _LEGACY_LIFE.names or ():
        lives[name] = legacy[name]
    lives["cause"] = _LEGACY_CAUSES[legacy["cause"]]
    lives["killer"] = UNRECORDED_KILLER
    lives["team"] = lives["seat"] - 1  # Each agent was a team of one.
    return lives_as_tensor(lives)
