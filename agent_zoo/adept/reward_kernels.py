"""The kernels of adept's reward shaping and action filter.

The shaping is swift's, plus a reward for getting what the task takes, and in a contest one for fighting.
"""

import numpy as np

from agent_zoo.adept.game_features import map_size_of
from agent_zoo.adept.game_kinds import CONTESTS
from agent_zoo.adept.prerequisites import NEEDS, PIECES, find_needs, fitness_for_centre
from agent_zoo.adept.reward_wrapper import Shaping
from agent_zoo.core.inputs.frame_access import close_option, events_of, is_open, is_teammate
from agent_zoo.swift.action_filter import HOLD_FIRE, OFFERS, narrow_options
from agent_zoo.swift.reward_kernels import general_shaping
from agent_zoo.swift.stats import COL, DEFAULT_HORIZON, ROW, SKILLS, STYLES, best_level
from nmmo_common.compute.device_functions import Record, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import MAP_MIDDLE, Direction, Event, Item
from nmmo_sim.games.definition import NMMO_GAMES

_IS_CONTEST = np.isin(NMMO_GAMES, CONTESTS)  # By game.
_TILES_PER_NPC_LEVEL = 64 / 9  # An NPC's level rises by one in so many tiles towards the centre.
_ENOUGH_DEFENSE = 75
_GUARD_LEVEL = 8  # NPCs of this level and above live around the centre, and most of them attack on sight.
_HARVEST_ATTEMPT_REWARD = 0.02
_KILL_ATTEMPT_REWARD = 0.05
# By skill: what each of its harvests yields.
_CROP_OF_SKILL = np.array([0, 0, 0, 0, Item.RATION, Item.POTION, Item.WHETSTONE, Item.ARROW, Item.RUNES])


@inlined_device_function
def _readiness(goal: Record, agent: Record, frame: FrameArrays, needs: Record) -> float:
    """Return how much the agent has of what its goal takes, and fill in `needs`.

    This is a potential. Only its changes are paid, so dropping a tool and taking it up again earns nothing.
    """
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    find_needs(goal, agent.state, inventory, needs)
    if goal.train:
        return 2.0 * needs.trained

    # What it takes to get the next item: the tool, the depth at which NPCs drop what it needs, and room.
    for_tool = 0.3 * needs.tool_trained + 0.3 * needs.tool_held + 0.3 * needs.tool_in_hand
    depth_needed = max(needs.prey_level - 1, 0) * _TILES_PER_NPC_LEVEL
    for_depth = 0.3 * min((agent.exploration + 1) / (depth_needed + 1), 1.0)
    for_room = 0.1 * needs.room if needs.lacks > 0 else 0.0
    for_means = for_tool + for_depth + for_room

    for_training = 0.5 * needs.trained
    if goal.arm:
        return for_training + PIECES * (0.6 * needs.held + 0.1 * needs.worn) + 0.4 * for_means
    if goal.equip and needs.held:
        return for_training + 1.5  # This is more than the means can add up to.
    return for_training + for_means


@device_function
def _attempt_reward(needs: Record, event: Record) -> float:
    """Pay for a harvest or a kill that could have yielded what the agent lacks. A weapon takes about 40 harvests."""
    if event.event == Event.HARVEST_ITEM.value:
        if needs.lacks > 0 and event.type == _CROP_OF_SKILL[needs.gathers] and event.level >= needs.level:
            return _HARVEST_ATTEMPT_REWARD
    elif event.event == Event.PLAYER_KILL.value and event.target < 0 and event.level >= needs.prey_level > 0:
        return _KILL_ATTEMPT_REWARD
    return 0.0


@device_function
def _centre_potential(goal: Record, agent: Record) -> float:
    """Return up to 1 for depth, and a little for the defense that it takes and for the last steps to the centre."""
    depth = 2 * agent.exploration / map_size_of(agent)
    defense = 5 * best_level(agent.state, SKILLS) + agent.defense / STYLES
    steps_left = abs(agent.state[ROW] - MAP_MIDDLE) + abs(agent.state[COL] - MAP_MIDDLE)
    for_defense = 0.2 * min(defense / _ENOUGH_DEFENSE, 1.0)
    for_last_steps = 0.15 * goal.occupy * max(1 - steps_left / 16, 0.0)
    return depth * depth + for_defense + for_last_steps


