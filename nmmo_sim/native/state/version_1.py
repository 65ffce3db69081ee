"""Worlds as version 1 of trainer states and unfinished evaluations stored them. Nothing here may change.

Each world was a fingerprint, then the raw bytes of a record, then what custom predicates kept.
"""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nmmo_sim.native.tasks.task_table import Op, compile_tasks
from nmmo_sim.worlds import Snapshot, WorldConfig

FINGERPRINT = "fingerprint_v1"
_FINGERPRINT_BYTES = 32
_OPS = """EVENTS HITS KILLS QUANTITY GOLD_IN GOLD_OUT PROFIT CONSTANT TICK SEES_TILE SEES_TARGET FREE_SPACE ALL_ALIVE
SHARE_ALIVE SHARE_DEAD REST_OF_SHARE_ALIVE PROTECTS ON_TILE TRAVELED NEARNESS LEVELS_GAINED EXPERIENCE GOLD OWNED
EQUIPPED ARMED SUM PRODUCT THRESHOLD CLIP"""  # numbered from 1
_TERM = [("op", "i8"), ("kind", "i8"), ("event", "i8"), ("level", "f8"), ("amount", "f8"), ("row", "f8"), ("col", "f8")]
_CUSTOM = np.dtype([("progress", "f8"), ("max_progress", "f8"), ("reward_ticks", "i4"), ("events", "i4", (20,))])


def _printed_dtype() -> str:
    return Path(__file__).with_name("version_1.txt").read_text().strip()


def fingerprint(rules: WorldConfig, settings: dict[str, int]) -> np.ndarray:
    settings = {name: settings[name] for name in np.dtype(ast.literal_eval(_printed_dtype()))["settings"].names or ()}
    digest = hashlib.sha256(f"{_printed_dtype()} {settings} {rules.evaluation_maps}".encode())
    table, numbers = compile_tasks(rules), {name: number for number, name in enumerate(_OPS.split(), 1)}
    terms = table.terms[[name for name, _ in _TERM]].astype(_TERM)
    terms["op"] = [numbers.get(Op(op).name, 0) for op in terms["op"]]
    for array in (terms, table.starts, table.cumulative_weights[0]):
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _by_name(array: np.ndarray, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    if not array.dtype.names:
        yield name, array
    for part in array.dtype.names or ():
        yield from _by_name(array[part], f"{name}.{part}" if name else part)


def upgrade(stored: np.ndarray) -> Snapshot:
    """From bytes [worlds, size]."""
    dtype = np.dtype(ast.literal_eval(_printed_dtype()))
    fingerprints, worlds, custom = np.hsplit(stored, [_FINGERPRINT_BYTES, _FINGERPRINT_BYTES + dtype.itemsize])
    snapshot = dict(_by_name(worlds.copy().view(dtype)[:, 0])) | {FINGERPRINT: fingerprints}
    return snapshot | (dict(_by_name(custom.copy().view(_CUSTOM), "custom")) if custom.size else {})
