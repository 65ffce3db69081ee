"""The notice that is given while Numba compiles."""

import numba

from nmmo_common.compute.compile_notice import notice_if_compiling
from nmmo_sim.native.kernels import ADVANCE, FILL_FRAME, PREPARE, load_kernels


def test_compiling_is_announced_once(caplog):
    with notice_if_compiling("Compiling."):
        assert numba.njit(lambda number: number + 1)(1) == 2
        assert numba.njit(lambda number: number + 2)(1) == 3
    assert caplog.messages == ["Compiling."]


def test_loading_the_engine_from_the_cache_is_not_announced(caplog, monkeypatch):
    for kernel in (PREPARE, ADVANCE, FILL_FRAME):
        monkeypatch.delitem(vars(kernel), "_loop")  # Without its loaded code, a kernel goes to the cache again.
    with notice_if_compiling("Compiling."):
        load_kernels.__wrapped__()
    assert not caplog.messages
