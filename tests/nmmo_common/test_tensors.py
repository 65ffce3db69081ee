import copy

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.compute.tensors import CPU, RecordTensor, RowBuffer
from nmmo_sim.native.state import snapshots
from nmmo_sim.native.state.layout import WORLD_STATE_DTYPE


def test_each_field_of_a_record_tensor_has_the_same_bytes_as_in_numpy():
    """A world's record has every kind of field: numbers, arrays, records, and arrays of records."""
    random_bytes = np.random.default_rng(0).integers(0, 2, 3 * WORLD_STATE_DTYPE.itemsize, np.uint8)
    worlds = random_bytes.view(WORLD_STATE_DTYPE)
    records = RecordTensor.of(worlds, CPU)[1:]
    for name in snapshots.FIELDS:
        assert snapshots.field(records, name).numpy().tobytes() == snapshots.field(worlds[1:], name).tobytes(), name


@given(st.lists(st.none() | st.lists(st.integers(0, 99))))
def test_a_buffer_holds_what_was_added_since_it_was_cleared(changes):
    buffer = RowBuffer(torch.zeros(0, dtype=torch.int64))
    expected = []
    for rows in changes:
        if rows is None:
            buffer.clear()
            expected.clear()
        else:
            buffer.append(torch.tensor(rows, dtype=torch.int64))
            expected += rows
        assert buffer.rows.tolist() == expected


def test_a_copy_of_records_has_views_of_its_own_bytes():
    records = RecordTensor.zeros(3, np.dtype([("count", "i4")]), CPU)
    records.numpy()["count"] = 1
    copied = copy.deepcopy(records)
    copied["count"].add_(1)
    assert copied.numpy()["count"].tolist() == [2, 2, 2]
    assert records.numpy()["count"].tolist() == records["count"].tolist() == [1, 1, 1]
