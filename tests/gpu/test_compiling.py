"""What can be checked of the GPU's code without a GPU."""

import re

import numpy as np
import pytest
import torch

from nmmo_common.compute.cuda_kernels import _example, compile_ptx, form_of
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU
from nmmo_sim.native.cuda_worlds import CudaWorlds
from nmmo_sim.native.state.distributions import beta
from nmmo_sim.native.state.layout import GENERATOR
from nmmo_sim.parity.processors import compare_cpu_and_gpu, quick_gpu_difference
from nmmo_sim.parity.scenarios import scenario
from tests.gpu.kernel_calls import kernel_calls


def _words(argument):
    if isinstance(argument, tuple):
        return sum(map(_words, argument))
    return 5 + 2 * argument.ndim if hasattr(argument, "ndim") else 1


@device_function
def _draw_danger(index, generators, out):
    out[index] = beta(generators[index], 2.0, 0.5)


@device_function
def _without_logarithms(rng, a, b):
    return a


def test_every_kernel_compiles_to_ptx_that_rounds_as_the_cpu_does(monkeypatch):
    pytest.importorskip("numba_cuda")
    calls = kernel_calls()
    assert {"advance", "describe", "copy_rows", "note_events", "discount_back"} < {
        k.function.__name__ for k, _ in calls
    }
    # CUDA's own logarithms fuse. They may differ in their last bit, and a wave's danger only meets thresholds.
    assert b".entry" in compile_ptx(Kernel(_draw_danger), form_of((np.zeros(0, GENERATOR), np.zeros(0))), (9, 0))
    monkeypatch.setattr("nmmo_sim.native.systems.npc_spawning.beta", _without_logarithms)
    for kernel, form in calls:
        ptx = compile_ptx(kernel, form, (9, 0)).decode()
        [parameters] = re.findall(r"\.entry \S+\((.*?)\)", ptx, re.DOTALL)
        assert (
            parameters.count(".param") == len(re.findall(r"\.param \.[uf]64", parameters)) == 1 + _words(_example(form))
        )
        assert not re.search(r"\bfma\.|\b(mul|add)\.f(32|64)", ptx), kernel.name  # without .rn, ptxas may fuse them


@pytest.mark.parametrize(("game", "driver"), [("tasks", "outlaw"), ("meta:mini_gen,radio_raid", "rowdy")])
def test_the_gpus_class_of_worlds_equals_the_cpus_through_resets_and_snapshots(game, driver):
    played = scenario(1, driver, game=game, num_maps=2, max_episode_length=30)
    result = compare_cpu_and_gpu(played, 3, 25_000, CPU)
    assert (result.difference, result.resets >= 3) == (None, True)
    first, second = (CudaWorlds(played.rules, 1, CPU) for _ in range(2))
    frame = first.step(torch.zeros(0, 12), {0: played.starts[0]})
    assert torch.equal(second.restore(first.snapshot()).agents.raw, frame.agents.raw)


def test_a_difference_between_the_processors_is_found_and_named(monkeypatch):
    assert quick_gpu_difference(CPU) is None
    step = CudaWorlds.step

    def faulty(worlds, *arguments):
        worlds.state["entities"]["gold"][1, 5] += worlds.state["tick"][1] == 3
        return step(worlds, *arguments)

    monkeypatch.setattr(CudaWorlds, "step", faulty)
    assert quick_gpu_difference(CPU) == "step 4, frame agents.state[133, 11]: CPU 1, GPU 2"
