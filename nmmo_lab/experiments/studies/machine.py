"""How many of a study's runs train at once, and which of the machine's cores and GPUs each worker gets."""

import os
from collections.abc import Collection
from typing import NamedTuple

import torch

from agent_zoo.core.policies.policy import Policy
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
from nmmo_common.compute.cores import usable_cores
from nmmo_common.compute.tensors import CPU
from nmmo_lab.config.settings import Settings
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.host_memory import BYTES_PER_PROCESS, free_memory
from reinforcement_learning.hardware.memory import estimate_memory
from reinforcement_learning.hardware.placement import Placement


class WorkerResources(NamedTuple):
    """One worker's part of the machine: its cores, and the environment variables that set its threads and its GPU."""

    cores: list[int]
    environment: dict[str, str]


def divide_machine(all_settings: Collection[Settings], num_runs: int, jobs: int | None) -> list[WorkerResources]:
    """Return the resources of each worker.

    Args:
        all_settings: The settings of each of the study's combinations.
        num_runs: The number of runs, which is the most workers that are of use.
        jobs: The number of workers. Without it there is one for each GPU, or else for each core, as far as memory goes.
    """
    cores = _available_cores()
    uses_gpu = any(choose_device(settings.train.device).type == "cuda" for settings in all_settings)
    gpus = _visible_gpus() if uses_gpu else []
    if jobs is None:
        bytes_per_worker = max(_host_bytes_needed(settings) for settings in all_settings)
        num_fitting_in_memory = free_memory() // bytes_per_worker
        jobs = max(1, min(len(gpus) or usable_cores(), num_fitting_in_memory))
    num_workers = min(jobs, num_runs)

    # All workers get the same number of cores, so that the runs' times compare. Too few cores or GPUs are shared.
    cores_per_worker = max(1, len(cores) // num_workers)
    # A container may be free to run on every core, and yet have only a few cores' worth of time.
    threads_per_worker = max(1, usable_cores() // num_workers)
    resources = []
    for worker in range(num_workers):
        first_core = worker * cores_per_worker
        own_cores = [cores[index % len(cores)] for index in range(first_core, first_core + cores_per_worker)]
        environment = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(threads_per_worker))}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = gpus[worker % len(gpus)]
        resources.append(WorkerResources(own_cores, environment))
    return resources


def _available_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(usable_cores()))


def _visible_gpus() -> list[str]:
    """Return the GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible:
        return visible.split(",")
    return [str(index) for index in range(torch.cuda.device_count())]


def _host_bytes_needed(settings: Settings) -> int:
    """Estimate the memory that a run needs on a CPU. One that evaluates as it trains does so in a second process."""
    policy = Policy.untrained(settings.agent, settings.shape, settings.reward_wrapper, STRUCTURE_ENCODER)
    estimate = estimate_memory(policy.network, settings.train, settings.env.num_agents, Placement(CPU, False), CPU)
    num_processes = 2 if settings.train.eval_interval else 1
    return estimate.host + BYTES_PER_PROCESS * num_processes
