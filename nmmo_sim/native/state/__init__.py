"""What a world holds, the smallest operations on it, and how it is stored.

Start with `layout.py`, which lists every field. `entities.py`, `teams.py`, `events.py` and `table_rows.py` are what the
game's systems build on. `rng.py` and `distributions.py` draw the same numbers as NumPy. `snapshots.py` stores worlds,
and `version_1.py` reads the oldest stored ones.
"""
