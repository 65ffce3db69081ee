import numpy as np
import torch

from nmmo_common.packing import compress_arrays, decompress_arrays


def test_compressed_arrays_come_back_from_a_file_whatever_their_size():
    arrays = {
        "empty": np.zeros((0, 3)),
        "in several pieces, and not contiguous": np.arange(3_000_000, dtype=np.uint32)[::-1],
        "flags": np.eye(3) > 0,
    }
    torch.save(compress_arrays(arrays), "packed.pt")
    restored = decompress_arrays(torch.load("packed.pt", weights_only=True))
    assert restored.keys() == arrays.keys()
    for name, array in restored.items():
        np.testing.assert_array_equal(array, arrays[name], strict=True)
