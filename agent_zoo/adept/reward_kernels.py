"""adept's shaping: swift's, a reward for getting what its task takes, and in a contest one for fighting."""

import numpy as np

from agent_zoo.adept.prerequisites import NEEDS, PIECES, find_needs, fitness_for_centre
from agent_zoo.adept.reward_wrapper import Shaping
from agent_zoo.core.inputs.frame_access import close_option, events_of, is_open, is_teammate
from agent_zoo.swift import reward_kernels as swift
from agent_zoo.swift import rows as r
from agent_zoo.swift.action_filter import OFFERS, narrow_options
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, MAP_MIDDLE, Direction, Event, Item
from nmmo_sim.games.definition import NMMO_GAMES

_ATTACK, _MOVE = int(Head.ATTACK_TARGET), int(Head.MOVE)
_IS_CONTEST = ~np.isin(NMMO_GAMES, ["AgentTraining", "TeamTraining"])
_DEPTH_OF_LEVEL = 64 / 9  # an NPC's level rises by one in so many tiles
_ENOUGH_DEFENSE = 75
_CROP_OF_SKILL = np.array([0, 0, 0, 0, Item.RATION, Item.POTION, Item.WHETSTONE, Item.ARROW, Item.RUNES])


@device_function
def _readiness(goal: Record, agent: Record, items: np.ndarray, needs: Record) -> float:
    """A potential: only its changes are paid, so dropping and taking up a tool earns nothing. It fills in `needs`."""
    inventory = items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    find_needs(goal, agent.state, inventory, needs)
    if goal.train:
        return 2.0 * needs.trained
    tooling = 0.3 * needs.tool_trained + 0.3 * needs.tool_held + 0.3 * needs.tool_in_hand
    deep_enough = min((agent.exploration + 1) / (max(needs.prey_level - 1, 0) * _DEPTH_OF_LEVEL + 1), 1.0)
    getting = tooling + 0.3 * deep_enough + 0.1 * needs.room * (needs.lacks > 0)
    if goal.arm:
        return 0.5 * needs.trained + PIECES * (0.6 * needs.held + 0.1 * needs.worn) + 0.4 * getting
    return 0.5 * needs.trained + (1.5 if goal.equip and needs.held else getting)


@device_function
def _for_attempt(needs: Record, event: Record) -> float:
    """A harvest or a kill that had a chance of yielding what it lacks. A weapon takes 40 harvests on average."""
    if event.event == Event.HARVEST_ITEM.value:
        return 0.02 * (needs.lacks > 0 and event.type == _CROP_OF_SKILL[needs.gathers] and event.level >= needs.level)
    return 0.05 * (event.event == Event.PLAYER_KILL.value and event.target < 0 and event.level >= needs.prey_level > 0)


@device_function
def _way_made(goal: Record, agent: Record) -> float:
    """Up to 1 for depth, and a little for the defense that it takes and for the last steps onto the centre itself."""
    depth = 2 * agent.exploration / (agent.map_size or 128)
    gap = abs(agent.state[r.ROW] - MAP_MIDDLE) + abs(agent.state[r.COL] - MAP_MIDDLE)
    defense = min((5 * r.best_level(agent.state, 8) + agent.defense / 3) / _ENOUGH_DEFENSE, 1.0)
    return depth * depth + 0.2 * defense + 0.15 * goal.occupy * max(1 - gap / 16, 0.0)


@device_function
def _for_pursuit(
    index: int, needs: Record, weights: Record, goal: Record, before: FrameArrays, after: FrameArrays
) -> float:
    was, agent = before.agents[index], after.agents[index]
    if was.max_progress >= 1:
        return 0.0
    if goal.go_deep:
        return weights.centre_weight * (_way_made(goal, agent) - _way_made(goal, was))
    gain = _readiness(goal, agent, after.items, needs)
    gain -= _readiness(goal, was, before.items, needs)
    if needs.lacks or needs.prey_level:
        for i in events_of(after.events, agent.world):
            if after.events[i].entity == agent.id:
                gain += _for_attempt(needs, after.events[i])
    return weights.pursuit_weight * gain


@device_function
def _for_fighting(weights: Record, agent: Record, events: np.ndarray) -> float:
    reward, for_hit = 0.0, weights.general_weight * weights.aggression_cost + weights.hit_weight
    for i in events_of(events, agent.world):
        event = events[i]
        if event.entity == agent.id and event.target > 0 and not is_teammate(agent, event.target):
            reward += for_hit * (event.event == Event.SCORE_HIT.value)
            reward += weights.defeat_weight * (event.event == Event.PLAYER_KILL.value)
    return reward


@device_function
def bonus(
    index: int, needs: Record, shaping: Shaping, before: FrameArrays, after: FrameArrays, out: np.ndarray
) -> None:
    weights, agent = shaping.weights[0], after.agents[index]
    if agent.died or agent.revived:  # coming back in full health is no gain
        return
    goal = shaping.goals[min(agent.task, len(shaping.goals) - 1)]
    general = weights.general_weight * swift.general_shaping(weights, before.agents[index], agent, after.events)
    has_set_out = goal.go_deep and fitness_for_centre(agent.state) >= 1
    out[index] = (
        (weights.task_weight - 1) * agent.task_reward
        + (weights.explorer_share if has_set_out else 1.0) * (general + weights.alive_weight)
        + _for_pursuit(index, needs, weights, goal, before, after)
    )
    if _IS_CONTEST[agent.game]:
        out[index] += _for_fighting(weights, agent, after.events)


@device_function
def restrict(index: int, offers: Record, shaping: Shaping, frame: FrameArrays, previous: np.ndarray) -> None:
    masks = frame.agents[index].masks
    may_hold_fire, may_stay = is_open(masks, _ATTACK, ENTITIES_IN_VIEW), is_open(masks, _MOVE, Direction.STAY.value)
    narrow_options(index, offers, shaping.weights, frame, previous)
    if shaping.weights[0].within_masks:
        if not may_hold_fire:
            close_option(masks, _ATTACK, ENTITIES_IN_VIEW)
        if not may_stay:
            close_option(masks, _MOVE, Direction.STAY.value)


BONUS, RESTRICT = Kernel(bonus, scratch=NEEDS), Kernel(restrict, scratch=OFFERS)
