"""How many of a study's runs train at once, and which part of the machine each gets."""

import os
from collections.abc import Collection
from typing import NamedTuple

import psutil
import torch

from agent_zoo.core.policies.policy import Policy
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
from nmmo_common.compute.cores import usable_cores
from nmmo_common.compute.tensors import CPU
from nmmo_lab.config.settings import Settings
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.memory import estimate_memory
from reinforcement_learning.hardware.placement import Placement

_BYTES_A_PROCESS = 1_000_000_000  # Python, torch and the compiled engine


class WorkerResources(NamedTuple):
    cores: list[int]
    environment: dict[str, str]


def _bytes_needed(settings: Settings) -> int:
    network = Policy.untrained(settings.agent, settings.shape, settings.reward_wrapper, STRUCTURE_ENCODER).network
    needs = estimate_memory(network, settings.train, settings.env.num_agents, Placement(CPU, False), CPU)
    return needs.host + _BYTES_A_PROCESS * (1 + bool(settings.train.eval_interval))


def share_machine(settings: Collection[Settings], runs: int, jobs: int | None) -> list[WorkerResources]:
    """One for each worker. Without `jobs` there is a worker for each GPU, or else each core, as far as memory goes."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(usable_cores()))
    gpus: list[str] = []
    if any(choose_device(own.train.device).type == "cuda" for own in settings):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else [str(number) for number in range(torch.cuda.device_count())]
    if jobs is None:
        fitting = psutil.virtual_memory().available // max(map(_bytes_needed, settings))
        jobs = max(1, min(len(gpus or cores), fitting))
    workers, shares = min(jobs, runs), []
    each = max(1, len(cores) // workers)  # the same for all, so that the runs' times compare
    for worker in range(workers):
        environment = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(each))}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = gpus[worker % len(gpus)]
        shares.append(WorkerResources([cores[(worker * each + i) % len(cores)] for i in range(each)], environment))
    return shares
