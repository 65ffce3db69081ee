"""Measure the whole training loop on one GPU, beside a plain matrix product. `make test-gpu` runs it.

python benchmarks/gpu.py [--kernels]
"""

import argparse
import gc
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.trainer_setup import make_trainer
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.trainer import Trainer


class Case(NamedTuple):
    """One row of the table."""

    flags: str
    warm_up_seconds: float  # Most CUDA graphs are captured in this time, which is not measured.
    measured_seconds: float


CASES = (
    Case("-a adept --preset gpu", 8, 8),
    Case("-a swift --preset gpu", 8, 8),
    Case("-a adept --preset gpu --train.num-envs 1024", 8, 8),
    Case("-a yaofeng --preset gpu", 12, 10),
    Case("-a yaofeng --train.bf16", 12, 10),
)
PHASES = ("engine", "acting", "bookkeeping", "learning")
KERNELS_LISTED = 25


def matmul_tflops(side: int = 8192, repeats: int = 50) -> float:
    """Return the speed of a large bfloat16 matrix product, which shows how fast this GPU is."""
    square = torch.randn(side, side, device="cuda", dtype=torch.bfloat16)
    for _ in range(2):  # The first round only warms up.
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(repeats):
            square @ square
        torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    return repeats * 2 * side**3 / seconds / 1e12


@contextmanager
def sampling_utilization() -> Iterator[list[int]]:
    """Give a list that gets, when the block ends, nvidia-smi's readings of the percent of time that a kernel ran."""
    gpu = f"GPU-{torch.cuda.get_device_properties(None).uuid}"
    command = [
        "nvidia-smi",
        f"--id={gpu}",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "--loop-ms=100",
    ]
    readings: list[int] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:
        try:
            yield readings
        finally:
            sampler.terminate()
        readings += map(int, sampler.communicate()[0].split())


def time_updates(trainer: Trainer, min_seconds: float) -> dict[str, str]:
    """Train for a while, and return the steps a second, how busy the GPU was, and each phase's share of the time."""
    steps_before = trainer.agent_steps
    updates = []
    with sampling_utilization() as utilization:
        began = time.perf_counter()
        while time.perf_counter() - began < min_seconds:
            updates.append(trainer.update())
        seconds = time.perf_counter() - began

    cells = {
        "Steps a second": f"{(trainer.agent_steps - steps_before) / seconds:,.0f}",
        "GPU busy": f"{statistics.mean(utilization):.0f}%",
    }
    for phase in PHASES:
        phase_seconds = sum(metrics[f"performance/{phase}_time"] for metrics in updates)
        cells[phase.title()] = f"{phase_seconds / seconds:.0%}"
    return cells


def print_kernels(trainer: Trainer) -> None:
    """Profile one update, and list the kernels that take the most time."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        trainer.update()
    kernels = sorted(profiler.key_averages(), key=lambda kernel: kernel.device_time_total, reverse=True)
    total_microseconds = sum(kernel.device_time_total for kernel in kernels)
    for kernel in kernels[:KERNELS_LISTED]:
        print(f"{kernel.device_time_total / total_microseconds:5.1%} in {kernel.count:>5} of {kernel.key[:150]}")


def seconds_to_save(trainer: Trainer) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        RunFolder(Path(folder)).save_state(trainer.state_dict())
        return time.perf_counter() - began


def measure(case: Case, list_kernels: bool) -> dict[str, str]:
    """Return a case's row of the table, by column."""
    print(f"Measuring {case.flags}", flush=True)
    gc.collect()  # The last case's tensors would otherwise count towards this one's memory.
    torch.cuda.reset_peak_memory_stats()
    settings = request_from_flags([*case.flags.split(), "--train.device=cuda"]).settings
    with make_trainer(settings) as trainer:
        while trainer.uptime < case.warm_up_seconds:
            trainer.update()
        row = {"Flags": f"`{case.flags}`", "Worlds": str(settings.train.num_envs)}
        row |= time_updates(trainer, case.measured_seconds)
        if list_kernels:
            print_kernels(trainer)
        row["Seconds to save"] = f"{seconds_to_save(trainer):.1f}"
    row["GPU GB"] = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", action="store_true", help="also list the kernels that take the most time")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch finds no CUDA GPU")

    rows = [measure(case, arguments.kernels) for case in CASES]
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}: {matmul_tflops():.0f} TFLOPS in bf16\n")
    header = list(rows[0])
    for cells in (header, ["---"] * len(header), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
