"""The learning algorithms, a folder each. Read ppo/ppo.py first.

A folder's `__init__.py` declares the algorithm: its settings and its `LearnerSpec` (see spec.py). It imports no torch,
so that `--help` stays quick. The module beside it holds the algorithm itself. learners.py lists the folders.
"""
