import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.compute import compile_cache
from nmmo_common.compute.tensors import CPU, RecordTensor, RowBuffer
from nmmo_common.packing import compress_arrays, decompress_arrays
from nmmo_sim.native.state import layout, snapshots

KERNEL = """
import numpy as np
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.device_functions import device_function
from mine.middle import STEP

@device_function
def fill(index, out):
    out[index] = STEP * index

def run():
    Kernel(fill, grain=2)(9, out := np.zeros(9, int), threads=3)
    print(out.sum())
"""


def test_cached_code_follows_what_it_imports_and_survives_damage_and_a_folder_that_cannot_be_written():
    def run(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONDONTWRITEBYTECODE": "1"} | variables
        command = [sys.executable, "-c", "from mine.kernel import run; run()"]
        return int(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)

    Path("mine").mkdir()
    Path("mine/kernel.py").write_text(KERNEL)
    Path("mine/middle.py").write_text("from mine import constants\nSTEP = constants.STEP\n")
    for step in (1, 2):
        Path("mine/constants.py").write_text(f"STEP = {step}\n")
        assert run() == 36 * step
    files = list(Path("cache").rglob("*.nb?"))
    assert len(files) == 4
    for file in files:
        file.write_bytes(file.read_bytes()[:100])
    assert run() == 72
    assert run(NUMBA_CACHE_DIR="mine/kernel.py/cache", NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator") == 72


@pytest.mark.parametrize("kernel_file", ["mine/engine/kernel.py", "mine/engine/__init__.py"])
@pytest.mark.parametrize(
    ("statement", "imported_file"),
    [
        ("from mine.limits import STEP", "mine/limits/__init__.py"),
        ("from mine import limits", "mine/limits/__init__.py"),
        ("from mine.limits import REEXPORTED", "mine/limits/inner.py"),
        ("from .sibling import STEP", "mine/engine/sibling.py"),
        ("from . import sibling", "mine/engine/sibling.py"),
        ("from ..limits.inner import STEP", "mine/limits/inner.py"),
        ("import os, mine.engine.sibling as other", "mine/engine/sibling.py"),
        ("import mine.limits.inner", "mine/limits/__init__.py"),
        ("def later():\n    if True: from mine.engine import sibling", "mine/engine/sibling.py"),
    ],
)
def test_the_source_hash_follows_every_form_of_import(monkeypatch, kernel_file, statement, imported_file):
    sources = {
        "mine/limits/__init__.py": "from .inner import REEXPORTED\n",
        "mine/limits/inner.py": "",
        "mine/engine/sibling.py": "",
        "mine/unrelated.py": "",
        kernel_file: statement,
    }
    for name, text in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    module = kernel_file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(__file__=str(Path(kernel_file).resolve())))
    uncached_hash = compile_cache.source_hash.__wrapped__

    before = uncached_hash(module)
    Path("mine/unrelated.py").write_text("STEP = 2\n")
    assert uncached_hash(module) == before
    Path(imported_file).write_text(sources[imported_file] + "STEP = 2\n")
    assert uncached_hash(module) != before


def test_a_field_of_records_is_numpys():
    worlds = (
        np.random.default_rng(0)
        .integers(0, 2, 3 * layout.WORLD_STATE_DTYPE.itemsize, np.uint8)
        .view(layout.WORLD_STATE_DTYPE)
    )
    records = RecordTensor.of(worlds, CPU)[1:]
    for name in snapshots.FIELDS:
        assert snapshots.field(records, name).numpy().tobytes() == snapshots.field(worlds[1:], name).tobytes(), name


@given(st.lists(st.none() | st.lists(st.integers(0, 99))))
def test_a_buffer_holds_what_was_added_since_it_was_cleared(changes):
    buffer, expected = RowBuffer(torch.zeros(0, dtype=torch.int64)), []
    for rows in changes:
        buffer.clear() if rows is None else buffer.append(torch.tensor(rows, dtype=torch.int64))
        expected = [] if rows is None else expected + rows
        assert buffer.rows.tolist() == expected


def test_packed_arrays_come_back_whatever_their_size():
    arrays = {"none": np.zeros((0, 3)), "large": np.arange(3_000_000, dtype=np.uint32)[::-1], "flags": np.eye(3) > 0}
    torch.save(compress_arrays(arrays), "packed.pt")
    for name, array in decompress_arrays(torch.load("packed.pt", weights_only=True)).items():
        np.testing.assert_array_equal(array, arrays[name], strict=True)
