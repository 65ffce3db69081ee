"""What an agent or a team is asked to do.

Start with `definition.py`, where a task is plain data that both engines can judge. `custom_tasks.py` judges the
predicates that users write in Python, `task_modules.py` finds the tasks in a user's module, and `words.py` says a task
in plain words. Sets of tasks and task files are in the package `curriculum_generation`.
"""
