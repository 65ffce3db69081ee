"""Worlds, and the tallies of the lives under way in them, as trainer states and unfinished evaluations hold them."""

from typing import Any

import torch

from nmmo_common.compute.tensors import RecordTensor
from nmmo_common.packing import compress_arrays, decompress_arrays
from nmmo_sim.native.state.version_1 import upgrade
from nmmo_sim.worlds import Worlds


def store_worlds(worlds: Worlds) -> dict[str, Any] | None:
    """Return a compressed snapshot of the worlds, or None if their engine cannot take one."""
    snapshot = worlds.snapshot()
    return None if snapshot is None else compress_arrays(snapshot)


def load_worlds(worlds: Worlds, stored: dict[str, Any] | torch.Tensor | None) -> Any:
    """Restore what `store_worlds` gave, and return the worlds' frame, or None if nothing was stored that fits them."""
    if stored is None:
        return None
    if isinstance(stored, torch.Tensor):  # A version 1 trainer state holds each world's raw bytes.
        return worlds.restore(upgrade(stored.numpy()))
    return worlds.restore(decompress_arrays(stored))


def store_records(records: RecordTensor) -> dict[str, Any]:
    """Return some records compressed, field by field."""
    return compress_arrays({name: records[name].contiguous().cpu().numpy() for name in records.dtype.names or ()})


def load_records(records: RecordTensor, stored: dict[str, Any]) -> None:
    """Fill `records` from what `store_records` gave."""
    is_compressed = "zlib" in stored  # In a version 1 trainer state, they are not.
    fields = decompress_arrays(stored) if is_compressed else stored
    for name, values in fields.items():
        records[name].copy_(torch.as_tensor(values))
