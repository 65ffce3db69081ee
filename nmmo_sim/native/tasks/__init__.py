"""Tasks in the native engine.

Start with `task_table.py`, which turns tasks into a table of numbers. On each tick, `progress.py` evaluates each
team's part of that table, and `predicates.py` reads the world for it.

An event reaches a frame in three stages. `tally_events` adds it to the running counts of its team's task.
`update_tasks` turns those counts and the state of the world into each member's `progress` and `task_reward`. Then
`output/frames.py` copies those into the frame.
"""
