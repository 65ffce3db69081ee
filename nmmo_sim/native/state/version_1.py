"""Reading worlds as version 1 of trainer states and unfinished evaluations stored them.

Each world was a fingerprint, then the raw bytes of its record, then whatever custom predicates kept. The record's dtype
is printed in version_1.txt. That file and the tables here describe files that exist, so they must never change.
"""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nmmo_sim.native.tasks.task_table import Op, compile_tasks
from nmmo_sim.worlds import Snapshot, WorldConfig

FINGERPRINT = "fingerprint_v1"  # its name in a snapshot
_FINGERPRINT_BYTES = 32

# The task table's operations under their present names, in the order in which version 1 numbered them from 1
_OP_NAMES = """
    EVENTS HITS KILLS QUANTITY GOLD_IN GOLD_OUT PROFIT CONSTANT TICK SEES_TILE SEES_TARGET FREE_SPACE ALL_ALIVE
    FRACTION_ALIVE FRACTION_DEAD ONE_MINUS_FRACTION_ALIVE PROTECTS ON_TILE TRAVELED NEARNESS LEVELS_GAINED EXPERIENCE
    GOLD OWNED EQUIPPED ARMED SUM PRODUCT THRESHOLD CLIP
"""
_OP_NUMBERS = {Op[name]: number for number, name in enumerate(_OP_NAMES.split(), start=1)}
_TERM_FIELDS = [
    ("op", "i8"),
    ("kind", "i8"),
    ("event", "i8"),
    ("level", "f8"),
    ("amount", "f8"),
    ("row", "f8"),
    ("col", "f8"),
]
_CUSTOM_DTYPE = np.dtype([("progress", "f8"), ("max_progress", "f8"), ("reward_ticks", "i4"), ("events", "i4", (20,))])


def _printed_dtype() -> str:
    return Path(__file__).with_name("version_1.txt").read_text().strip()


def _world_dtype() -> np.dtype:
    return np.dtype(ast.literal_eval(_printed_dtype()))


def fingerprint(world_config: WorldConfig, settings: dict[str, int]) -> np.ndarray:
    """Return the fingerprint that version 1 gave to worlds with these settings and tasks."""
    ordered_settings = {name: settings[name] for name in _world_dtype()["settings"].names or ()}
    digest = hashlib.sha256(f"{_printed_dtype()} {ordered_settings} {world_config.evaluation_maps}".encode())

    table = compile_tasks(world_config)
    terms = table.terms[[name for name, _ in _TERM_FIELDS]].astype(_TERM_FIELDS)
    terms["op"] = [_OP_NUMBERS.get(Op(op), 0) for op in terms["op"]]
    for array in (terms, table.starts, table.cumulative_weights[0]):
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _leaves(array: np.ndarray, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield each array of plain numbers within a structured array, with its dotted name."""
    if not array.dtype.names:
        yield name, array
        return
    for part in array.dtype.names:
        yield from _leaves(array[part], f"{name}.{part}" if name else part)


def upgrade(stored: np.ndarray) -> Snapshot:
    """Return a snapshot of the worlds that version 1 stored as bytes [worlds, size]."""
    dtype = _world_dtype()
    fingerprints, worlds, custom = np.hsplit(stored, [_FINGERPRINT_BYTES, _FINGERPRINT_BYTES + dtype.itemsize])
    records = worlds.copy().view(dtype)[:, 0]
    snapshot = dict(_leaves(records))
    snapshot[FINGERPRINT] = fingerprints
    if custom.size:
        snapshot.update(_leaves(custom.copy().view(_CUSTOM_DTYPE), "custom"))
    return snapshot
