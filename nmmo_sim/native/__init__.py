"""The game in Numba. `tick.py` lists the rules in order; each game system has a module."""
