"""The game's systems, which `nmmo_sim.native.tick` applies in order on each tick."""
