"""Tasks in the native engine.

Start with `task_table.py`, which turns tasks into a table of numbers. On each tick, `progress.py` evaluates each
team's part of that table, and `predicates.py` reads the world for it.
"""
