"""The death fog, which closes in from the edges of the map.

Its strength is the same on all the tiles of a ring, which are those at one distance from the outer edge. It begins at 0
on the edge of the playable map and below 0 further in, and then grows on every ring at the same speed. Where it is
above 0, it is the damage that an agent takes on each tick. A square in the middle is always safe.
"""

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import MAP_SIDE, VIEW_SIDE, VISION
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.layout import FOG_RINGS, NO_FOG
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.systems.combat import FOG_ID, wound
from nmmo_sim.native.systems.items import destroy_inventory

_NO_STYLE = 0
# A float16 is a multiple of its spacing, and less than 2048 times that.
_FLOAT16_MULTIPLES = 2048
_FLOAT16_SPACING_AT_ONE = 2.0**-10
_FLOAT16_SPACING_AT_ZERO = 2.0**-24


@device_function
def _round_to_multiple(value: float, spacing: float) -> float:
    """Round to a multiple of `spacing`, which is a power of two, with ties to even."""
    # A float64 of this size has no digits finer than `spacing`, so the addition does the rounding.
    large = 1.5 * 2.0**52 * spacing
    return (value + large) - large


@device_function
def _round_to_float16(value: float) -> float:
    spacing = _FLOAT16_SPACING_AT_ONE if abs(value) >= 1 else _FLOAT16_SPACING_AT_ZERO
    while abs(value) >= _FLOAT16_MULTIPLES * spacing:
        spacing *= 2
    return _round_to_multiple(value, spacing)


@device_function
def _set_strength(world: World, ring: int, strength: float) -> None:
    is_safe = ring >= FOG_RINGS - world.rules.DEATH_FOG_FINAL_SIZE
    world.fog[ring] = strength
    world.fog_shown[ring] = 0 if is_safe else int(_round_to_multiple(strength, 1.0))


@device_function
def reset_fog(world: World) -> None:
    for ring in range(FOG_RINGS):
        _set_strength(world, ring, float(world.game.border - ring))


@device_function
def advance_fog(world: World) -> None:
    """Strengthen the fog on every ring, once it has set in.

    As in nmmo, the sum is kept in float16, and so it drifts: adding 1/9 for 1,024 ticks makes 123.5.
    """
    if world.tick >= world.rules.DEATH_FOG_ONSET:
        for ring in range(FOG_RINGS):
            _set_strength(world, ring, _round_to_float16(world.fog[ring] + world.game.fog_speed))


@device_function
def _ring_of(agent: Entity) -> int:
    return min(agent.row, agent.col, MAP_SIDE - 1 - agent.row, MAP_SIDE - 1 - agent.col)


@device_function
def take_fog_damage(world: World, agent: Entity) -> None:
    """Hurt an agent that stands in the fog. If that kills it, its items are lost."""
    rules = world.rules
    if world.tick < rules.DEATH_FOG_ONSET or distance_to_middle(agent) <= rules.DEATH_FOG_FINAL_SIZE:
        return
    strength = as_int64(world.fog_shown[_ring_of(agent)])
    if strength > 0:
        wound(world, agent, strength, FOG_ID, _NO_STYLE)
        if agent.health == 0:
            destroy_inventory(world, world.players[agent.id - 1])


@device_function
def show_fog(world: World, agent: Entity, out: Record) -> None:
    """Write the fog on the rings around an agent into its record of a frame, if the rules let it see the fog."""
    rules = world.rules
    if not rules.PROVIDE_DEATH_FOG_OBS or rules.DEATH_FOG_ONSET == NO_FOG:
        return
    out.safe_side = 2 * rules.DEATH_FOG_FINAL_SIZE + 1
    outermost_ring = _ring_of(agent) - VISION
    for i in range(VIEW_SIDE):
        out.fog[i] = world.fog_shown[outermost_ring + i]
