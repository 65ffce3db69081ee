"""The game's systems, which `nmmo_sim.native.tick` applies in order on each tick.

`action_targets.py` reads the agents' actions. `agents.py`, `resources.py`, `fog.py`, `items.py`, `trade.py` and
`combat.py` carry them out and keep agents alive or kill them. `npcs.py`, `pathfinding.py` and `npc_spawning.py` run the
non-player characters. Where a comment says "as in nmmo", a surprising behaviour is kept on purpose.
"""
