"""The value of one predicate for a team, which may be a single agent. See `predicate_value`, at the end.

As in nmmo, a dead member keeps its events and its last view, but counts for nothing else. A predicate's **targets** are
the other agents that it is about, such as all foes or the next team's leader.
"""

import math

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import INVENTORY_SIZE, MAP_MIDDLE, MAP_SIDE, VIEW_TILES, EntityColumn, Item
from nmmo_sim.native.episodes.winning import holding_team
from nmmo_sim.native.state.layout import NUM_EQUIPMENT_SLOTS
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import all_play_alone, leader_of, members, num_living_members, num_members, team_of
from nmmo_sim.native.systems.items import HAND, QUIVER
from nmmo_sim.native.tasks.task_table import Op, Target

_NUMPY_SUM_BLOCK = 8  # NumPy adds floats in this many interleaved running sums.


@device_function
def _is_target(world: World, team: int, slot: int, term: Record) -> bool:
    if slot >= world.rules.PLAYER_N:  # It is an NPC.
        return False
    its_team = team_of(world, slot)
    if term.leaders_only and slot != leader_of(world, its_team):
        return False
    if term.kind == Target.OTHERS:
        return its_team != team
    return its_team == (team + term.kind) % world.game.num_teams


@device_function
def _team_sees(world: World, team: int, term: Record) -> bool:
    """Return whether any member has the term's material, or one of its targets, in view."""
    for slot in members(world, team):
        player = world.players[slot]
        found = False
        if term.op == Op.SEES_TILE:
            for i in range(VIEW_TILES):
                found |= player.tiles[i] == term.kind
        else:
            for i in range(player.num_seen):
                found |= _is_target(world, team, player.seen[i], term)
        if found:
            return True
    return False


@device_function
def _all_have_space(world: World, team: int, min_space: float) -> bool:
    for slot in members(world, team):  # noqa: SIM110 (Numba cannot compile `all` of a generator.)
        if INVENTORY_SIZE - world.players[slot].num_shown_items < min_space:
            return False
    return True


@device_function
def _count_targets(world: World, team: int, term: Record) -> tuple[int, int]:
    """Return how many of a term's targets are alive, and how many there are in all."""
    if term.kind != Target.OTHERS:
        target_team = (team + term.kind) % world.game.num_teams
        if term.leaders_only:
            is_alive = world.entities[leader_of(world, target_team)].health > 0
            return as_int64(is_alive), 1
        return num_living_members(world, target_team), num_members(world, target_team)

    if not term.leaders_only or all_play_alone(world):
        num_alive = world.num_living - num_living_members(world, team)
        return num_alive, world.rules.PLAYER_N - num_members(world, team)

    num_alive = 0
    for other_team in range(world.game.num_teams):
        if other_team != team and world.entities[leader_of(world, other_team)].health > 0:
            num_alive += 1
    return num_alive, world.game.num_teams - 1


@device_function
def _survival_value(world: World, team: int, term: Record) -> float:
    """Return the value of a predicate that depends on how many of its targets are alive."""
    num_alive, num_targets = _count_targets(world, team, term)
    num_targets = max(num_targets, 1)
    if term.op == Op.ALL_ALIVE:
        return 1.0 if num_alive == num_targets else 0.0
    if term.op == Op.FRACTION_ALIVE:
        return num_alive / num_targets
    if term.op == Op.FRACTION_DEAD:
        return (num_targets - num_alive) / num_targets
    if term.op == Op.ONE_MINUS_FRACTION_ALIVE:
        return 1.0 - num_alive / num_targets
    return world.tick / world.rules.HORIZON if num_alive else 0.0  # Op.PROTECTS


@device_function
def _standard_deviation(world: World, team: int, column: int, num_living: int) -> float:
    """Return the standard deviation of one EntityColumn over a team's living members, rounded just as NumPy's is.

    NumPy adds whole blocks of eight squares into eight running sums, adds those up in pairs, and then adds the
    squares that are left over one by one.
    """
    total = 0
    for slot in members(world, team):
        if world.entities[slot].health > 0:
            total += world.entities[slot].columns[column]
    mean = total / num_living

    num_in_blocks = num_living // _NUMPY_SUM_BLOCK * _NUMPY_SUM_BLOCK
    a = b = c = d = e = f = g = h = 0.0  # the running sums, since a device function cannot allocate an array
    sum_of_squares = 0.0
    num_added = 0
    for slot in members(world, team):
        if world.entities[slot].health == 0:
            continue
        deviation = world.entities[slot].columns[column] - mean
        square = deviation * deviation
        if num_added < num_in_blocks:
            # The sums rotate, so each takes every eighth square, and after a block they are back in their order.
            a, b, c, d, e, f, g, h = b, c, d, e, f, g, h, a + square
            sum_of_squares = ((a + b) + (c + d)) + ((e + f) + (g + h))
        else:
            sum_of_squares += square
        num_added += 1
    return math.sqrt(sum_of_squares / num_living)


