"""The whole training loop on one GPU, beside a plain matrix product. `make test-gpu` runs it.

python benchmarks/gpu.py [--kernels]
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from reinforcement_learning.runs.run_folder import RunFolder

# Flags; seconds of training before the clock starts, in which most graphs are captured; seconds on the clock
CASES = (
    ("-a swift --preset gpu", 8, 8),
    ("-a swift --preset gpu --train.num-envs 1024", 4, 3),
    ("-a yaofeng --preset gpu", 12, 10),
    ("-a yaofeng --train.bf16", 12, 10),
)
PHASES = ("engine", "acting", "bookkeeping", "learning")


def matmul_tflops(side: int = 8192, repeats: int = 50) -> float:
    square = torch.randn(side, side, device="cuda", dtype=torch.bfloat16)
    for _ in range(2):  # the first round warms up
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(repeats):
            square @ square
        torch.cuda.synchronize()
    return repeats * 2 * side**3 / (time.perf_counter() - began) / 1e12


def measure(flags: str, warm_up: float, seconds: float, kernels: bool) -> list[str]:
    torch.cuda.reset_peak_memory_stats()
    with make_trainer(request_from_flags([*flags.split(), "--train.device=cuda"]).settings) as trainer:
        while trainer.uptime < warm_up:
            trainer.update()
        began, steps_before, lines = time.perf_counter(), trainer.agent_steps, []
        while (spent := time.perf_counter() - began) < seconds:
            lines.append(trainer.update())
        steps = trainer.agent_steps - steps_before
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            trainer.update()
        events = sorted(profiler.key_averages(), key=lambda event: -event.device_time_total)
        busy = sum(event.device_time_total for event in events)
        ceiling = (trainer.agent_steps - steps_before - steps) / busy * 1e6
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            RunFolder(Path(folder)).save_state(trainer.state_dict())
            saving = time.perf_counter() - began
    for event in events[: 25 * kernels]:
        print(f"{flags}: {event.device_time_total / busy:5.1%} in {event.count:>5} of {event.key[:150]}")
    shares = [sum(line[f"performance/{phase}_time"] for line in lines) / spent for phase in PHASES]
    figures = f"{steps / spent:,.0f}", *(f"{share:.0%}" for share in shares), f"{ceiling:,.0f}"
    return [f"`{flags}`", *figures, f"{torch.cuda.max_memory_allocated() / 1e9:.1f}", f"{saving:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", action="store_true", help="also list the kernels that take the most time")
    show_kernels = parser.parse_args().kernels
    if not torch.cuda.is_available():
        parser.error("torch finds no CUDA GPU")
    rows = [measure(*case, show_kernels) for case in CASES]
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}: {matmul_tflops():.0f} TFLOPS in bf16\n")
    names = ["Flags", "Steps a second", *map(str.title, PHASES), "If the GPU never waited", "GPU GB", "Seconds to save"]
    print(*(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows)), sep="\n")
