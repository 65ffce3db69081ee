"""The native engine on a GPU against the same on the CPU: every frame, and every stored field of the worlds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from nmmo_sim.frame import Frame
from nmmo_sim.native.cuda_worlds import CudaWorlds
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity.scenarios import Scenario, scenario
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, derive_seed

_TICKS_BETWEEN_SNAPSHOTS = 256


class Agreement(NamedTuple):
    agent_steps: int
    resets: int  # of worlds that had played
    difference: str | None


def _arrays(frame: Frame) -> Iterator[tuple[str, np.ndarray]]:
    for name, array in vars(frame).items():
        if array.dtype.names:
            yield from ((f"frame {name}.{field}", array[field]) for field in array.dtype.names)
        else:
            yield f"frame {name}", array


def _difference(on_cpu: dict[str, np.ndarray], on_gpu: dict[str, np.ndarray]) -> str | None:
    for name, ours in on_cpu.items():
        if ours.shape != (theirs := on_gpu[name]).shape:
            return f"{name}: the CPU has the shape {ours.shape}, the GPU {theirs.shape}"
        if not np.array_equal(ours, theirs):
            index = tuple(np.argwhere(ours != theirs)[0].tolist())
            return f"{name}{list(index)}: CPU {ours[index].item()!r}, GPU {theirs[index].item()!r}"
    return None


def compare_cpu_and_gpu(played: Scenario, count: int, agent_steps: int, device: torch.device) -> Agreement:
    """`count` worlds with seeds of their own, which start again as they end."""
    cpu, gpu = NativeWorlds(played.rules, range(count)), CudaWorlds(played.rules, count, device)
    seed = played.starts[0].seed or 0
    rng, actions, steps, resets, tick = np.random.default_rng(seed), NO_ACTIONS, 0, 0, 0
    starts = {world: EpisodeStart(derive_seed(seed, world), abandon_at=17 * (world % 4 == 3)) for world in range(count)}
    while True:
        on_gpu, frame = gpu.step(actions, starts), cpu.step(actions, starts)
        steps += len(actions)
        difference = _difference(dict(_arrays(frame)), dict(_arrays(on_gpu.numpy())))
        if not difference and (steps >= agent_steps or (tick + 1) % _TICKS_BETWEEN_SNAPSHOTS == 0):
            difference = _difference(cpu.snapshot(), gpu.snapshot())
        if difference or steps >= agent_steps:
            return Agreement(steps, resets, difference and f"step {tick}, {difference}")
        starts = dict.fromkeys(frame.worlds["world"][frame.worlds["over"]].tolist(), EpisodeStart())
        actions = DRIVERS[played.driver](frame.select(~frame.ended), rng)
        resets, tick = resets + len(starts), tick + 1


def quick_gpu_difference(device: torch.device) -> str | None:
    """Some thirty ticks of two worlds, with fights and a reset."""
    played = scenario(1, "random", num_maps=1, max_episode_length=20, spawn_immunity=0)
    return compare_cpu_and_gpu(played, 2, 7000, device).difference
