"""The value of one predicate for a team. The dead keep their events and last view, but count for nothing else."""

import math

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import INVENTORY_SIZE, MAP_MIDDLE, MAP_SIDE, VIEW_TILES, EntityColumn, Item
from nmmo_sim.native.episodes.winning import holding_team
from nmmo_sim.native.state.layout import EQUIPMENT_SLOTS
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import end_of, leader_of, living_members, members, team_of
from nmmo_sim.native.systems.items import HAND, QUIVER
from nmmo_sim.native.tasks.task_table import Op, Target


@device_function
def _is_target(w: World, team: int, slot: int, term: Record) -> bool:
    if slot >= w.rules.PLAYER_N:
        return False
    theirs = team_of(w, slot)
    if term.leaders and slot != leader_of(w, theirs):
        return False
    return theirs != team if term.kind == Target.OTHERS else theirs == (team + term.kind) % w.game.num_teams


@device_function
def _sees(w: World, team: int, player: Player, term: Record) -> bool:
    found = False
    if term.op == Op.SEES_TILE:
        for i in range(VIEW_TILES):
            found |= player.tiles[i] == term.kind
    else:
        for i in range(player.num_seen):
            found |= _is_target(w, team, player.seen[i], term)
    return found


@device_function
def _read_views(w: World, team: int, term: Record) -> bool:
    """Whether any sees it; or for FREE_SPACE, whether all have it."""
    for slot in members(w, team):
        if term.op == Op.FREE_SPACE:
            if INVENTORY_SIZE - w.players[slot].num_shown_items < term.level:
                return False
        elif _sees(w, team, w.players[slot], term):
            return True
    return term.op == Op.FREE_SPACE


@device_function
def _count_targets(w: World, team: int, term: Record) -> tuple[int, int]:
    """The living, and all."""
    if term.kind != Target.OTHERS:
        theirs = (team + term.kind) % w.game.num_teams
        if term.leaders:
            return as_int64(w.entities[leader_of(w, theirs)].health > 0), 1
        return living_members(w, theirs), end_of(w, theirs) - leader_of(w, theirs)
    if not term.leaders or w.game.team_size == 1:
        return w.num_living - living_members(w, team), w.rules.PLAYER_N - end_of(w, team) + leader_of(w, team)
    alive = 0
    for theirs in range(w.game.num_teams):
        alive += theirs != team and w.entities[leader_of(w, theirs)].health > 0
    return alive, w.game.num_teams - 1


@device_function
def _read_targets(w: World, team: int, term: Record) -> float:
    alive, total = _count_targets(w, team, term)
    total = max(total, 1)
    if term.op == Op.ALL_ALIVE:
        return alive == total
    if term.op == Op.SHARE_ALIVE:
        return alive / total
    if term.op == Op.SHARE_DEAD:
        return (total - alive) / total
    if term.op == Op.REST_OF_SHARE_ALIVE:
        return 1.0 - alive / total
    return w.tick / w.rules.HORIZON if alive else 0.0


@device_function
def _deviation(w: World, team: int, column: int, count: int) -> float:
    """Of the living. As NumPy does, it adds the squares in eight running sums, and then those left over in turn."""
    total = 0
    for slot in members(w, team):
        total += w.entities[slot].columns[column] * (w.entities[slot].health > 0)
    mean, whole_blocks = total / count, count // 8 * 8
    a = b = c = d = e = f = g = h = squares = 0.0
    done = 0
    for slot in members(w, team):
        if w.entities[slot].health == 0:
            continue
        offset, done = w.entities[slot].columns[column] - mean, done + 1
        if done > whole_blocks:
            squares += offset * offset
        else:  # the sums take turns, and after each block are back in their places
            a, b, c, d, e, f, g, h = b, c, d, e, f, g, h, a + offset * offset
            squares = ((a + b) + (c + d)) + ((e + f) + (g + h))
    return math.sqrt(squares / count)


