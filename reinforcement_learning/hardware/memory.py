"""Estimating a run's memory, and refusing sizes that cannot fit before any of it is taken."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import torch

from agent_zoo.network import Model
from nmmo_common.compute.cores import ranks_on_machine
from nmmo_common.compute.cuda_kernels import MAX_THREADS_WITH_SCRATCH_ARRAY
from nmmo_common.errors import UserError
from nmmo_sim.native.state.layout import WORLD_STATE_DTYPE
from reinforcement_learning.hardware.host_memory import is_memory_limited, total_memory
from reinforcement_learning.hardware.placement import Placement
from reinforcement_learning.settings import TrainSettings

_BYTES_PER_SEAT = 3000  # for frames and statistics
_BYTES_PER_FLOAT = 4
# Acting keeps no activations for a gradient, so it takes about this many times less than learning does for each step.
_ACTING_SAVING = 3
# A CPU takes agents a few at a time and shares their rows, so it takes about this many times less than a GPU.
_CPU_SAVING = 8

_SIZE_SETTINGS = ("num_envs", "batch_size", "batch_rows")  # in the order in which lowering them is suggested


class TooLargeForMemory(UserError):
    """A run was refused, because its sizes need more memory than this process may use."""


class MemoryEstimate(NamedTuple):
    """A number of bytes in each place."""

    host: int
    gpu: int


class _Shortage(NamedTuple):
    where: str
    needed_bytes: int
    available_bytes: int


def estimate_memory(
    model: Model, settings: TrainSettings, agents: int, placement: Placement, device: torch.device
) -> MemoryEstimate:
    """Return the bytes that training takes while every agent is alive. `agents` is the number in one world."""
    num_seats = settings.num_envs * agents
    minibatch_steps = settings.batch_rows * settings.bptt_horizon
    # A rollout can overshoot by a tick, and then has a final observation for each seat.
    num_observations = max(settings.batch_size, num_seats * settings.bptt_horizon) + 2 * num_seats

    worlds = settings.num_envs * WORLD_STATE_DTYPE.itemsize
    rollout = num_seats * _BYTES_PER_SEAT + num_observations * model.kept_bytes
    if placement.sim_device.type == "cuda":
        rollout += min(num_seats, MAX_THREADS_WITH_SCRATCH_ARRAY) * model.scratch_bytes
    activations = max(minibatch_steps, num_seats // _ACTING_SAVING) * model.working_bytes
    if device.type != "cuda":
        activations //= _CPU_SAVING
    num_recurrent_states = 3 * num_seats + 2 * num_observations // settings.bptt_horizon
    network = activations + num_recurrent_states * model.state_size * _BYTES_PER_FLOAT

    parts = [
        (worlds, placement.gpu_worlds),
        (rollout, placement.sim_device.type == "cuda"),
        (network, device.type == "cuda"),
    ]
    return MemoryEstimate(
        host=sum(size for size, is_on_gpu in parts if not is_on_gpu),
        gpu=sum(size for size, is_on_gpu in parts if is_on_gpu),
    )


def require_memory(
    model: Model, settings: TrainSettings, agents: int, placement: Placement, device: torch.device, replay_mb: float = 0
) -> None:
    """Refuse a run that would not fit in memory beside a replay buffer of `replay_mb`, and name a size that would."""
    replay_bytes = int(replay_mb * 1e6)
    available = _available_memory(placement, device, replay_bytes)
    if min(available) < 0:
        raise TooLargeForMemory(
            f"A replay buffer of {replay_mb:,.0f} MB does not fit in memory. Lower the learner's replay_mb."
        )

    def shortage_with(candidate: TrainSettings) -> _Shortage | None:
        needed = estimate_memory(model, candidate, agents, placement, device)
        if needed.host > available.host:
            return _Shortage(_name_of_host(), needed.host, available.host)
        if needed.gpu > available.gpu:
            return _Shortage("the GPU", needed.gpu, available.gpu)
        return None

    shortage = shortage_with(settings)
    if shortage:
        sizes = ", ".join(f"train.{name} {getattr(settings, name)}" for name in _SIZE_SETTINGS)
        besides = " besides the replay buffer" if replay_bytes else ""
        way_out = _suggest_size(settings, fits=lambda candidate: shortage_with(candidate) is None)
        raise TooLargeForMemory(
            f"{sizes} need about {_gigabytes(shortage.needed_bytes)} GB, "
            f"and {shortage.where} has {_gigabytes(shortage.available_bytes)}{besides}. {way_out}"
        )


def _name_of_host() -> str:
    """Return what a message calls the place whose memory this process has."""
    place = "this job or container" if is_memory_limited() else "this machine"
    return place if ranks_on_machine() == 1 else f"each of the {ranks_on_machine()} ranks in {place}"


def _gigabytes(num_bytes: int) -> str:
    return f"{num_bytes / 1e9:,.1f}".removesuffix(".0")


def _available_memory(placement: Placement, device: torch.device, replay_bytes: int) -> MemoryEstimate:
    """Return the bytes that this rank has besides a replay buffer."""
    host = total_memory() // ranks_on_machine()
    gpu = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    # Most of a replay buffer is where the frames are. Saving or loading it takes as much again on the host.
    if placement.sim_device.type == "cuda":
        return MemoryEstimate(host - replay_bytes, gpu - replay_bytes)
    return MemoryEstimate(host - 2 * replay_bytes, gpu)


def _suggest_size(settings: TrainSettings, fits: Callable[[TrainSettings], bool]) -> str:
    """Return a sentence that names the largest value of one size setting with which the run would fit."""

    def largest_fitting(name: str) -> int:
        def is_too_large(value: int) -> bool:
            return not fits(settings.model_copy(update={name: value}))

        # The values count from 1, so the number of those that fit is also the largest of them.
        return bisect.bisect(range(1, getattr(settings, name)), False, key=is_too_large)

    for name in _SIZE_SETTINGS:
        largest = largest_fitting(name)
        if largest:
            return f"--train.{name.replace('_', '-')} {largest} would fit."
    return "Lower them."
