"""The vectors that a task file gives its tasks itself, in place of an encoder's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.tasks.definition import Task

OWN_VECTORS = "own-vectors"  # It stands where an encoder's name would.

_MIN_WIDTH, _MAX_WIDTH = map(int, RULES["TASK_EMBED_DIM"].allowed)
_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)


def read_vectors(value: Any, num_tasks: int) -> np.ndarray:
    """Return an entry's `vector` as float16 [tasks, width]. For several tasks it must be a list of vectors."""
    try:
        # YAML delivers numbers such as 1e-3 as text, which this reads too.
        vectors = np.array(value.tolist() if hasattr(value, "tolist") else value, np.float64)
    except (TypeError, ValueError, OverflowError):
        vectors = np.zeros(())
    if vectors.ndim not in (1, 2) or not vectors.size:
        raise UserError("`vector` should be a list of numbers with commas between them, such as [0, 1, 0.5].")

    vectors = np.atleast_2d(vectors)
    if len(vectors) != num_tasks:
        raise UserError(
            f"The entry makes {num_tasks:,} tasks, and has a `vector` for {len(vectors):,}. "
            "Give a list with a vector for each, in the order of `tasks list`."
        )
    if vectors.shape[1] > _MAX_WIDTH:
        raise UserError(f"`vector` has {vectors.shape[1]:,} numbers. The limit is {_MAX_WIDTH:,}.")
    if not (abs(vectors) <= _LARGEST_FLOAT16).all():  # NaN fails this too.
        raise UserError(f"`vector` should hold only numbers from -{_LARGEST_FLOAT16:,.0f} to {_LARGEST_FLOAT16:,.0f}.")
    return vectors.astype(np.float16)


def stack_own_vectors(source: str, tasks: Sequence[Task]) -> dict[str, np.ndarray]:
    """Return the tasks' own vectors under the name `OWN_VECTORS`, or an empty dict if they have none.

    Zeros are added to vectors that are narrower than a policy's can be.
    """
    vectors = {task.name: task.vector for task in tasks if task.vector is not None}
    if not vectors:
        return {}
    first_name, first_vector = next(iter(vectors.items()))
    for task in tasks:
        if task.name not in vectors:
            raise UserError(
                f"{source}: {first_name} has a `vector`, and {task.name} has none. A policy reads all its tasks' "
                "vectors alike, so give one to every task or to none. The tasks of an included set have none."
            )
        width = len(vectors[task.name])
        if width != len(first_vector):
            raise UserError(
                f"{source}: the `vector` of {first_name} has {len(first_vector):,} numbers, and that of {task.name} "
                f"has {width:,}. Make them equally long."
            )
    num_zeros = max(0, _MIN_WIDTH - len(first_vector))
    return {OWN_VECTORS: np.pad(np.stack(list(vectors.values())), ((0, 0), (0, num_zeros)))}
