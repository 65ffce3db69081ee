"""The kernels of swift's reward shaping and action filter.

The shaping is a set of small rewards for getting on in the game, and is the same whatever the task.
"""

import math

import numpy as np

from agent_zoo.core.inputs.frame_access import events_of
from agent_zoo.swift.action_filter import OFFERS, narrow_options
from agent_zoo.swift.stats import FOOD, GOLD, HEALTH, SKILLS, STYLES, WATER, skill_experience
from nmmo_common.compute.device_functions import Record, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, FrameArrays
from nmmo_sim.game import FULL, Event

_NEEDS = (HEALTH, FOOD, WATER)
# By the amount of a need. It is concave, so a point of food is worth more to a starving agent than to a full one.
_COMFORT = 1 - (1 - np.arange(FULL + 1) / FULL) ** 2
_TOP_EXPERIENCE = 1737  # That of level 10.
# By experience: about the fraction of the levels that it has gained.
_MASTERY = (np.arange(_TOP_EXPERIENCE + 1) / _TOP_EXPERIENCE) ** 0.75
_IS_ALWAYS_NEW = np.isin(np.arange(max(Event) + 1), ALWAYS_NEW_EVENTS)  # By event code.


@device_function
def _potential(weights: Record, agent: Record) -> float:
    """Return how well off an agent is. Only changes in this are paid."""
    comfort = 0.0
    for column in _NEEDS:
        comfort += _COMFORT[min(agent.state[column], FULL)]
    mastery = 0.0
    for skill in range(SKILLS):
        mastery += _MASTERY[min(skill_experience(agent.state, skill), _TOP_EXPERIENCE)]
    return (
        weights.needs_weight * comfort
        + weights.skill_weight * mastery
        + weights.gold_weight * math.sqrt(agent.state[GOLD] + 4.0)
        + weights.gear_weight * agent.defense / STYLES  # The frame sums it over the styles.
        + weights.depth_weight * agent.exploration
    )


@device_function
def _event_reward(weights: Record, event: Record) -> float:
    is_on_agent = event.target > 0  # NPCs have negative ids.
    reward = 0.0
    if event.event == Event.PLAYER_KILL.value and not is_on_agent:
        reward = weights.kill_weight * math.sqrt(1.0 * event.level)
    elif event.event == Event.EARN_GOLD.value or event.event == Event.BUY_ITEM.value:
        reward = weights.trade_weight
    elif event.event == Event.SCORE_HIT.value and is_on_agent:
        reward = -weights.aggression_cost
    # Some events count as new every time. Their reward for novelty is taken back, since it could be had for ever.
    if _IS_ALWAYS_NEW[event.event]:
        reward -= weights.novelty_weight
    return reward


@device_function
def general_shaping(weights: Record, before: Record, after: Record, events: np.ndarray) -> float:
    """Return the change in one agent's potential over a tick, plus the rewards for its events."""
    agent_id = after.id
    for_events = 0.0
    for index in events_of(events, after.world):
        if events[index].entity == agent_id:
            for_events += _event_reward(weights, events[index])
    for_events += weights.novelty_weight * after.new_events
    return _potential(weights, after) - _potential(weights, before) + for_events


@inlined_device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    """Write one agent's shaping. `out` starts at zero, so an agent that died gets none."""
    weights = settings[0]
    agent = after.agents[index]
    if not (agent.died or agent.revived):  # Coming back in full health is no gain.
        shaping = general_shaping(weights, before.agents[index], agent, after.events)
        for_task = (weights.task_weight - 1) * agent.task_reward  # nmmo's own reward has paid it once.
        out[index] = shaping + for_task + weights.alive_weight


BONUS = Kernel(bonus)
RESTRICT = Kernel(narrow_options, scratch=OFFERS)
