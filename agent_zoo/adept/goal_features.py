"""adept's features of its task: what it still needs, where that is, and which items and NPCs serve it."""

import numpy as np

from agent_zoo.adept import fields
from agent_zoo.adept.prerequisites import is_good_tool, is_wanted
from agent_zoo.core.inputs.frame_access import has_bit
from agent_zoo.swift.fields import ItemRow
from agent_zoo.swift.routes import (
    CELL_STEP,
    FAR,
    HERE,
    MOVES,
    WALKING_MOVES,
    Destination,
    cell_at_offset,
    cell_of_tile,
    offsets_around,
)
from agent_zoo.swift.stats import (
    COL,
    EQUIPPED,
    ID,
    ITEM_TYPE,
    REACH,
    ROW,
    SAFE_HEALTH_LEFT,
    STYLES,
    best_level,
    health_left,
    hits_to_kill,
)
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import VIEW_SIDE, Item, Material, Skill

_NONE = -1
_NPC_LEVELS = 9  # An NPC's level rises by this much from the map's edge to its centre.

# By skill: the destination where it is practised.
_SOURCE = np.full(len(Skill) + 1, _NONE)
_SOURCE[Skill.FISHING] = Destination.BY_FISH
_SOURCE[Skill.HERBALISM] = Destination.HERB
_SOURCE[Skill.PROSPECTING] = Destination.ORE
_SOURCE[Skill.CARVING] = Destination.TREE
_SOURCE[Skill.ALCHEMY] = Destination.CRYSTAL
# By skill: what a harvest leaves of its resource, if that soon grows back.
_REMAINS = np.full(len(Skill) + 1, _NONE)
_REMAINS[Skill.PROSPECTING] = Material.SLAG
_REMAINS[Skill.CARVING] = Material.STUMP
_REMAINS[Skill.ALCHEMY] = Material.FRAGMENT


@device_function
def describe_needs(goal: Record, aims: np.ndarray, needs: Record, facts: Record, styles: np.ndarray) -> None:
    """Write the goal and what it still needs. `aims` is the same goal, as an array of floats."""
    for aim in range(len(facts.aims)):
        facts.aims[aim] = aims[aim]
    facts.goal_level = min(goal.level / 3, 1.5)

    takes_training = goal.train or goal.equip or goal.consume or goal.arm or goal.go_deep
    facts.trained = needs.trained
    facts.untrained = takes_training > 0 and needs.trained < 1
    is_combat_skill = 0 < goal.skill <= STYLES
    if is_combat_skill and (facts.untrained or goal.train or goal.hit):
        styles[as_int64(goal.skill) - 1].wanted = 1

    facts.held = needs.held
    facts.worn = needs.worn
    if needs.lacks:
        facts.lacks = 1
        facts.needs_room = 1 - needs.room

    facts.needs_tool = needs.tool > 0
    facts.tool_trained = needs.tool_trained
    facts.tool_held = needs.tool_held
    facts.tool_in_hand = needs.tool_in_hand


@device_function
def _nearness(steps: int) -> float:
    return max(1 - steps / 16, 0.0)


@device_function
def _keep_nearest(routes: Record, cell: int, min_steps: int, best_moves: int) -> tuple[int, int]:
    """Given the steps and the first moves to the nearest of some cells, return them with one more cell counted."""
    steps = as_int64(routes.steps[cell])
    first_moves = as_int64(routes.first_moves[cell])
    if steps < min_steps:
        return steps, first_moves
    if steps == min_steps:
        return steps, first_moves | best_moves
    return min_steps, best_moves


@device_function
def describe_source(needs: Record, routes: Record, tiles: np.ndarray, facts: Record, moves: np.ndarray) -> None:
    """Write the way to the resource that the agent should harvest, and to the sites where it will grow back."""
    source = _SOURCE[needs.gathers]
    if source == _NONE:
        return
    facts.gathers = 1
    facts.source_near = _nearness(routes.distance[source])
    facts.source_plenty = min(2 * routes.plenty[source], 3.0)

    remains = _REMAINS[needs.gathers]
    site_steps = FAR
    site_moves = 0
    for row in range(VIEW_SIDE):
        for col in range(VIEW_SIDE):
            cell = cell_of_tile(row, col)
            if tiles[row * VIEW_SIDE + col] == remains:
                site_steps, site_moves = _keep_nearest(routes, cell, site_steps, site_moves)
            steps = as_int64(routes.steps[cell])
            if has_bit(routes.destinations[cell], source) and 0 < steps < FAR:
                first_moves = as_int64(routes.first_moves[cell])
                for move in range(MOVES):
                    moves[move].sources += has_bit(first_moves, move) / (1 + steps)

    facts.site_near = _nearness(site_steps)
    for move in range(MOVES):
        moves[move].source = has_bit(routes.best_moves[source], move)
        moves[move].sources = min(moves[move].sources, 2.0)
        moves[move].site = has_bit(site_moves, move)
    for move in range(WALKING_MOVES):
        moves[move].onto_source = has_bit(routes.destinations[HERE + CELL_STEP[move]], source)


