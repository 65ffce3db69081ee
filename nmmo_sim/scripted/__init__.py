"""Scripted players, which choose actions from a frame without a network.

Start with `drivers.py`, which has the simple ones and lists those that drive the engines in checks and benchmarks.
`tactician.py` plays every game to win, and `steering.py` has what they all share. `players.py` makes
yardsticks of them.
"""
