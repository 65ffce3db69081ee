"""Named arrays, compressed on all the cores, in a form that `torch.load(weights_only=True)` reads."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from nmmo_common.compute.cores import thread_pool

_PIECE_BYTES = 1 << 23


def compress_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    index, pieces = {}, []
    for name, array in arrays.items():
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        pieces += [raw[start : start + _PIECE_BYTES] for start in range(0, len(raw), _PIECE_BYTES)]
        index[name] = array.dtype.str, list(array.shape)
    squeezed = list(thread_pool().map(lambda piece: zlib.compress(piece, 1), pieces))
    data = torch.frombuffer(bytearray().join(squeezed), dtype=torch.uint8)
    return {"arrays": index, "sizes": [len(piece) for piece in squeezed], "zlib": data}


def decompress_arrays(packed: Mapping[str, Any]) -> dict[str, np.ndarray]:
    pieces = thread_pool().map(zlib.decompress, np.split(packed["zlib"].numpy(), np.cumsum(packed["sizes"])[:-1]))
    arrays = {}
    for name, (dtype, shape) in packed["arrays"].items():
        arrays[name] = np.empty(shape, dtype)
        raw = arrays[name].reshape(-1).view(np.uint8)
        for start in range(0, len(raw), _PIECE_BYTES):
            raw[start : start + _PIECE_BYTES] = np.frombuffer(next(pieces), np.uint8)
    return arrays
