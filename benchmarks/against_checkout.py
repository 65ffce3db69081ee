"""Training speed beside that of another checkout. The two take updates in turn, so a machine's moods affect both alike.

git worktree add ../baseline c1df75e
python benchmarks/against_checkout.py ../baseline WARM_UP UPDATES [FLAGS OF train.py ...]
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

WORKER = """
import sys
try:
    from nmmo_lab.cli.training_flags import request_from_flags
    from nmmo_lab.workflows.training import make_trainer
except ModuleNotFoundError:  # a checkout of commit 863cbca or earlier
    from nmmo_lab.arguments import Parser
    from nmmo_lab.config.request import read_request
    from nmmo_lab.training import make_trainer
    request_from_flags = lambda flags: read_request(Parser("worker"), flags)
with make_trainer(request_from_flags(sys.argv[1:]).settings) as trainer:
    for _ in sys.stdin:
        steps, line = trainer.agent_steps, trainer.update()
        print(trainer.agent_steps - steps, line["SPS"], line["performance/memory_mb"], flush=True)
"""


def start(checkout: Path, flags: list[str]) -> subprocess.Popen[str]:
    command, variables = [sys.executable, "-c", WORKER, *flags], os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=checkout, env=variables
    )


def update(worker: subprocess.Popen[str]) -> list[float]:
    print(file=worker.stdin, flush=True)
    return [float(figure) for figure in worker.stdout.readline().split()]


if __name__ == "__main__":
    baseline, warm_up, updates, *flags = sys.argv[1:]
    with start(Path(baseline), flags) as theirs, start(Path(__file__).parents[1], flags) as ours:
        pairs = [(update(theirs), update(ours)) for _ in range(int(warm_up) + int(updates))][int(warm_up) :]
    speeds = []
    for name, lines in zip((baseline, "this checkout"), zip(*pairs, strict=True), strict=True):
        speeds.append(sum(steps for steps, *_ in lines) / sum(steps / speed for steps, speed, _ in lines))
        print(f"{name}: {speeds[-1]:,.0f} steps a second, at most {max(line[2] for line in lines):,.0f} MB")
    ratios = [new[1] / old[1] for old, new in pairs]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}, median {statistics.median(ratios):.2f}"
    print(f"{speeds[1] / speeds[0]:.2f} times; by update {spread}")
