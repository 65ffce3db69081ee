"""Comparing frames field by field, so that a difference can be named. This needs neither nmmo nor torch."""

import numpy as np

from nmmo_sim.frame import Frame


def frame_fields(frame: Frame) -> dict[str, np.ndarray]:
    """Return a frame's arrays under names such as "frame agents.tick", with records split into their fields."""
    fields: dict[str, np.ndarray] = {}
    for name, array in vars(frame).items():
        if array.dtype.names:
            fields |= {f"frame {name}.{field}": array[field] for field in array.dtype.names}
        else:
            fields[f"frame {name}"] = array
    return fields


def first_unequal_index(ours: np.ndarray, theirs: np.ndarray) -> tuple[int, ...]:
    """Return the first index at which two unequal arrays of one shape differ."""
    return tuple(np.argwhere(ours != theirs)[0].tolist())
