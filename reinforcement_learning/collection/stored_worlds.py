"""Worlds, and the statistics of the lives under way in them, as trainer states and unfinished evaluations hold them."""

from typing import Any

import torch

from nmmo_common.compute.tensors import RecordTensor
from nmmo_common.packing import compress_arrays, decompress_arrays
from nmmo_sim.native.state.version_1 import upgrade
from nmmo_sim.worlds import Worlds


def store_worlds(worlds: Worlds) -> dict[str, Any] | None:
    snapshot = worlds.snapshot()
    return None if snapshot is None else compress_arrays(snapshot)


def load_worlds(worlds: Worlds, stored: dict[str, Any] | torch.Tensor | None) -> Any:
    """Their frame, or None if nothing was stored or it does not fit."""
    if stored is None:
        return None
    return worlds.restore(upgrade(stored.numpy()) if isinstance(stored, torch.Tensor) else decompress_arrays(stored))


def store_memory(memory: RecordTensor) -> dict[str, Any]:
    return compress_arrays({name: memory[name].contiguous().cpu().numpy() for name in memory.dtype.names or ()})


def load_memory(memory: RecordTensor, stored: dict[str, Any]) -> None:
    for name, values in (decompress_arrays(stored) if "zlib" in stored else stored).items():  # version 1 was not packed
        memory[name].copy_(torch.as_tensor(values))
