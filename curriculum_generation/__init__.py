"""Curricula: which tasks there are, the vector that tells a policy its task, and which task each agent gets.

Start with `curriculum.py`, which loads a set of tasks with its vectors.

    Sets of tasks   builtin.py, definitions.py; checking/ finds the bad ones, and identity.py hashes them
    Task files      task_files.py and task_data.py (YAML and Python), embedded_files.py (.npz), upstream_tasks.py and
                    export.py (nmmo's pickles)
    Task vectors    structure_encoder.py; language_encoder.py, with its prompts in meanings.py; own_vectors.py
    Samplers        samplers/, with their settings in settings.py

A task's *goal* is the formula for its progress: a *predicate*, such as CountEvent, or a combination of them. A task
becomes a vector in `Curriculum.vectors`. The default encoder computes it there from the goal, whereas a language
model's vectors are made beforehand by `nmmo-lab tasks embed`, and stored with the tasks, as a task file's own
vectors are. "Upstream" is the repository NeuralMMO/baselines.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curriculum_generation.samplers.base import Sampler, TaskOutcomes

__all__ = ["Sampler", "TaskOutcomes", "tasks_from"]


def __getattr__(name: str) -> Any:
    """Import the samplers' names only when they are asked for, which lets the command line start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from curriculum_generation.samplers import base

    return getattr(base, name)


def tasks_from(**entry: Any) -> list[Any]:
    """Return the tasks of one entry of a task file, for use in a task file that is written in Python.

    Args:
        **entry: The keys that an entry has in YAML: `predicate`, or `name` and `goal`; and optionally `args`, `weight`,
            `category`, `reward_to`, `description` and `vector`. `predicate` may also be a function, and `vector` an
            array. Each list among `args` makes a task for each of its values.

    Example:
            tasks = tasks_from(predicate="CountEvent", args={"event": "EAT_FOOD", "N": [5, 10, 20]}, weight=2)
    """
    from curriculum_generation.task_data import read_entry  # Importing it here lets the command line start quickly.

    return read_entry(entry)
