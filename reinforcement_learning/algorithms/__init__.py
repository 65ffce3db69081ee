"""The learning algorithms, a folder each. Read ppo/ppo.py first.

A folder's `__init__.py` declares the algorithm as a `LearnerSpec` (see spec.py), and its settings.py has the
algorithm's own settings. Neither imports torch, so that `--help` stays quick. The other modules hold the algorithm
itself. learners.py lists the folders.
"""
