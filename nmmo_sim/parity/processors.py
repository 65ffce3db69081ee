"""The native engine on a GPU against the same on the CPU: every frame, and every stored field of the worlds."""

from typing import NamedTuple

import numpy as np
import torch

from nmmo_sim.native.cuda_worlds import CudaWorlds
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity.frame_fields import first_unequal_index, frame_fields
from nmmo_sim.parity.scenarios import Scenario, scenario
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, derive_seed

_TICKS_BETWEEN_SNAPSHOTS = 256
_ABANDON_AT = 17  # Every fourth world abandons its first episode on this tick, so that this path is compared too.


class Agreement(NamedTuple):
    """How much was compared, and the first difference if there was one."""

    agent_steps: int
    resets: int  # not counting each world's first
    difference: str | None


def _first_difference(on_cpu: dict[str, np.ndarray], on_gpu: dict[str, np.ndarray]) -> str | None:
    for name, cpu_array in on_cpu.items():
        gpu_array = on_gpu[name]
        if cpu_array.shape != gpu_array.shape:
            return f"{name}: the CPU has the shape {cpu_array.shape}, the GPU {gpu_array.shape}"
        if not np.array_equal(cpu_array, gpu_array):
            index = first_unequal_index(cpu_array, gpu_array)
            return f"{name}{list(index)}: CPU {cpu_array[index].item()!r}, GPU {gpu_array[index].item()!r}"
    return None


def compare_cpu_and_gpu(played: Scenario, count: int, agent_steps: int, device: torch.device) -> Agreement:
    """Play a scenario on the CPU and on a device, until they differ or have agreed for `agent_steps` steps.

    Each of the `count` worlds has a seed of its own, and starts again when its episode ends.
    """
    cpu_worlds = NativeWorlds(played.world_config, range(count))
    gpu_worlds = CudaWorlds(played.world_config, count, device)
    seed = played.starts[0].seed or 0
    rng = np.random.default_rng(seed)
    starts = {
        world: EpisodeStart(derive_seed(seed, world), abandon_at=_ABANDON_AT if world % 4 == 3 else 0)
        for world in range(count)
    }
    actions = NO_ACTIONS
    steps = 0
    resets = 0
    tick = 0
    while True:
        gpu_frame = gpu_worlds.step(actions, starts)
        frame = cpu_worlds.step(actions, starts)
        steps += len(actions)
        is_done = steps >= agent_steps

        difference = _first_difference(frame_fields(frame), frame_fields(gpu_frame.numpy()))
        is_snapshot_due = is_done or (tick + 1) % _TICKS_BETWEEN_SNAPSHOTS == 0
        if difference is None and is_snapshot_due:
            difference = _first_difference(cpu_worlds.snapshot(), gpu_worlds.snapshot())
        if difference:
            return Agreement(steps, resets, f"step {tick}, {difference}")
        if is_done:
            return Agreement(steps, resets, difference=None)

        ended_worlds = frame.worlds["world"][frame.worlds["over"]].tolist()
        starts = dict.fromkeys(ended_worlds, EpisodeStart())
        actions = DRIVERS[played.driver](frame.select(~frame.ended), rng)
        resets += len(starts)
        tick += 1


def quick_gpu_difference(device: torch.device) -> str | None:
    """Return where a GPU differs from the CPU in some thirty ticks of two worlds, with fights and a reset, or None."""
    played = scenario(1, "random", num_maps=1, max_episode_length=20, spawn_immunity=0)
    return compare_cpu_and_gpu(played, count=2, agent_steps=7000, device=device).difference