@device_function
def _extent(w: World, team: int, column: int) -> int:
    low, high = MAP_SIDE, 0
    for slot in members(w, team):
        if w.entities[slot].health > 0:
            low, high = min(low, w.entities[slot].columns[column]), max(high, w.entities[slot].columns[column])
    return high - low


@device_function
def _togetherness(w: World, team: int, within: float) -> float:
    count, size = living_members(w, team), w.rules.MAP_CENTER
    if count == 0:
        return 0.0
    extent = max(_extent(w, team, EntityColumn.ROW.value), _extent(w, team, EntityColumn.COL.value))
    if extent <= within:
        return 1.0
    total = (size - extent) / (size - within)
    for column in (EntityColumn.ROW.value, EntityColumn.COL.value):
        total += within / max(3 * _deviation(w, team, column, count), within)
    return total / 3


@device_function
def _nearness(w: World, team: int, term: Record) -> float:
    """Of the nearest living member to a tile, or how long the team has held it."""
    gap = math.inf
    for slot in members(w, team):
        if w.entities[slot].health > 0:
            gap = min(gap, max(abs(w.entities[slot].row - term.row), abs(w.entities[slot].col - term.col)))
    if gap == math.inf:
        return 0.0
    if term.ticks and holding_team(w) == team and term.row == term.col == MAP_MIDDLE:
        ticks = w.game.level if term.by_level else term.ticks
        return term.amount + term.seize_bonus + (1.0 - term.amount - term.seize_bonus) * (w.tick - w.held_since) / ticks
    return term.amount * (1.0 - gap / (w.rules.MAP_CENTER // 2))


@device_function
def _count_items(w: World, player: Player, term: Record) -> int:
    count = 0
    for i in range(player.num_carried):
        item = w.items[player.carried[i]]
        if item.type_id == term.kind and item.level >= term.level:
            count += item.quantity if term.op == Op.OWNED else item.equipped
    return count


@device_function
def _is_armed(w: World, player: Player, term: Record) -> bool:
    for slot in range(EQUIPMENT_SLOTS):
        if not player.equipment[slot] or w.items[player.equipment[slot]].level < term.level:
            return False
    style = term.kind - 1
    weapon, ammunition = w.items[player.equipment[HAND]], w.items[player.equipment[QUIVER]]
    return weapon.type_id == Item.SPEAR + style and ammunition.type_id == Item.WHETSTONE + style


@device_function
def _count_for(w: World, agent: Entity, player: Player, term: Record) -> int:
    if term.op == Op.ON_TILE:
        return agent.row == term.row and agent.col == term.col
    if term.op == Op.TRAVELED:
        return max(abs(agent.row - player.spawn_row), abs(agent.col - player.spawn_col))
    if term.op == Op.LEVELS_GAINED:
        return agent.skills[term.kind - 1].level - 1
    if term.op == Op.EXPERIENCE:
        return agent.skills[term.kind - 1].exp
    if term.op == Op.GOLD:
        return agent.gold
    return _is_armed(w, player, term) if term.op == Op.ARMED else _count_items(w, player, term)


@device_function
def read_predicate(w: World, team: int, term: Record, tally: int) -> float:
    """Before it is clipped."""
    if term.op <= Op.PROFIT:
        return tally / (w.game.level if term.by_level else term.amount)
    if term.op == Op.TICK:
        return w.tick / term.amount
    if term.op <= Op.FREE_SPACE:
        return _read_views(w, team, term)
    if term.op <= Op.PROTECTS:
        return _read_targets(w, team, term)
    if term.op == Op.TOGETHER:
        return _togetherness(w, team, term.amount)
    if term.op == Op.NEARNESS:
        return _nearness(w, team, term)
    count = 0
    for slot in members(w, team):
        if w.entities[slot].health > 0:
            count += _count_for(w, w.entities[slot], w.players[slot], term)
    return count / term.amount
