"""What each living agent sees."""

import numpy as np

from nmmo_common.compute.device_functions import (
    as_int64,
    device_function,
    lane_index,
    lane_range,
    sync_lanes,
    trailing_zeros,
)
from nmmo_sim.game import ENTITIES_IN_VIEW, MAP_SIDE, TEAMMATES_HEARD, VIEW_SIDE, VISION
from nmmo_sim.native.state.entities import tile_of
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import members

_ONE = np.uint64(1)


@device_function
def _number_entities(w: World) -> None:
    """In table order."""
    count = 0
    for table_row in range(w.entity_rows.table_size):
        w.ordered_slots[count] = w.slot_in_row[table_row]
        count += w.slot_in_row[table_row] != NONE
    w.num_indexed = count


@device_function
def _index_entities(w: World, count: int) -> None:
    """Make a bit set of the entities up to each row and column.

    Those in a window are then found by two differences and an intersection, without a scan.
    """
    for word in lane_range((count + 63) // 64):
        above, left = w.at_or_above[word], w.at_or_left_of[word]
        for line in range(MAP_SIDE):
            above[line] = left[line] = 0
        for bit in range(min(64, count - 64 * word)):
            entity = w.entities[w.ordered_slots[64 * word + bit]]
            entity.shown_as = NONE
            above[entity.row] |= _ONE << np.uint64(bit)
            left[entity.col] |= _ONE << np.uint64(bit)
        rows_so_far = cols_so_far = np.uint64(0)
        for line in range(MAP_SIDE):
            rows_so_far = above[line] = rows_so_far | above[line]
            cols_so_far = left[line] = cols_so_far | left[line]


@device_function
def _see_entities(w: World, agent: Entity, player: Player, count: int) -> None:
    """In a crowd, where nmmo raises an error, the first hundred in table order, the agent among them."""
    seen, others = 0, 0
    for word in range((count + 63) // 64):
        rows = w.at_or_above[word, agent.row + VISION] ^ w.at_or_above[word, agent.row - VISION - 1]
        cols = w.at_or_left_of[word, agent.col + VISION] ^ w.at_or_left_of[word, agent.col - VISION - 1]
        near = rows & cols
        while near:
            slot = w.ordered_slots[64 * word + as_int64(trailing_zeros(near))]
            near &= near - _ONE
            if slot != agent.id - 1:
                if others == ENTITIES_IN_VIEW - 1:
                    continue
                others += 1
            player.seen[seen] = slot
            w.entities[slot].shown_as = 0
            seen += 1
    player.num_seen = seen


@device_function
def _see_tiles(w: World, agent: Entity, player: Player) -> None:
    corner = tile_of(agent) - VISION * MAP_SIDE - VISION
    for row in range(VIEW_SIDE):
        # An unsigned index spares each tile the check for counting from the end.
        first = np.uint64(corner + row * MAP_SIDE)
        for col in range(VIEW_SIDE):
            player.tiles[row * VIEW_SIDE + col] = w.tiles[first + np.uint64(col)]


@device_function
def _see_inventory(player: Player) -> None:
    for i in range(player.num_carried):
        place = i
        while place > 0 and player.shown_items[place - 1] > player.carried[i]:
            player.shown_items[place] = player.shown_items[place - 1]
            place -= 1
        player.shown_items[place] = player.carried[i]
    player.num_shown_items = player.num_carried


@device_function
def _hear_teammates(w: World) -> None:
    count = 0
    for team in range(w.game.num_teams):
        first = count
        for place in members(w, team):
            w.heard[count] = w.game.heard_order[place]
            count += w.entities[w.heard[count]].health > 0
        for slot in w.heard[first:count]:
            w.players[slot].heard_first, w.players[slot].heard_count = first, min(count - first, TEAMMATES_HEARD)


@device_function
def _size_frame(w: World, count: int) -> None:
    sizes = w.frame_sizes
    sizes.worlds, sizes.agents, sizes.events, sizes.items = 1, w.num_present, w.num_events, w.num_listed
    sizes.entities, sizes.seen, sizes.actions = 0, 0, w.num_living * w.running
    if w.rules.COMMUNICATION_SYSTEM_ENABLED:
        _hear_teammates(w)
        sizes.seen = w.num_living
    for i in range(w.num_living):
        sizes.seen += w.players[w.living[i]].num_seen
        sizes.items += w.players[w.living[i]].num_shown_items
    for i in range(count):
        entity = w.entities[w.ordered_slots[i]]
        if entity.shown_as != NONE:
            entity.shown_as = sizes.entities
            w.ordered_slots[sizes.entities] = w.ordered_slots[i]
            sizes.entities += 1


@device_function
def look_around(w: World) -> None:
    """Refresh every view, and count what the frame will hold."""
    if lane_index() == 0:
        _number_entities(w)
    sync_lanes()
    count = as_int64(w.num_indexed)
    _index_entities(w, count)
    sync_lanes()
    for i in lane_range(w.num_living):
        agent, player = w.entities[w.living[i]], w.players[w.living[i]]
        _see_entities(w, agent, player, count)
        _see_tiles(w, agent, player)
        _see_inventory(player)
    sync_lanes()
    if lane_index() == 0:
        _size_frame(w, count)
