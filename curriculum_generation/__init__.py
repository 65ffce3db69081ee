"""Task sets, task files, task encoders and samplers."""

from typing import Any

__all__ = ["tasks_from"]


def tasks_from(**entry: Any) -> list[Any]:
    """The tasks of one entry of a task file, given as keywords. A list among its `args` makes several."""
    from curriculum_generation.task_data import read_entry  # here, so that the command line starts quickly

    return read_entry(entry)
