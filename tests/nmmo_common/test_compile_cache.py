"""Cached machine code must never be stale, and a cache that fails must only cost time."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmmo_common.compute import compile_cache, cuda_kernels
from nmmo_common.compute.kernels import Kernel

KERNEL_SOURCE = """
import numpy as np
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.device_functions import device_function
from mine.middle import STEP

@device_function
def fill(index, out):
    out[index] = STEP * index

def run():
    out = np.zeros(9, int)
    Kernel(fill, grain=2)(len(out), out, threads=3)
    print(out.sum())
"""


def _sum_in_a_new_process(**variables):
    """Run the kernel above, whose sum is 36 times STEP."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [sys.executable, "-c", "from mine.kernel import run; run()"]
    return int(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def test_cached_code_follows_what_it_imports_and_survives_damage_and_a_folder_that_cannot_be_written():
    Path("mine").mkdir()
    Path("mine/kernel.py").write_text(KERNEL_SOURCE)
    Path("mine/middle.py").write_text("from mine import constants\nSTEP = constants.STEP\n")
    for step in (1, 2):
        Path("mine/constants.py").write_text(f"STEP = {step}\n")
        assert _sum_in_a_new_process() == 36 * step

    cache_files = list(Path("cache").rglob("*.nb?"))
    assert len(cache_files) == 4  # an index and the code, for each step
    for file in cache_files:
        file.write_bytes(file.read_bytes()[:100])
    assert _sum_in_a_new_process() == 72

    unwritable = {"NUMBA_CACHE_DIR": "mine/kernel.py/cache", "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert _sum_in_a_new_process(**unwritable) == 72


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


def _do_nothing(index):
    pass


def test_gpu_code_is_built_again_for_another_kind_gpu_or_compiler_and_after_damage(monkeypatch):
    monkeypatch.setenv("NMMO_LAB_CACHE", "cache")
    versions = {"numba-cuda": "1", "nvidia-nvvm": "1"}
    monkeypatch.setattr(cuda_kernels, "_compiler_versions", lambda: versions)

    def fetch(new_code, kind="cubin", capability=(9, 0)):
        form = cuda_kernels.form_of(())
        return cuda_kernels.cached_gpu_code(Kernel(_do_nothing), form, capability, kind, lambda: new_code)

    assert fetch(b"first") == b"first"
    assert fetch(b"second") == b"first"
    [path] = Path("cache/kernels").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert fetch(b"mended") == b"mended"

    assert fetch(b"ptx", kind="ptx") == b"ptx"
    assert fetch(b"older GPU", capability=(8, 0)) == b"older GPU"
    versions["nvidia-nvvm"] = "2"
    assert fetch(b"newer compiler") == b"newer compiler"