@inlined_device_function
def _pursuit_reward(
    index: int, needs: Record, weights: Record, goal: Record, before: FrameArrays, after: FrameArrays
) -> float:
    """Pay for getting nearer to an unfinished goal."""
    earlier = before.agents[index]
    agent = after.agents[index]
    if earlier.max_progress >= 1:
        return 0.0
    if goal.go_deep:
        return weights.centre_weight * (_centre_potential(goal, agent) - _centre_potential(goal, earlier))

    # The earlier tick goes last, so that the attempts are judged by what the agent needed when it made them.
    gain = _readiness(goal, agent, after, needs)
    gain -= _readiness(goal, earlier, before, needs)
    if needs.lacks or needs.prey_level:
        for event_index in events_of(after.events, agent.world):
            event = after.events[event_index]
            if event.entity == agent.id:
                gain += _attempt_reward(needs, event)
    return weights.pursuit_weight * gain


@device_function
def _guards_killed(agent: Record, events: np.ndarray) -> int:
    """Return how many of the strong NPCs around the centre the agent has killed on this tick."""
    kills = 0
    for event_index in events_of(events, agent.world):
        event = events[event_index]
        if event.entity == agent.id and event.event == Event.PLAYER_KILL.value:
            kills += event.target < 0 and event.level >= _GUARD_LEVEL
    return kills


@device_function
def _lateness(agent: Record) -> float:
    """Return a number that rises from 0 to 1 over an episode of the default length, mostly in its second half."""
    fraction_gone = min(agent.tick / DEFAULT_HORIZON, 1.0)
    return fraction_gone * fraction_gone


@device_function
def _fighting_reward(weights: Record, agent: Record, events: np.ndarray) -> float:
    """Pay for hitting and killing foes. A hit also gets back what the general shaping has charged for it."""
    hit_reward = weights.general_weight * weights.aggression_cost + weights.hit_weight
    if agent.safe_side > 0:  # Without fog, two strong agents could trade blows for ever.
        hit_reward += weights.late_hit_weight * _lateness(agent)
    defeat_reward = weights.defeat_weight + weights.late_defeat_weight * _lateness(agent)
    reward = 0.0
    for event_index in events_of(events, agent.world):
        event = events[event_index]
        if event.entity == agent.id and event.target > 0 and not is_teammate(agent, event.target):
            if event.event == Event.SCORE_HIT.value:
                reward += hit_reward
            elif event.event == Event.PLAYER_KILL.value:
                reward += defeat_reward
    return reward


@inlined_device_function
def bonus(
    index: int, needs: Record, shaping: Shaping, before: FrameArrays, after: FrameArrays, out: np.ndarray
) -> None:
    """Write one agent's shaping. `needs` is working space."""
    weights = shaping.weights[0]
    agent = after.agents[index]
    if agent.died or agent.revived:  # Coming back in full health is no gain.
        return
    goal = shaping.goals[min(agent.task, len(shaping.goals) - 1)]

    for_task = (weights.task_weight - 1) * agent.task_reward  # nmmo's own reward has paid it once.
    general = weights.general_weight * general_shaping(weights, before.agents[index], agent, after.events)
    for_living = general + weights.alive_weight
    if goal.go_deep and fitness_for_centre(agent.state) >= 1:
        for_living *= weights.explorer_share
    out[index] = for_task + for_living + _pursuit_reward(index, needs, weights, goal, before, after)
    if weights.escort_kill_weight and (goal.equip or goal.arm) and agent.max_progress >= 1:
        out[index] += weights.escort_kill_weight * _guards_killed(agent, after.events)
    if _IS_CONTEST[agent.game]:
        out[index] += _fighting_reward(weights, agent, after.events) - weights.stalemate_cost * _lateness(agent)


@inlined_device_function
def restrict(index: int, offers: Record, shaping: Shaping, frame: FrameArrays, previous_actions: np.ndarray) -> None:
    """Apply swift's filter. With `within_masks`, close again the two options that it opens against nmmo's masks."""
    masks = frame.agents[index].masks
    may_hold_fire = is_open(masks, Head.ATTACK_TARGET.value, HOLD_FIRE)
    may_stay = is_open(masks, Head.MOVE.value, Direction.STAY.value)
    narrow_options(index, offers, shaping.weights, frame, previous_actions)
    if shaping.weights[0].within_masks:
        if not may_hold_fire:
            close_option(masks, Head.ATTACK_TARGET.value, HOLD_FIRE)
        if not may_stay:
            close_option(masks, Head.MOVE.value, Direction.STAY.value)


BONUS = Kernel(bonus, scratch=NEEDS)
RESTRICT = Kernel(restrict, scratch=OFFERS)
