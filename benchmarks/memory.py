"""Whether memory and time stay in proportion.

python benchmarks/memory.py time [RUN]    over 30 minutes of training swift, or over a run that exists
python benchmarks/memory.py worlds        with ten times the worlds and the batch
python benchmarks/memory.py episodes      evaluating 20 and 2,000 episodes
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from reinforcement_learning.runs.run_files import METRICS_FILE, read_lines

COMMAND = [sys.executable, "-m", "nmmo_lab"]
WINDOW_MINUTES = 5


def over_time(run: str | None = None) -> None:
    if run is None:
        flags = ["-a", "swift", "-n", "memory", "--train.max-minutes", "30", "--train.total-timesteps", "1e9"]
        subprocess.run([*COMMAND, "train", *flags, "--no-track", "--train.no-verbose"], check=True)
    lines = list(read_lines(Path(run or "runs/memory", METRICS_FILE)))
    minutes, memory = np.array([(line["uptime"] / 60, line["performance/memory_mb"]) for line in lines]).T
    for window in np.unique(minutes // WINDOW_MINUTES):
        own = memory[minutes // WINDOW_MINUTES == window]
        print(f"from minute {window * WINDOW_MINUTES:3.0f}: median {np.median(own):.0f} MB, peak {own.max():.0f} MB")


def with_worlds() -> None:
    for times in (1, 10):
        flags = ["--train.num-envs", str(12 * times), "--train.batch-size", str(32768 * times), "--env.num-maps", "16"]
        bench = [*COMMAND, "bench", "train", "-a", "swift", "--json", "--warm-up", "1", "--updates", str(20 // times)]
        figures = json.loads(subprocess.check_output([*bench, *flags]))
        print(
            f"{12 * times} worlds: {figures['steps_per_second']:,.0f} steps/s, peak {figures['peak_memory_mb']:.0f} MB"
        )


def with_episodes() -> None:
    for episodes in (20, 2000):
        with tempfile.TemporaryDirectory() as folder:
            flags = [folder, "pve", "-n", str(episodes), "--yardstick", "random"]
            process = subprocess.Popen([*COMMAND, "evaluate", *flags], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            print(f"{episodes} episodes: exit status {status}, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    {"time": over_time, "worlds": with_worlds, "episodes": with_episodes}[sys.argv[1]](*sys.argv[2:])
