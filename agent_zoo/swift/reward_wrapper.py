"""swift's shaping: small rewards for getting on in the game, the same whatever the task."""

import numpy as np

from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import WrapperSettings
from nmmo_sim.actions import Legal
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, Frame, seat_of
from nmmo_sim.game import EXP_COLUMN, FULL, EntityColumn, Event
from nmmo_sim.settings import Number

_NEEDS = [EntityColumn.HEALTH, EntityColumn.FOOD, EntityColumn.WATER]
_COMFORT = 1 - (1 - np.arange(FULL + 1) / FULL) ** 2  # the last mouthful matters more than the first
_TOP_EXPERIENCE = 1737  # level 10
_MASTERY = (np.arange(_TOP_EXPERIENCE + 1) / _TOP_EXPERIENCE) ** 0.75  # about the share of the levels gained


class SwiftRewards(RewardWrapper):
    class Settings(WrapperSettings):
        task_weight: Number = 3.0
        """Reward for the whole task."""
        alive_weight: Number = 0.002
        """Reward for each tick lived."""
        needs_weight: Number = 0.1
        """Reward for filling health, food or water from empty; emptying it costs the same."""
        skill_weight: Number = 0.6
        """Reward for taking one skill to the top."""
        kill_weight: Number = 0.06
        """Reward for each NPC killed, times the root of its level."""
        gold_weight: Number = 0.1
        """Reward for a gain of 1 in the root of the gold held."""
        gear_weight: Number = 0.003
        """Reward for each point of defense put on."""
        depth_weight: Number = 0.02
        """Reward for each tile nearer the middle than ever before."""
        novelty_weight: Number = 0.02
        """Reward for each kind of event that is new to the agent."""
        trade_weight: Number = 0.0
        """Reward for each sale and each purchase."""
        aggression_cost: Number = 0.02
        """Cost of each hit on another agent."""

    def _standing(self, frame: Frame) -> np.ndarray:
        weights, agents = self.settings, frame.agents
        state = agents["state"]
        experience = np.minimum(state[:, list(EXP_COLUMN.values())], _TOP_EXPERIENCE)
        return (
            weights.needs_weight * _COMFORT[state[:, _NEEDS]].sum(axis=1)
            + weights.skill_weight * _MASTERY[experience].sum(axis=1)
            + weights.gold_weight * np.sqrt(state[:, EntityColumn.GOLD] + 4.0)
            + weights.gear_weight * agents["defense"] / 3
            + weights.depth_weight * agents["exploration"]
        )

    def _for_events(self, frame: Frame) -> np.ndarray:
        weights, events = self.settings, frame.events.compress(frame.events["entity"] > 0)
        kind, on_agent = events["event"], events["target"] > 0
        worth = (
            weights.kill_weight * ((kind == Event.PLAYER_KILL) & ~on_agent) * np.sqrt(events["level"], dtype=float)
            + weights.trade_weight * ((kind == Event.EARN_GOLD) | (kind == Event.BUY_ITEM))
            - weights.aggression_cost * ((kind == Event.SCORE_HIT) & on_agent)
            - weights.novelty_weight * np.isin(kind, ALWAYS_NEW_EVENTS)  # they could be repeated for ever
        )
        seats = frame.seats
        by_seat = np.bincount(seat_of(events["world"], events["entity"]), worth, seats.max(initial=0) + 1)
        return by_seat[seats] + weights.novelty_weight * frame.agents["new_events"]

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        progress = self._standing(after) - self._standing(before) + self._for_events(after)
        task = (self.settings.task_weight - 1) * after.agents["task_reward"]
        return np.where(after.agents["died"], 0.0, progress + task + self.settings.alive_weight)

    def restrict(self, frame: Frame, legal: Legal, previous_actions: np.ndarray) -> None:
        from agent_zoo.swift.action_filter import narrow_options  # reading the settings should not load Numba

        narrow_options(frame.agents, frame.items, legal.flags)
