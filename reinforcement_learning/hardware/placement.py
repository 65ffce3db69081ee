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

# A GPU's tick takes milliseconds however few the worlds are, so with fewer than this a CPU is quicker.
MIN_GPU_WORLDS = 64
_INSTALL_HINT = "pip install 'nmmo-lab[cuda]', or '.[cuda]' in a clone; if torch is for CUDA 12, it is cuda12"


class Placement(NamedTuple):
    """Where the simulation's work is done."""

    sim_device: torch.device  # where frames are, and where filters, inputs, rewards and statistics are made from them
    gpu_worlds: bool  # whether the engine itself runs on the GPU


def choose_placement(
    world_config: WorldConfig,
    count: int,
    engine: Engine,
    vectorization: Vectorization | None,
    device: torch.device,
    compiled: bool,
) -> Placement:
    """Return the quickest placement that works, or the one that `vectorization` insists on.

    Args:
        world_config: The tasks and the settings of the worlds.
        count: The number of worlds.
        engine: The engine that plays them.
        vectorization: What the user chose, or None to have it chosen.
        device: Where the network runs.
        compiled: Whether some player's filter and inputs are kernels, so that it gains from frames on the GPU.
    """
    obstacle = _why_no_gpu_worlds(world_config, engine, device)
    if vectorization == "cuda":
        obstacle = obstacle or why_no_gpu_kernels(device)
        if obstacle:
            raise UserError(f"--vectorization cuda cannot be had: {obstacle}. Leave it out to keep worlds on the CPU.")
        return Placement(sim_device=device if compiled else CPU, gpu_worlds=True)

    if device.type != "cuda" or not compiled or count < MIN_GPU_WORLDS:
        return Placement(sim_device=CPU, gpu_worlds=False)
    fault = why_no_gpu_kernels(device)
    if fault:
        log.warning("The worlds stay on the CPU, which is slower: %s.", fault)
        return Placement(sim_device=CPU, gpu_worlds=False)
    return Placement(sim_device=device, gpu_worlds=vectorization is None and not obstacle)


def open_worlds(
    placement: Placement,
    world_config: WorldConfig,
    count: int,
    engine: Engine,
    vectorization: Vectorization | None,
    worlds_per_worker: int,
    timeout: float,
) -> Worlds:
    """Return `count` worlds where the placement puts them. The caller must close them."""
    if vectorization == "cuda" or placement.gpu_worlds:
        from nmmo_sim.native.cuda_worlds import CudaWorlds

        return CudaWorlds(world_config, count, torch.device("cuda"))
    return make_worlds(world_config, count, engine, vectorization, worlds_per_worker, timeout)


@functools.cache
def why_no_gpu_kernels(device: torch.device) -> str | None:
    """Return why our kernels cannot be trusted on this GPU, or None if a few ticks there equal the CPU's."""
    if importlib.util.find_spec("numba_cuda") is None:
        return f"the extra `cuda` is missing ({_INSTALL_HINT})"
    from nmmo_sim.parity.processors import quick_gpu_difference

    try:
        difference = quick_gpu_difference(device)
    except Exception as error:  # Compilers and drivers fail in many ways.
        message = " ".join(str(error).split())[:200]
        return f"the engine cannot run on this GPU ({type(error).__name__}: {message})"
    return f"this GPU plays otherwise than the CPU, at {difference}" if difference else None


def _why_no_gpu_worlds(world_config: WorldConfig, engine: Engine, device: torch.device) -> str | None:
    """Return what in a run's settings keeps its engine off the GPU, or None if nothing does."""
    if device.type != "cuda":
        return "the network is on the CPU (it needs a GPU, and --train.device cuda or auto)"
    if engine != "native":
        return "only --engine native runs on a GPU"
    for setup in world_config.setups:
        if callable(setup.game.winners):
            return f"the winners of {setup.game.name} are decided in Python, which needs the CPU"
    for task in world_config.tasks:
        if isinstance(task.goal, ArrayPredicate | NmmoSpec):
            return f"the predicate of {task.name} is Python, which needs the CPU"
    return None
