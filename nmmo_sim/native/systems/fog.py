"""The death fog, which closes in from the edges. Its strength depends only on a tile's distance from them."""

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import MAP_SIDE, VIEW_SIDE, VISION
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.layout import FOG_RINGS, NO_FOG
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.systems.combat import wound
from nmmo_sim.native.systems.items import destroy_inventory


@device_function
def _rounded(value: float, spacing: float) -> float:
    """To a multiple of a power of two, with ties to even: a float64 so large has no finer digits."""
    large = 1.5 * 2.0**52 * spacing
    return (value + large) - large


@device_function
def _as_float16(value: float) -> float:
    """nmmo adds in float16, which drifts: 1,024 times 1/9 makes 123.5."""
    spacing = 2.0**-10 if abs(value) >= 1 else 2.0**-24
    while abs(value) >= 2048 * spacing:
        spacing *= 2
    return _rounded(value, spacing)


@device_function
def _set_ring(w: World, ring: int, strength: float) -> None:
    w.fog[ring] = strength
    w.fog_shown[ring] = int(_rounded(strength, 1.0)) if ring < FOG_RINGS - w.rules.DEATH_FOG_FINAL_SIZE else 0


@device_function
def reset_fog(w: World) -> None:
    for ring in range(FOG_RINGS):
        _set_ring(w, ring, 1.0 * (w.game.border - ring))


@device_function
def advance_fog(w: World) -> None:
    if w.tick >= w.rules.DEATH_FOG_ONSET:
        for ring in range(FOG_RINGS):
            _set_ring(w, ring, _as_float16(w.fog[ring] + w.game.fog_speed))


@device_function
def _ring_of(agent: Entity) -> int:
    return min(agent.row, agent.col, MAP_SIDE - 1 - agent.row, MAP_SIDE - 1 - agent.col)


@device_function
def breathe_fog(w: World, agent: Entity) -> None:
    if w.tick < w.rules.DEATH_FOG_ONSET or distance_to_middle(agent) <= w.rules.DEATH_FOG_FINAL_SIZE:
        return
    strength = as_int64(w.fog_shown[_ring_of(agent)])
    if strength > 0:
        wound(w, agent, strength, 0, 0)
        if agent.health == 0:
            destroy_inventory(w, w.players[agent.id - 1])


@device_function
def show_fog(w: World, agent: Entity, out: Record) -> None:
    if w.rules.PROVIDE_DEATH_FOG_OBS and w.rules.DEATH_FOG_ONSET != NO_FOG:
        out.safe_side, outermost = 2 * w.rules.DEATH_FOG_FINAL_SIZE + 1, _ring_of(agent) - VISION
        for i in range(VIEW_SIDE):
            out.fog[i] = w.fog_shown[outermost + i]
