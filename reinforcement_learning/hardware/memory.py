"""Refusing sizes that cannot fit, before any memory is taken."""

import bisect
from typing import NamedTuple

import psutil
import torch

from agent_zoo.network import Model
from nmmo_common.errors import UserError
from nmmo_sim.native.state.layout import WORLD_STATE_DTYPE
from reinforcement_learning.hardware.placement import Placement
from reinforcement_learning.settings import TrainSettings

_BYTES_A_SEAT = 3000  # frames and statistics


class MemoryEstimate(NamedTuple):
    host: int
    gpu: int


def estimate_memory(
    model: Model, settings: TrainSettings, agents: int, placement: Placement, device: torch.device
) -> MemoryEstimate:
    """In bytes, with every agent alive. `agents` is those of one world."""
    seats, minibatch = settings.num_envs * agents, settings.batch_rows * settings.bptt_horizon
    steps = max(settings.batch_size, seats * settings.bptt_horizon) + 2 * seats
    # Acting keeps no activations for a gradient. A CPU takes agents a few at a time, and shares their rows.
    network = max(minibatch, seats // 3) * model.working_bytes // (1 if device.type == "cuda" else 8)
    parts = [
        (settings.num_envs * WORLD_STATE_DTYPE.itemsize, placement.gpu_worlds),
        (seats * _BYTES_A_SEAT + steps * model.kept_bytes, placement.sim_device.type == "cuda"),
        (network + 4 * model.state_size * (3 * seats + 2 * steps // settings.bptt_horizon), device.type == "cuda"),
    ]
    return MemoryEstimate(*(sum(size for size, on_gpu in parts if on_gpu == where) for where in (False, True)))


def require_memory(
    model: Model, settings: TrainSettings, agents: int, placement: Placement, device: torch.device, replay_mb: float = 0
) -> None:
    gpu = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    # Most of a replay buffer is with the frames. Saving or loading it takes as much again on the host.
    replay, on_gpu = int(replay_mb * 1e6), placement.sim_device.type == "cuda"
    room = MemoryEstimate(psutil.virtual_memory().total - replay * (2 - on_gpu), gpu - replay * on_gpu)
    if min(room) < 0:
        raise UserError(
            f"A replay buffer of {replay_mb:,.0f} MB does not fit in memory. Lower the learner's replay_mb."
        )

    def shortage(**changes: int) -> tuple[str, int, int] | None:
        needs = estimate_memory(model, settings.model_copy(update=changes), agents, placement, device)
        places = zip(("this machine", "the GPU"), needs, room, strict=True)
        return next((place for place in places if place[1] > place[2]), None)

    if not (short := shortage()):
        return
    names, way_out = ("num_envs", "batch_size", "batch_rows"), "Lower them."
    for name in reversed(names):
        values = range(1, getattr(settings, name))
        if most := bisect.bisect(values, False, key=lambda value: bool(shortage(**{name: value}))):
            way_out = f"--train.{name.replace('_', '-')} {most} would fit."
    sizes = ", ".join(f"train.{name} {getattr(settings, name)}" for name in names)
    besides = " besides the replay buffer" * bool(replay)
    raise UserError(
        f"{sizes} need about {short[1] / 1e9:,.0f} GB, and {short[0]} has {short[2] / 1e9:.0f}{besides}. {way_out}"
    )
