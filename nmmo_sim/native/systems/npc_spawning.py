"""How NPCs come and go: scattered over the map, as soldiers, or in waves. Start with `spawn_npcs`.

An NPC's **depth** is how many tiles from the edge it spawned. **Danger** runs from 0 to 1, and decides how hostile and
how strong a new NPC is.
"""

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, MAX_AGENTS, MAX_NPCS, PASSABLE, Item, NpcType
from nmmo_sim.games.definition import Npcs
from nmmo_sim.native.episodes.spawning import NUM_QUADRANTS, quadrant_tile, ring_tile, shuffle_edge
from nmmo_sim.native.episodes.terrain import MIDDLE_TILE, random_tile
from nmmo_sim.native.state.distributions import beta
from nmmo_sim.native.state.entities import create_entity, level_at, remove_entity, tile_of
from nmmo_sim.native.state.layout import GHOST, INT16_MAX, NONE, NUM_STYLES
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import integer, uniform
from nmmo_sim.native.state.table_rows import take_row
from nmmo_sim.native.systems.combat import ARMOR_DROP, TOOL_DROP

_NO_NPC = 0  # in place of an NpcType
_LAST_NPC_ID = -INT16_MAX  # Ids count down, and no NPC spawns once they have run out.
_GEAR_PIECES = 5  # An NPC shows the item level of this many pieces of equipment.
_DIAGONAL_STEP = MAP_SIDE + 1  # from a tile to the one below it on the right

_WAVE_SIZE = 10
_WAVE_RADIUS = 5
_WAVE_DANGER_STEP = 0.1
_WAVE_SPREAD_DANGER = 0.4  # From this danger on, a wave comes to a quadrant instead of the middle.
# The next wave comes after this many ticks, or as soon as this few NPCs are left.
_WAVE_INTERVAL = 20
_FEW_NPCS = 3


@device_function
def _add_npc(world: World, tile: int, npc_type: int) -> Entity:
    """Return a new NPC with a random style of combat, and without levels, equipment or drops."""
    table_row = take_row(world.entity_rows)
    slot = MAX_AGENTS + table_row
    npc = create_entity(world, slot, table_row, world.next_npc_id, tile)
    world.next_npc_id -= 1
    world.npcs[world.num_npcs] = slot
    world.num_npcs += 1

    npc.npc_type = npc_type
    npc.style = integer(world.rng, 0, NUM_STYLES)
    npc.offense = npc.defense = npc.gear_level = 0
    npc.drops[ARMOR_DROP] = npc.drops[TOOL_DROP] = 0
    npc.depth = 0
    npc.is_soldier = False
    npc.rally = 0
    return npc


@device_function
def _npc_type_for(world: World, danger: float) -> int:
    """Return the NpcType that spawns at a danger, or `_NO_NPC` if none does."""
    if danger >= world.rules.NPC_SPAWN_AGGRESSIVE:
        return NpcType.AGGRESSIVE.value
    if danger >= world.rules.NPC_SPAWN_NEUTRAL:
        return NpcType.NEUTRAL.value
    if danger >= world.rules.NPC_SPAWN_PASSIVE:
        return NpcType.PASSIVE.value
    return _NO_NPC


@device_function
def _danger_at(world: World, depth: int) -> float:
    """Return the danger at a depth, which is 0 on the edge and 1 in the middle."""
    return 2 * depth / world.rules.MAP_CENTER


