"""Reading results and runs, and grouping those that can be compared.

Start with repeats.py, which reads a folder's result files, and groups.py, which sorts them into those that played the
same thing. study.py compares training runs over their seeds, with runs.py, seed_groups.py and comparisons.py.
behaviour.py reads replays' metadata.
"""