@device_function
def _extent(world: World, team: int, column: int) -> int:
    """Return the range of the rows, or of the columns, on which a team's living members stand."""
    low = MAP_SIDE
    high = 0
    for slot in members(world, team):
        if world.entities[slot].health > 0:
            coordinate = world.entities[slot].columns[column]
            low = min(low, coordinate)
            high = max(high, coordinate)
    return high - low


@device_function
def _togetherness(world: World, team: int, max_extent: float) -> float:
    """Return 1 if a team's living members are all within `max_extent` of each other.

    Otherwise return the mean of three measures of how near they are to that: one of their extent, and one of their
    spread along each axis.
    """
    num_living = num_living_members(world, team)
    if num_living == 0:
        return 0.0
    extent = max(_extent(world, team, EntityColumn.ROW.value), _extent(world, team, EntityColumn.COL.value))
    if extent <= max_extent:
        return 1.0
    map_size = world.rules.MAP_CENTER
    total = (map_size - extent) / (map_size - max_extent)
    for column in (EntityColumn.ROW.value, EntityColumn.COL.value):
        spread = 3 * _standard_deviation(world, team, column, num_living)
        total += max_extent / max(spread, max_extent)
    return total / 3


@device_function
def _nearness(world: World, team: int, term: Record) -> float:
    """Return a team's progress towards a tile, or towards holding the hill for long enough.

    Coming near earns up to `term.amount`, seizing the hill adds `term.seize_bonus`, and holding it earns the rest.
    """
    min_distance = math.inf
    for slot in members(world, team):
        agent = world.entities[slot]
        if agent.health > 0:
            min_distance = min(min_distance, max(abs(agent.row - term.row), abs(agent.col - term.col)))
    if min_distance == math.inf:  # The whole team is dead.
        return 0.0

    if term.ticks and holding_team(world) == team and term.row == term.col == MAP_MIDDLE:
        ticks_needed = world.game.level if term.by_level and world.game.level else term.ticks
        ticks_held = world.tick - world.held_since
        rest = 1.0 - term.amount - term.seize_bonus
        return term.amount + term.seize_bonus + rest * ticks_held / ticks_needed
    return term.amount * (1.0 - min_distance / (world.rules.MAP_CENTER // 2))


@device_function
def _count_items(world: World, player: Player, term: Record) -> int:
    """Return how many items of the term's type, and of at least its level, an agent owns or has equipped."""
    count = 0
    for i in range(player.num_carried):
        item = world.items[player.carried[i]]
        if item.type_id == term.kind and item.level >= term.level:
            count += item.quantity if term.op == Op.OWNED else item.equipped
    return count


@device_function
def _is_fully_armed(world: World, player: Player, term: Record) -> bool:
    """Return whether an agent wears full armor and the weapon and ammunition of a style, all of the term's level."""
    for equipment_slot in range(NUM_EQUIPMENT_SLOTS):
        item_row = player.equipment[equipment_slot]
        if not item_row or world.items[item_row].level < term.level:
            return False
    style = term.kind - 1
    weapon = world.items[player.equipment[HAND]]
    ammunition = world.items[player.equipment[QUIVER]]
    return weapon.type_id == Item.SPEAR + style and ammunition.type_id == Item.WHETSTONE + style


@device_function
def _member_count(world: World, agent: Entity, player: Player, term: Record) -> int:
    """Return what one living member adds to a predicate that is summed over its team."""
    if term.op == Op.ON_TILE:
        return 1 if agent.row == term.row and agent.col == term.col else 0
    if term.op == Op.TRAVELED:
        return max(abs(agent.row - player.spawn_row), abs(agent.col - player.spawn_col))
    if term.op == Op.LEVELS_GAINED:
        return agent.skills[term.kind - 1].level - 1
    if term.op == Op.EXPERIENCE:
        return agent.skills[term.kind - 1].exp
    if term.op == Op.GOLD:
        return agent.gold
    if term.op == Op.ARMED:
        return 1 if _is_fully_armed(world, player, term) else 0
    return _count_items(world, player, term)


@device_function
def predicate_value(world: World, team: int, term: Record, tally: int) -> float:
    """Return a predicate's value for a team, before it is clipped to between 0 and 1.

    `tally` is the term's running count of events. The comparisons follow the groups in which `Op` is numbered.
    """
    if term.op <= Op.PROFIT:
        return tally / (world.game.level if term.by_level and world.game.level else term.amount)
    if term.op == Op.TICK:
        return world.tick / term.amount
    if term.op <= Op.SEES_TARGET:
        return 1.0 if _team_sees(world, team, term) else 0.0
    if term.op == Op.FREE_SPACE:
        return 1.0 if _all_have_space(world, team, term.level) else 0.0
    if term.op <= Op.PROTECTS:
        return _survival_value(world, team, term)
    if term.op == Op.TOGETHER:
        return _togetherness(world, team, term.amount)
    if term.op == Op.NEARNESS:
        return _nearness(world, team, term)
    count = 0
    for slot in members(world, team):
        if world.entities[slot].health > 0:
            count += _member_count(world, world.entities[slot], world.players[slot], term)
    return count / term.amount
