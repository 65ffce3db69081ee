"""The jobs behind the commands and the Python API, which wire the other packages together.

Start with training.py, which has trainer_setup.py build its trainer, and then evaluation.py. imitation.py opens a run's
teacher or recordings. background_evaluation.py and score_conditions.py serve a run's choice of its best policy.
replays.py, recording.py, task_tools.py, task_check.py and verification.py do the work of other commands.
training_facts.py and continuing.py work out what a call to train adds to its run's history, and run_record.py writes
that down. population_setup.py builds the trainer of several populations.
"""

from nmmo_lab.own_packages import ALL_PACKAGES, use_own_packages

use_own_packages(ALL_PACKAGES)
