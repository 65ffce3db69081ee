"""Where worlds and frames are: on the GPU when that works and pays, and otherwise on the CPU."""

import functools
import importlib.util
import logging
from typing import NamedTuple

import torch

from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_sim.settings import Engine, Vectorization
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig, Worlds

log = logging.getLogger(__name__)

FEWEST_GPU_WORLDS = 64  # a GPU's tick takes milliseconds however few the worlds, so with fewer a CPU is quicker
INSTALL = "pip install 'nmmo-lab[cuda]', or '.[cuda]' in a clone"


class Placement(NamedTuple):
    sim_device: torch.device  # with filters, inputs, rewards and statistics
    gpu_worlds: bool


@functools.cache
def why_no_gpu_kernels(device: torch.device) -> str | None:
    """Plays a few ticks on both processors, and compares them."""
    if importlib.util.find_spec("numba_cuda") is None:
        return f"the extra `cuda` is missing ({INSTALL})"
    from nmmo_sim.parity.processors import quick_gpu_difference

    try:
        difference = quick_gpu_difference(device)
    except Exception as error:  # compilers and drivers fail in many ways
        return f"the engine cannot run on this GPU ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
    return difference and f"this GPU plays otherwise than the CPU, at {difference}"


def _why_no_gpu_worlds(rules: WorldConfig, engine: Engine, device: torch.device) -> str | None:
    if device.type != "cuda":
        return "the network is on the CPU (it needs a GPU, and --train.device cuda or auto)"
    if engine != "native":
        return "only --engine native runs on a GPU"
    if custom := next((task for task in rules.tasks if isinstance(task.goal, ArrayPredicate | NmmoSpec)), None):
        return f"the predicate of {custom.name} is Python, which needs the CPU"
    return None


def choose_placement(
    rules: WorldConfig,
    count: int,
    engine: Engine,
    vectorization: Vectorization | None,
    device: torch.device,
    compiled: bool,
) -> Placement:
    """`compiled` says that some player gains from frames on the GPU."""
    obstacle = _why_no_gpu_worlds(rules, engine, device)
    if vectorization == "cuda":
        if obstacle := obstacle or why_no_gpu_kernels(device):
            raise UserError(f"--vectorization cuda cannot be had: {obstacle}. Leave it out to keep worlds on the CPU.")
        return Placement(device if compiled else CPU, True)
    if device.type != "cuda" or not compiled or count < FEWEST_GPU_WORLDS:
        return Placement(CPU, False)
    if fault := why_no_gpu_kernels(device):
        log.warning("The worlds stay on the CPU, which is slower: %s.", fault)
        return Placement(CPU, False)
    return Placement(device, vectorization is None and not obstacle)


def open_worlds(
    placement: Placement,
    rules: WorldConfig,
    count: int,
    engine: Engine,
    vectorization: Vectorization | None,
    worlds_per_worker: int,
    timeout: float,
) -> Worlds:
    if vectorization == "cuda" or placement.gpu_worlds:
        from nmmo_sim.native.cuda_worlds import CudaWorlds

        return CudaWorlds(rules, count, torch.device("cuda"))
    return make_worlds(rules, count, engine, vectorization, worlds_per_worker, timeout)
