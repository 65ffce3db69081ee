"""What each living agent sees and hears. See `update_views`, at the end.

Comparing every agent with every entity would be slow. So the entities are numbered in table order, and each row of the
map gets a bit set of those on or above it, and each column one of those on or left of it. The entities in an agent's
window are then two differences of sets and an intersection, and they come out in table order, as nmmo lists them.
"""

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
from nmmo_sim.native.state.layout import BITS_PER_WORD, NONE
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import members

_ONE = np.uint64(1)  # Numba would turn a mix of signed and unsigned 64-bit numbers into floats.
_SEEN = 0  # marks an entity's `shown_as` until it is given its index in the frame


@device_function
def _list_entities(world: World) -> None:
    """Put the slots of all the entities in `ordered_slots`, in table order."""
    count = 0
    for table_row in range(world.entity_rows.table_size):
        slot = world.slot_in_row[table_row]
        world.ordered_slots[count] = slot  # An empty row is overwritten by the next, which saves a branch.
        if slot != NONE:
            count += 1
    world.num_indexed = count


@device_function
def _index_entities(world: World, num_entities: int) -> None:
    """Build the bit sets for each row and column, and mark every entity as unseen. Each lane takes some words."""
    num_words = (num_entities + BITS_PER_WORD - 1) // BITS_PER_WORD
    for word in lane_range(num_words):
        by_row = world.at_or_above[word]
        by_col = world.at_or_left_of[word]
        for line in range(MAP_SIDE):
            by_row[line] = 0
            by_col[line] = 0

        first = BITS_PER_WORD * word
        for bit in range(min(BITS_PER_WORD, num_entities - first)):
            entity = world.entities[world.ordered_slots[first + bit]]
            entity.shown_as = NONE
            by_row[entity.row] |= _ONE << np.uint64(bit)
            by_col[entity.col] |= _ONE << np.uint64(bit)

        # So far each set has only the entities on its own line. A running union adds those before it.
        rows_so_far = np.uint64(0)
        cols_so_far = np.uint64(0)
        for line in range(MAP_SIDE):
            rows_so_far |= by_row[line]
            cols_so_far |= by_col[line]
            by_row[line] = rows_so_far
            by_col[line] = cols_so_far


@device_function
def _see_entities(world: World, agent: Entity, player: Player, num_entities: int) -> None:
    """List the entities in an agent's window, and mark them as seen.

    With more than a hundred, where nmmo raises an error, it sees itself and the first 99 others in table order.
    """
    num_seen = 0
    num_others = 0
    num_words = (num_entities + BITS_PER_WORD - 1) // BITS_PER_WORD
    for word in range(num_words):
        in_rows = world.at_or_above[word, agent.row + VISION] ^ world.at_or_above[word, agent.row - VISION - 1]
        in_cols = world.at_or_left_of[word, agent.col + VISION] ^ world.at_or_left_of[word, agent.col - VISION - 1]
        in_window = in_rows & in_cols
        while in_window:
            slot = world.ordered_slots[BITS_PER_WORD * word + as_int64(trailing_zeros(in_window))]
            in_window &= in_window - _ONE  # This clears the lowest bit.
            if slot != agent.id - 1:
                if num_others == ENTITIES_IN_VIEW - 1:
                    continue
                num_others += 1
            player.seen[num_seen] = slot
            num_seen += 1
            world.entities[slot].shown_as = _SEEN
    player.num_seen = num_seen


@device_function
def _see_tiles(world: World, agent: Entity, player: Player) -> None:
    top_left = tile_of(agent) - VISION * MAP_SIDE - VISION
    for row in range(VIEW_SIDE):
        # An unsigned index spares each tile Numba's check for a negative one, which would count from the end.
        row_start = np.uint64(top_left + row * MAP_SIDE)
        for col in range(VIEW_SIDE):
            player.tiles[row * VIEW_SIDE + col] = world.tiles[row_start + np.uint64(col)]


@device_function
def _see_inventory(player: Player) -> None:
    """List an agent's items in table order, by an insertion sort."""
    for i in range(player.num_carried):
        item_row = player.carried[i]
        position = i
        while position > 0 and player.shown_items[position - 1] > item_row:
            player.shown_items[position] = player.shown_items[position - 1]
            position -= 1
        player.shown_items[position] = item_row
    player.num_shown_items = player.num_carried


@device_function
def _hear_teammates(world: World) -> None:
    """List the living agents team by team in `world.heard`, and give each the span of its own team."""
    count = 0
    for team in range(world.game.num_teams):
        first = count
        for position in members(world, team):
            slot = world.game.heard_order[position]
            world.heard[count] = slot  # A dead agent is overwritten by the next.
            if world.entities[slot].health > 0:
                count += 1
        for slot in world.heard[first:count]:
            world.players[slot].heard_first = first
            world.players[slot].heard_count = min(count - first, TEAMMATES_HEARD)


@device_function
def _plan_frame(world: World, num_entities: int) -> None:
    """Count the rows that the world adds to each array of the frame, and number the entities that someone sees."""
    sizes = world.frame_sizes
    sizes.worlds = 1
    sizes.agents = world.num_present
    sizes.events = world.num_events
    sizes.actions = world.num_living if world.running else 0

    sizes.items = world.num_listed
    sizes.seen = 0
    if world.rules.COMMUNICATION_SYSTEM_ENABLED:
        _hear_teammates(world)
        sizes.seen = world.num_living
    for i in range(world.num_living):
        player = world.players[world.living[i]]
        sizes.seen += player.num_seen
        sizes.items += player.num_shown_items

    sizes.entities = 0
    for i in range(num_entities):
        slot = world.ordered_slots[i]
        entity = world.entities[slot]
        if entity.shown_as != NONE:
            entity.shown_as = sizes.entities
            world.ordered_slots[sizes.entities] = slot
            sizes.entities += 1


@device_function
def update_views(world: World) -> None:
    """Refresh every living agent's view, and count what the frame will hold. Every lane must call this."""
    if lane_index() == 0:
        _list_entities(world)
    sync_lanes()
    num_entities = as_int64(world.num_indexed)
    _index_entities(world, num_entities)
    sync_lanes()
    for i in lane_range(world.num_living):
        agent = world.entities[world.living[i]]
        player = world.players[world.living[i]]
        _see_entities(world, agent, player, num_entities)
        _see_tiles(world, agent, player)
        _see_inventory(player)
    sync_lanes()
    if lane_index() == 0:
        _plan_frame(world, num_entities)
