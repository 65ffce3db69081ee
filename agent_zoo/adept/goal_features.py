"""adept's inputs about its task: what it still needs, where that is, and which items and NPCs serve it."""

import numpy as np

from agent_zoo.adept import fields
from agent_zoo.adept.prerequisites import is_good_tool, is_wanted
from agent_zoo.swift import rows as r
from agent_zoo.swift.routes import FAR, HERE, MOVES, SIDE, STEPS, Destination
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import VIEW_SIDE, VISION, Direction, Item, Material, Skill

# By gathering skill: where it is practised, and what is left of a resource that soon grows back
_PLACE, _REMAINS = np.full((2, len(Skill) + 1), -1)
_PLACE[Skill.FISHING :] = Destination.BY_FISH, Destination.HERB, Destination.ORE, Destination.TREE, Destination.CRYSTAL
_REMAINS[Skill.PROSPECTING :] = Material.SLAG, Material.STUMP, Material.FRAGMENT
_USABLE, _BETTER_THAN_WORN = 7, 5  # columns of swift's row for an item


@device_function
def describe_needs(goal: Record, aims: np.ndarray, needs: Record, facts: Record, styles: np.ndarray) -> None:
    for aim in range(len(facts.aims)):
        facts.aims[aim] = aims[aim]
    takes_training = goal.train or goal.equip or goal.consume or goal.arm or goal.go_deep
    facts.goal_level, facts.trained = min(goal.level / 3, 1.5), needs.trained
    facts.untrained = takes_training and needs.trained < 1
    facts.lacks, facts.held, facts.worn = needs.lacks > 0, needs.held, needs.worn
    facts.needs_room = (needs.lacks > 0) * (1 - needs.room)
    facts.needs_tool, facts.tool_trained = needs.tool > 0, needs.tool_trained
    facts.tool_held, facts.tool_in_hand = needs.tool_held, needs.tool_in_hand
    if 0 < goal.skill <= r.STYLES and (facts.untrained or goal.train or goal.hit):
        styles[as_int64(goal.skill) - 1].wanted = 1


@device_function
def _nearness(steps: int) -> float:
    return max(1 - steps / 16, 0.0)


@device_function
def describe_source(needs: Record, routes: Record, tiles: np.ndarray, facts: Record, moves: np.ndarray) -> None:
    """The resource that it should harvest, and the places where that will grow back."""
    place, remains = _PLACE[needs.gathers], _REMAINS[needs.gathers]
    if place < 0:
        return
    facts.gathers, facts.source_near = 1, _nearness(routes.distance[place])
    facts.source_plenty = min(2 * routes.plenty[place], 3.0)
    to_site, site_moves = FAR, 0
    for row in range(VIEW_SIDE):
        for col in range(VIEW_SIDE):
            cell = (row + 1) * SIDE + col + 1
            steps, first_moves = as_int64(routes.steps[cell]), as_int64(routes.first_moves[cell])
            if tiles[row * VIEW_SIDE + col] == remains and steps <= to_site:
                to_site, site_moves = steps, first_moves | site_moves * (steps == to_site)
            if routes.places[cell] >> place & 1 and 0 < steps < FAR:
                for move in range(MOVES):
                    moves[move].sources += (first_moves >> move & 1) / (1 + steps)
    facts.site_near = _nearness(to_site)
    for move in range(MOVES):
        each = moves[move]
        each.source, each.site = routes.best_moves[place] >> move & 1, site_moves >> move & 1
        each.sources = min(each.sources, 2.0)
        each.onto_source = move != Direction.STAY.value and routes.places[HERE + STEPS[move]] >> place & 1


@device_function
def is_prey(needs: Record, other: np.ndarray) -> bool:
    return needs.prey_level > 0 and other[r.ID] < 0 and r.best_level(other, r.STYLES) >= needs.prey_level


@device_function
def describe_prey(
    agent: Record, frame: FrameArrays, scratch: Record, depth: float, facts: Record, moves: np.ndarray
) -> None:
    """The nearest NPC that counts and that it would beat. `depth` is the agent's own, from 0 to 1."""
    needs, routes, own = scratch.needs, scratch.routes, agent.state
    if not needs.prey_level:
        return
    facts.hunts, facts.too_shallow = 1, min(max(needs.prey_level - 0.5 - 9 * depth, 0.0), 2.0)
    nearest, prey_moves = FAR, 0
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if not is_prey(needs, other) or r.health_left(scratch.me, own, other, r.hits_to_kill(scratch.me, other)) < 0.25:
            continue
        rows, cols = other[r.ROW] - own[r.ROW], other[r.COL] - own[r.COL]
        for row in range(max(rows - r.REACH, -VISION), min(rows + r.REACH, VISION) + 1):
            for col in range(max(cols - r.REACH, -VISION), min(cols + r.REACH, VISION) + 1):
                steps, first_moves = routes.steps[HERE + row * SIDE + col], routes.first_moves[HERE + row * SIDE + col]
                if 0 <= steps <= nearest:
                    nearest, prey_moves = as_int64(steps), as_int64(first_moves) | prey_moves * (steps == nearest)
    facts.prey_near, facts.prey_in_reach = _nearness(nearest), nearest == 0
    inwards = routes.best_moves[Destination.TOWARDS_MIDDLE.value]
    for move in range(MOVES):
        moves[move].prey = prey_moves >> move & 1
        moves[move].deeper = (inwards >> move & 1) * facts.too_shallow * (nearest == FAR)


@device_function
def describe_item(goal: Record, needs: Record, item: np.ndarray, mine: bool, row: np.ndarray) -> None:
    """After swift has described it. An item on the market is wanted only if it is what the agent lacks."""
    kind, wanted, good_tool = item[r.KIND], is_wanted(goal, needs, item), is_good_tool(needs, item)
    if not mine:
        row[fields.WANTED], row[fields.GOOD_TOOL] = wanted and needs.lacks > 0, good_tool and not needs.tool_held
        return
    row[fields.WANTED], row[fields.GOOD_TOOL] = wanted, good_tool
    hand_is_busy = needs.tool > 0 and Item.SPEAR.value <= kind <= Item.CHISEL.value
    for_goal = wanted and not hand_is_busy and (goal.equip or goal.arm or goal.consume) > 0
    if row[_USABLE] and not item[r.EQUIPPED]:
        row[fields.USE_NOW] = for_goal or (good_tool and not needs.tool_in_hand)
    is_spare = not (wanted or good_tool or item[r.EQUIPPED] or row[_BETTER_THAN_WORN])
    row[fields.JUNK] = is_spare * (needs.lacks > 0) * (1 - needs.room)
