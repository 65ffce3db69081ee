"""The native engine: Neural MMO as compiled code, which matches the nmmo package tick for tick.

Start with `tick.py`, which lists what happens in a tick, and `state/layout.py`, which lists what a world holds.
`systems/` has the game's systems, `episodes/` how an episode begins and ends, `tasks/` the agents' tasks, and `output/`
what a world shows. `kernels.py` compiles all that, `worlds.py` runs it on a CPU, and `cuda_worlds.py` on a GPU.
"""
