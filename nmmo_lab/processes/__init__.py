"""Spreading one run over the machine's cores, with a process for each.

Start with planning.py, which decides how many there are. leader.py starts them and hands them the run, and child.py is
the program that they run. They work together as the ranks of reinforcement_learning/hardware/local_ranks.py.
"""
