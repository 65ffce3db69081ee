"""What can be checked of the GPU's code without a GPU."""

import re

import numpy as np
import pytest
import torch

from nmmo_common.compute.compile_cache import source_hash
from nmmo_common.compute.cuda_kernels import (
    assemble,
    cached_gpu_code,
    compile_ptx,
    example_of,
    form_of,
    takes_scratch_array,
)
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.native.cuda_worlds import CudaWorlds
from nmmo_sim.native.state.layout import GENERATOR_DTYPE
from nmmo_sim.parity.processors import compare_cpu_and_gpu, quick_gpu_difference
from nmmo_sim.parity.scenarios import scenario
from tests.gpu import wave_danger
from tests.gpu.kernel_calls import kernel_calls

H100 = (9, 0)
# A fused multiply-add, or an operation without the suffix `.rn`, which NVIDIA's assembler would be free to fuse
MAY_FUSE = r"\bfma\.|\b(mul|add)\.f(32|64)"


def _ptx(kernel, form):
    """Return a kernel's PTX, cached like its machine code. The key also covers the stand-in for `beta`."""
    kind = f"ptx {source_hash(wave_danger.__name__)}"
    return cached_gpu_code(kernel, form, H100, kind, lambda: compile_ptx(kernel, form, H100)).decode()


def _num_words(argument):
    """Return how many 64-bit words the launcher passes for an argument."""
    if isinstance(argument, tuple):
        return sum(map(_num_words, argument))
    if isinstance(argument, np.ndarray):
        return 5 + 2 * argument.ndim  # a header, and a length and a stride for each axis
    return 1


@pytest.mark.slow
def test_the_draw_of_a_waves_danger_compiles_to_ptx():
    pytest.importorskip("numba_cuda")
    form = form_of((np.zeros(0, GENERATOR_DTYPE), np.zeros(0)))
    assert ".entry" in _ptx(Kernel(wave_danger.draw_danger), form)


@device_function
def _scale_by_first(index, source, out):
    row = out[index]
    row[0] = source[index]
    for column in range(5):
        row[1 + column] = (index + column) * row[0]


@pytest.mark.slow
def test_a_loop_keeps_the_value_that_was_stored_before_it():
    """Unguarded, NVVM multiplies by the product of the pass before. loop_guards.py explains."""
    pytest.importorskip("numba_cuda")
    ptx = compile_ptx(Kernel(_scale_by_first), form_of((np.zeros(0), np.zeros((0, 6), np.float32))), H100).decode()
    first, *products = re.findall(r"st\.global\.f32\s+\S+ (%f\d+);", ptx)
    assert len(products) == 5
    widened = set(re.findall(r"cvt\.f64\.f32\s+\S+ (%f\d+);", ptx))
    assert widened == {first}


@pytest.mark.slow
def test_every_kernel_assembles_and_takes_the_launchers_words_and_rounds_as_the_cpu_does(monkeypatch):
    pytest.importorskip("numba_cuda")
    calls = kernel_calls()
    names = {kernel.function.__name__ for kernel, _ in calls}
    assert {"advance", "describe", "copy_rows", "tally_events", "discount_back"} < names

    monkeypatch.setattr("nmmo_sim.native.systems.npc_spawning.beta", wave_danger.beta_without_logarithms)
    for kernel, form in calls:
        ptx = _ptx(kernel, form)
        [parameters] = re.findall(r"\.entry \S+\((.*?)\)", ptx, re.DOTALL)
        num_words = 1 + _num_words(example_of(form))  # The first is the number of indices.
        if takes_scratch_array(kernel):
            num_words += _num_words(np.zeros(0, kernel.scratch))
        assert parameters.count(".param") == num_words, kernel.name
        assert len(re.findall(r"\.param \.[uf]64", parameters)) == num_words, kernel.name
        assert not re.search(MAY_FUSE, ptx), kernel.name
        assert "ld.const" not in ptx, kernel.name
        # Only the assembler knows a GPU's limits, such as that on constant data.
        assert assemble(ptx.encode(), kernel.name, H100).startswith(b"\x7fELF"), kernel.name


@pytest.mark.parametrize(("game", "driver"), [("tasks", "outlaw"), ("meta:mini_gen,radio_raid", "rowdy")])
def test_the_gpus_class_of_worlds_equals_the_cpus_through_resets_and_snapshots(game, driver):
    played = scenario(1, driver, game=game, num_maps=2, max_episode_length=30)
    result = compare_cpu_and_gpu(played, 3, 25_000, CPU)
    assert result.difference is None
    assert result.resets >= 3

    original = CudaWorlds(played.world_config, 1, CPU)
    frame = original.step(torch.zeros(0, NUM_HEADS), {0: played.starts[0]})
    restored_frame = CudaWorlds(played.world_config, 1, CPU).restore(original.snapshot())
    assert torch.equal(restored_frame.agents.raw, frame.agents.raw)


def test_a_difference_between_the_processors_is_found_and_named(monkeypatch):
    assert quick_gpu_difference(CPU) is None
    real_step = CudaWorlds.step

    def step_with_a_stray_coin(worlds, *arguments):
        if worlds.state["tick"][1] == 3:
            worlds.state["entities"]["gold"][1, 5] += 1
        return real_step(worlds, *arguments)

    monkeypatch.setattr(CudaWorlds, "step", step_with_a_stray_coin)
    assert quick_gpu_difference(CPU) == "step 4, frame agents.state[133, 11]: CPU 1, GPU 2"
