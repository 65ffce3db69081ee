"""The death fog, which closes in from the edges by a tile a tick."""

from nmmo_common.rules import rule
from nmmo_sim.game import MAP_SIDE
from nmmo_sim.native.combat import wound
from nmmo_sim.native.entities import distance_to_middle
from nmmo_sim.native.items import destroy_inventory
from nmmo_sim.native.records import Entity, World

_SAFE_RADIUS = 8
_STRONGEST = 2048  # nmmo counts in float16, where 2048 + 1 is 2048


@rule
def breathe_fog(w: World, agent: Entity) -> None:
    if w.tick < w.settings.fog_onset or distance_to_middle(agent) <= _SAFE_RADIUS:
        return
    from_edge = min(agent.row, agent.col, MAP_SIDE - 1 - agent.row, MAP_SIDE - 1 - agent.col)
    advance = w.tick - max(w.settings.fog_onset, 1) + 1
    strength = min(w.settings.border - from_edge + advance, _STRONGEST)
    if strength > 0:
        wound(w, agent, strength, 0, 0)
        if agent.health == 0:
            destroy_inventory(w, w.players[agent.id - 1])
