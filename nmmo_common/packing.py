"""Compressing named arrays on all the cores, into a form that `torch.load(weights_only=True)` can read."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from nmmo_common.compute.cores import thread_pool

_PIECE_BYTES = 8 * 2**20  # Each piece is compressed by one thread. Stored files depend on this size.
_FASTEST_LEVEL = 1


def _pieces_of(array: np.ndarray) -> list[np.ndarray]:
    """Return views of the bytes of a contiguous array, cut into pieces."""
    raw = array.reshape(-1).view(np.uint8)
    return [raw[start : start + _PIECE_BYTES] for start in range(0, len(raw), _PIECE_BYTES)]


def compress_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Compress arrays into a dict that holds only a tensor and plain values.

    Its "arrays" gives each array's dtype and shape, "zlib" is the compressed pieces end to end, and "sizes" gives
    their lengths.
    """
    dtypes_and_shapes = {}
    pieces = []
    for name, array in arrays.items():
        dtypes_and_shapes[name] = array.dtype.str, list(array.shape)
        pieces += _pieces_of(np.ascontiguousarray(array))
    compressed = list(thread_pool().map(lambda piece: zlib.compress(piece, _FASTEST_LEVEL), pieces))
    data = torch.frombuffer(bytearray().join(compressed), dtype=torch.uint8)
    return {"arrays": dtypes_and_shapes, "sizes": [len(piece) for piece in compressed], "zlib": data}


def decompress_arrays(packed: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the arrays that `compress_arrays` was given."""
    piece_ends = np.cumsum(packed["sizes"])
    compressed = np.split(packed["zlib"].numpy(), piece_ends[:-1])
    decompressed = thread_pool().map(zlib.decompress, compressed)
    arrays = {}
    for name, (dtype, shape) in packed["arrays"].items():
        arrays[name] = np.empty(shape, dtype)
        for piece in _pieces_of(arrays[name]):
            piece[:] = np.frombuffer(next(decompressed), np.uint8)
    return arrays
