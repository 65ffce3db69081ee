"""The whole training loop, beside the speed of a plain matrix product on the same machine."""

import sys
import time
import timeit
from typing import Any

import psutil
import torch

from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.workflows.training import make_trainer

_SIDE = 2048


def matmul_gflops() -> float:
    """The CPU's best of ten, for a float32 product."""
    square = torch.randn(_SIDE, _SIDE)
    return 2 * _SIDE**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=10)) / 1e9


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource  # which Windows lacks

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def bench_training(request: TrainingRequest, updates: int, warm_up: int) -> dict[str, Any]:
    gflops, settings = matmul_gflops(), request.settings
    with make_trainer(settings, curriculum=request.load_tasks(settings.run.curriculum)) as trainer:
        for _ in range(warm_up):
            trainer.update()
        began, steps_before = time.perf_counter(), trainer.agent_steps
        lines = [trainer.update() for _ in range(updates)]
        seconds, steps = time.perf_counter() - began, trainer.agent_steps - steps_before
    phases = [name for name in lines[0] if name.endswith("_time")]
    return {
        "agent": settings.agent.name,
        "device": torch.cuda.get_device_name() if trainer.device.type == "cuda" else "cpu",
        "steps_per_second": steps / seconds,
        "cpu_matmul_gflops": gflops,
        "peak_memory_mb": _peak_bytes() / 1e6,
        **{f"{name.split('/')[1]}_percent": 100 * sum(line[name] for line in lines) / seconds for name in phases},
        "agent_steps": steps,
    }
