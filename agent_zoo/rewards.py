"""Reward wrappers: an agent's shaping and its action filter, as array functions of frames.

A wrapper keeps no state, so every episode is treated as the first is.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from agent_zoo.settings import WrapperSettings
from nmmo_sim.actions import Head, Legal
from nmmo_sim.frame import Frame
from nmmo_sim.settings import Count, Number


class RewardWrapper:
    """As it stands, nmmo's reward and no filter. Subclasses override `bonus` and `restrict`."""

    Settings: ClassVar[type[WrapperSettings]] = WrapperSettings

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        """What to add to each agent's reward. The frames hold the same agents, a tick apart."""
        return np.zeros(len(after))

    def restrict(self, frame: Frame, legal: Legal, previous_actions: np.ndarray) -> None:
        """Close options in `legal`. `previous_actions` is [agents, heads], and 0 at birth."""

    def reward(self, before: Frame, after: Frame) -> np.ndarray:
        if self.settings.use_custom_reward:
            return after.reward + self.bonus(before, after)
        return np.where(after.agents["died"], 0.0, after.agents["task_reward"])


class ExploreSettings(WrapperSettings):
    explore_bonus_weight: Number = 0.0
    """Reward for each kind of event that is new to the agent."""
    clip_unique_event: Count = Field(3, ge=0)
    """The most new events that are rewarded on one tick."""


class GivingSettings(WrapperSettings):
    disable_give: bool = True
    """Never give items or gold."""


def explore_bonus(frame: Frame, settings: ExploreSettings) -> np.ndarray:
    return settings.explore_bonus_weight * np.minimum(frame.agents["new_events"], float(settings.clip_unique_event))


def forbid_giving(legal: Legal) -> None:
    for head in (Head.GIVE_ITEM, Head.GIVE_TARGET, Head.GOLD_TARGET):
        legal[head][:, :-1] = False
    legal[Head.GOLD_AMOUNT][:, 1:] = False