@device_function
def _random_tile_at_depth(world: World, depth: int) -> int:
    """Draw a tile on the square ring that lies `depth` tiles in from the edge."""
    size = world.rules.MAP_CENTER
    border = world.game.border
    # nmmo stores the danger and works the depth out again. The same floats are used here, so that they round alike.
    inset = _danger_at(world, depth) * size / 2
    half_side = int(size // 2 - inset)
    along = size // 2 + border + integer(world.rng, -half_side, half_side)

    side = int(4 * uniform(world.rng))  # top, bottom, left or right
    is_far_side = side % 2 == 1
    across = int(border + size - inset - 1) if is_far_side else int(border + inset)
    if side < 2:
        return across * MAP_SIDE + along
    return along * MAP_SIDE + across


@device_function
def _outfit(world: World, npc: Entity) -> None:
    """Give a scattered NPC the level, gold and strength that go with its depth, and draw what it will drop."""
    rules = world.rules
    level = 0
    if rules.PROGRESSION_SYSTEM_ENABLED:
        level_range = rules.NPC_LEVEL_MAX - rules.NPC_LEVEL_MIN
        level = int(_danger_at(world, npc.depth) * level_range + rules.NPC_LEVEL_MIN)
        skill = npc.skills[npc.style]
        skill.level = min(level, rules.PROGRESSION_LEVEL_MAX)
        # nmmo converts the wrong way here: the experience is the level that `level` points of experience would earn.
        skill.exp = level_at(world, level)
    npc.gold = level if rules.EXCHANGE_SYSTEM_ENABLED else 0
    if rules.EQUIPMENT_SYSTEM_ENABLED:
        strength = level - uniform(world.rng)
        npc.gear_level = max(int(_GEAR_PIECES * strength), 0)
        npc.offense = int(rules.NPC_BASE_DAMAGE + strength * (rules.NPC_LEVEL_DAMAGE * rules.NPC_LEVEL_MULTIPLIER))
        npc.defense = int(rules.NPC_BASE_DEFENSE + strength * (rules.NPC_LEVEL_DEFENSE * rules.NPC_LEVEL_MULTIPLIER))
        npc.drops[ARMOR_DROP] = integer(world.rng, Item.HAT.value, Item.BOTTOM + 1)
    if rules.PROFESSION_SYSTEM_ENABLED:
        npc.drops[TOOL_DROP] = integer(world.rng, Item.ROD.value, Item.CHISEL + 1)


@device_function
def _scatter(world: World) -> None:
    """Make a limited number of attempts to bring the NPCs up to their full number.

    Dead NPCs are replaced first, each at its own depth. An attempt that lands on an impassable tile is lost.
    """
    first = world.game.border  # row or column
    last = world.game.border + world.rules.MAP_CENTER - 1
    for _ in range(world.rules.NPC_SPAWN_ATTEMPTS):
        if world.num_npcs >= world.rules.NPC_N or world.next_npc_id < _LAST_NPC_ID:
            break
        if world.num_vacancies:
            tile = _random_tile_at_depth(world, world.vacancies[world.first_vacancy])
            world.first_vacancy = (world.first_vacancy + 1) % MAX_NPCS
            world.num_vacancies -= 1
        else:
            tile = random_tile(world.rng, first, last + 1)
        row, col = divmod(tile, MAP_SIDE)
        depth = min(row - first, last - row, col - first, last - col)
        npc_type = _npc_type_for(world, _danger_at(world, depth))
        if PASSABLE[world.tiles[tile]] and npc_type != _NO_NPC:
            npc = _add_npc(world, tile, npc_type)
            npc.depth = depth
            _outfit(world, npc)


@device_function
def _random_tile_in_square(world: World, top_left: int, side: int) -> int:
    """Draw a passable tile in a square, for a new NPC.

    Return NONE if the NPCs' ids have run out, or if the square has no such tile, where nmmo would look for ever.
    """
    has_room = False
    for row in range(side):
        for col in range(side):
            has_room |= PASSABLE[world.tiles[top_left + row * MAP_SIDE + col]]
    if not has_room or world.next_npc_id < _LAST_NPC_ID:
        return NONE
    while True:
        tile = top_left + random_tile(world.rng, 0, side)
        if PASSABLE[world.tiles[tile]]:
            return tile


@device_function
def _add_soldier(world: World, tile: int, rally: int) -> None:
    """Add an aggressive NPC that marches to the tile `rally`, unless `tile` is NONE."""
    if tile != NONE:
        npc = _add_npc(world, tile, NpcType.AGGRESSIVE.value)
        npc.is_soldier = True
        npc.rally = rally


@device_function
def _muster_soldiers(world: World) -> None:
    """Spawn the soldiers that close in on the teams from both sides. The game's level is their number for each team."""
    # Some begin in a square beside the middle, and march out to where a team spawns.
    side = world.rules.MAP_CENTER // 8
    for ring_index in range(world.game.num_teams):
        rally = ring_tile(world, ring_index)
        rally_row, rally_col = divmod(rally, MAP_SIDE)
        row_offset = -side if rally_row < MAP_MIDDLE else 1
        col_offset = -side if rally_col < MAP_MIDDLE else 1
        top_left = MIDDLE_TILE + row_offset * MAP_SIDE + col_offset
        for _ in range(world.game.level):
            _add_soldier(world, _random_tile_in_square(world, top_left, side), rally)

    # The others begin on the edge, of which they fill at most half, and march in to the middle.
    num_edge_tiles = shuffle_edge(world)
    for i in range(min(world.game.level * world.game.num_teams, num_edge_tiles // 2)):
        _add_soldier(world, as_int64(world.deck[num_edge_tiles - 1 - i]), MIDDLE_TILE)


@device_function
def _reinforce_soldiers(world: World) -> None:
    """Spawn soldiers around the middle whenever very few are left."""
    radius = world.rules.MAP_CENTER // 6
    top_left = MIDDLE_TILE - radius * _DIAGONAL_STEP
    min_soldiers = min(world.num_living, world.game.level) // 2
    for _ in range(min_soldiers - world.num_npcs):
        _add_soldier(world, _random_tile_in_square(world, top_left, 2 * radius + 1), MIDDLE_TILE)


@device_function
def _send_wave(world: World) -> None:
    """Spawn a group of NPCs if one is due. Each wave is more dangerous than the last."""
    num_hunters = world.num_living - world.game.fewest_living  # This leaves out the recons.
    is_due = world.num_npcs <= _FEW_NPCS or world.tick - world.last_wave > _WAVE_INTERVAL
    if not is_due or world.num_npcs > num_hunters:
        return

    centre = MIDDLE_TILE
    if world.wave_danger >= _WAVE_SPREAD_DANGER:
        centre = quadrant_tile(world, integer(world.rng, 0, NUM_QUADRANTS))
    top_left = centre - _WAVE_RADIUS * _DIAGONAL_STEP
    mean_danger = min(world.wave_danger, 1.0)
    for _ in range(_WAVE_SIZE):
        tile = _random_tile_in_square(world, top_left, 2 * _WAVE_RADIUS + 1)
        if tile == NONE:
            continue
        danger = 0.0
        if mean_danger:
            danger = beta(world.rng, 10 * mean_danger + 0.01, 10.01 - 10 * mean_danger)
        _add_npc(world, tile, _npc_type_for(world, danger))
    world.wave_danger += _WAVE_DANGER_STEP
    world.last_wave = world.tick


@device_function
def spawn_npcs(world: World) -> None:
    """Add the NPCs that the game calls for. This runs when an episode begins, and at the end of each tick."""
    if not world.rules.NPC_SYSTEM_ENABLED:
        return
    is_beginning = world.tick == 0
    if world.game.npcs == Npcs.SCATTERED:
        if is_beginning or world.rules.NPC_DEFAULT_REFILL_DEAD_NPCS:
            _scatter(world)
    elif world.game.npcs == Npcs.WAVES:
        if not is_beginning:
            _send_wave(world)
    elif is_beginning:
        _muster_soldiers(world)
    else:
        _reinforce_soldiers(world)


@device_function
def _forget_dead_npc(world: World, dead_slot: int) -> None:
    """Remove other NPCs' references to a dead one, before its slot is used again.

    As in nmmo, an NPC that it attacked may still chase it for a tick, so that one remembers where it died.
    """
    dead = world.entities[dead_slot]
    for slot in world.npcs[: world.num_npcs]:
        npc = world.entities[slot]
        if npc.quarry == dead_slot:
            npc.quarry = NONE
        if npc.attacker_id == dead.id:
            npc.attacking_npc = GHOST
            npc.ghost_tile = tile_of(dead)


@device_function
def remove_dead_npcs(world: World) -> None:
    """Take the NPCs that have no health left out of the game, and queue their depths for replacements."""
    num_kept = 0
    for i in range(world.num_npcs):
        slot = world.npcs[i]
        npc = world.entities[slot]
        if npc.health > 0:
            world.npcs[num_kept] = slot
            num_kept += 1
            continue
        if world.rules.NPC_ALLOW_ATTACK_OTHER_NPCS:
            _forget_dead_npc(world, slot)
        for column in range(len(npc.columns)):  # Replays show it on the tick of its death.
            world.fallen[world.num_fallen, column] = npc.columns[column]
        world.num_fallen += 1
        remove_entity(world, npc)
        if npc.depth:
            world.vacancies[(world.first_vacancy + world.num_vacancies) % MAX_NPCS] = npc.depth
            world.num_vacancies += 1
    world.num_npcs = num_kept
