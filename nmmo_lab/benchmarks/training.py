"""The speed of the whole training loop, beside that of a plain matrix product, by which machines can be compared."""

import functools
import sys
import time
import timeit
from typing import Any

import psutil
import torch

from curriculum_generation.curriculum import Curriculum
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.processes.leader import on_all_cores
from nmmo_lab.workflows.population_setup import trainer_for
from reinforcement_learning.hardware.ranks import Ranks

_SIDE = 2048  # The product is of two square matrices of this side.


def bench_training(request: TrainingRequest, updates: int, warm_up: int) -> dict[str, Any]:
    """Time some updates, after `warm_up` untimed ones. Return the speed, the memory and each phase's percentage."""
    gflops = matmul_gflops()
    curriculum = request.load_tasks(request.settings.run.curriculum).for_games(request.settings.env)
    measure = functools.partial(_measure, updates, warm_up)
    with on_all_cores(request, curriculum, measure) as ranks:
        return measure(request, curriculum, ranks) | {"cpu_matmul_gflops": gflops}


def _measure(
    updates: int, warm_up: int, request: TrainingRequest, curriculum: Curriculum, ranks: Ranks
) -> dict[str, Any]:
    """Train and return the figures. Every rank calls this."""
    with trainer_for(request, curriculum, ranks=ranks) as trainer:
        for _ in range(warm_up):
            trainer.update()
        steps_before = trainer.agent_steps
        began = time.perf_counter()
        metrics_lines = [trainer.update() for _ in range(updates)]
        seconds = time.perf_counter() - began
        steps = trainer.agent_steps - steps_before

    return {
        "agent": ",".join(member.settings.agent.name for member in request.members.values()),
        "device": torch.cuda.get_device_name() if trainer.device.type == "cuda" else "cpu",
        "processes": ranks.count,
        "steps_per_second": steps / seconds,
        "peak_memory_mb": sum(ranks.all_gather(_peak_bytes())) / 1e6,
        **_phase_percentages(metrics_lines, seconds),
        "agent_steps": steps,
    }


def matmul_gflops() -> float:
    """Return the CPU's speed at a float32 matrix product, as the best of ten."""
    square = torch.randn(_SIDE, _SIDE)
    best_seconds = min(timeit.repeat(lambda: square @ square, number=1, repeat=10))
    operations = 2 * _SIDE**3  # Each term of each sum takes a multiplication and an addition.
    return operations / best_seconds / 1e9


def _phase_percentages(metrics_lines: list[dict[str, Any]], total_seconds: float) -> dict[str, float]:
    """Return the percentage of the time that each phase took. `performance/X_time` becomes `X_time_percent`."""
    percentages = {}
    for metric in metrics_lines[0]:
        if metric.startswith("performance/") and metric.endswith("_time"):
            phase = metric.split("/")[1]
            phase_seconds = sum(line[metric] for line in metrics_lines)
            percentages[f"{phase}_percent"] = 100 * phase_seconds / total_seconds
    return percentages


def _peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset

    import resource  # Windows does not have this module.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024  # macOS gives bytes, and Linux kibibytes.
