"""Keeping Python's garbage collector from slowing the start and the end of a job."""

import atexit
import gc

_MIDDLE_COLLECTIONS_PER_FULL = 1000  # Python's own is 10.


def make_full_collections_rare() -> None:
    """Spare this process most searches of all its objects for garbage, including the one at its exit.

    torch and Numba make so many objects that these take over a second in all. Young objects are collected as usual.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _MIDDLE_COLLECTIONS_PER_FULL)
    atexit.register(gc.freeze)
