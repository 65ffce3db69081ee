"""swift's shaping: small rewards for getting on in the game, the same whatever the task."""

import math

import numpy as np

from agent_zoo.core.inputs.frame_access import events_of
from agent_zoo.swift.action_filter import OFFERS, narrow_options
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, FrameArrays
from nmmo_sim.game import EXP_COLUMN, FULL, EntityColumn, Event

_NEEDS = tuple(map(int, (EntityColumn.HEALTH, EntityColumn.FOOD, EntityColumn.WATER)))
_EXPERIENCE = tuple(map(int, EXP_COLUMN.values()))
_COMFORT = 1 - (1 - np.arange(FULL + 1) / FULL) ** 2  # the last mouthful matters more than the first
_TOP_EXPERIENCE = 1737  # level 10
_MASTERY = (np.arange(_TOP_EXPERIENCE + 1) / _TOP_EXPERIENCE) ** 0.75  # about the share of the levels gained
_ALWAYS_NEW = np.isin(np.arange(max(Event) + 1), ALWAYS_NEW_EVENTS)


@device_function
def _standing(weights: Record, agent: Record) -> float:
    comfort = mastery = 0.0
    for column in _NEEDS:
        comfort += _COMFORT[min(agent.state[column], FULL)]
    for column in _EXPERIENCE:
        mastery += _MASTERY[min(agent.state[column], _TOP_EXPERIENCE)]
    return (
        weights.needs_weight * comfort
        + weights.skill_weight * mastery
        + weights.gold_weight * math.sqrt(agent.state[EntityColumn.GOLD.value] + 4.0)
        + weights.gear_weight * agent.defense / 3
        + weights.depth_weight * agent.exploration
    )


@device_function
def _for_event(weights: Record, event: Record) -> float:
    kind, on_agent = event.event, event.target > 0
    return (
        weights.kill_weight * (kind == Event.PLAYER_KILL.value and not on_agent) * math.sqrt(1.0 * event.level)
        + weights.trade_weight * (kind == Event.EARN_GOLD.value or kind == Event.BUY_ITEM.value)
        - weights.aggression_cost * (kind == Event.SCORE_HIT.value and on_agent)
        - weights.novelty_weight * _ALWAYS_NEW[kind]  # they could be repeated for ever
    )


@device_function
def general_shaping(weights: Record, was: Record, agent: Record, events: np.ndarray) -> float:
    for_events, agent_id = 0.0, agent.id
    for i in events_of(events, agent.world):
        if events[i].entity == agent_id:
            for_events += _for_event(weights, events[i])
    for_events += weights.novelty_weight * agent.new_events
    return _standing(weights, agent) - _standing(weights, was) + for_events


@device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    weights, agent = settings[0], after.agents[index]
    if not agent.died:
        progress = general_shaping(weights, before.agents[index], agent, after.events)
        out[index] = progress + (weights.task_weight - 1) * agent.task_reward + weights.alive_weight


BONUS, RESTRICT = Kernel(bonus), Kernel(narrow_options, scratch=OFFERS)