@device_function
def is_prey(needs: Record, other: np.ndarray) -> bool:
    """Return whether an entity is an NPC whose death would serve the goal."""
    return needs.prey_level > 0 and other[ID] < 0 and best_level(other, STYLES) >= needs.prey_level


@device_function
def keep_nearest_in_reach(
    routes: Record, own: np.ndarray, other: np.ndarray, min_steps: int, best_moves: int
) -> tuple[int, int]:
    """Do as `_keep_nearest` does, for all the cells from which the agent could attack `other`."""
    for row in offsets_around(other[ROW] - own[ROW], REACH):
        for col in offsets_around(other[COL] - own[COL], REACH):
            cell = cell_at_offset(row, col)
            if routes.steps[cell] >= 0:  # It is not an obstacle.
                min_steps, best_moves = _keep_nearest(routes, cell, min_steps, best_moves)
    return min_steps, best_moves


@device_function
def describe_way_to_prey(steps: int, first_moves: int, facts: Record, moves: np.ndarray) -> None:
    """Write how many steps it takes to get within reach of the prey, and which moves begin that way."""
    facts.prey_near = _nearness(steps)
    facts.prey_in_reach = steps == 0
    for move in range(MOVES):
        moves[move].prey = has_bit(first_moves, move)


@device_function
def describe_prey(agent: Record, frame: FrameArrays, scratch: Record, facts: Record, moves: np.ndarray) -> None:
    """Write the way to within reach of the nearest prey that the agent would beat. `facts.depth` must be filled in."""
    needs = scratch.needs
    routes = scratch.routes
    own = agent.state
    if not needs.prey_level:
        return
    facts.hunts = 1
    levels_short = needs.prey_level - 0.5 - _NPC_LEVELS * (1.0 * facts.depth)
    facts.too_shallow = min(max(levels_short, 0.0), 2.0)

    prey_steps = FAR
    prey_moves = 0
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if not is_prey(needs, other):
            continue
        if health_left(scratch.stats, own, other, hits_to_kill(scratch.stats, other)) < SAFE_HEALTH_LEFT:
            continue
        prey_steps, prey_moves = keep_nearest_in_reach(routes, own, other, prey_steps, prey_moves)

    describe_way_to_prey(prey_steps, prey_moves, facts, moves)
    inward_moves = routes.best_moves[Destination.TOWARDS_MIDDLE.value]
    for move in range(MOVES):
        if prey_steps == FAR and has_bit(inward_moves, move):
            moves[move].deeper = facts.too_shallow


@device_function
def describe_offer(goal: Record, needs: Record, item: np.ndarray, row: np.ndarray) -> None:
    """Add to the row of an item on sale whether it is one that the agent still lacks."""
    row[fields.WANTED] = is_wanted(goal, needs, item) and needs.lacks > 0
    row[fields.GOOD_TOOL] = is_good_tool(needs, item) and not needs.tool_held


@device_function
def describe_carried(goal: Record, needs: Record, item: np.ndarray, row: np.ndarray) -> None:
    """Add to the row of a carried item what it is to the goal. swift's part of the row must be filled in."""
    wanted = is_wanted(goal, needs, item)
    good_tool = is_good_tool(needs, item)
    row[fields.WANTED] = wanted
    row[fields.GOOD_TOOL] = good_tool

    if row[ItemRow.IS_USABLE.value] and not item[EQUIPPED]:
        # Weapons and tools share the hand, and the tool that is still needed comes first.
        would_displace_tool = needs.tool > 0 and Item.SPEAR.value <= item[ITEM_TYPE] <= Item.CHISEL.value
        goal_takes_use = (goal.equip or goal.arm or goal.consume) > 0
        use_for_goal = wanted and goal_takes_use and not would_displace_tool
        use_as_tool = good_tool and not needs.tool_in_hand
        row[fields.USE_NOW] = use_for_goal or use_as_tool

    is_spare = not (wanted or good_tool or item[EQUIPPED] or row[ItemRow.BETTER_THAN_WORN.value])
    if is_spare and needs.lacks > 0:
        row[fields.JUNK] = 1 - needs.room
