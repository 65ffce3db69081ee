"""The jobs that the command line and the Python API share. Each takes a typed request, and wires other packages up.

Start with training.py, and then evaluation.py. background_evaluation.py and score_conditions.py serve a run's choice
of its best policy. replays.py, recording.py, task_tools.py and verification.py each do the work of a few commands.
"""
