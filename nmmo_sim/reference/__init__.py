"""The real nmmo package as a second engine, and as the oracle for the native one.

Start with `worlds.py`, which steps nmmo's environments, and `frames.py`, which reads each tick of one into a frame.
`env.py` builds that environment from our settings, with `games.py`, `task_specs.py` and `corrections.py`. `packets.py`
and `bots.py` give nmmo's replays and scripted bots. Only `package.py` imports nmmo.
"""
