"""Measure whether memory grows out of proportion with time, with the number of worlds, or with the episodes.

python benchmarks/memory.py time [RUN]    # over 30 minutes of training adept, or over a run that exists
python benchmarks/memory.py worlds        # with ten times the worlds and the batch
python benchmarks/memory.py episodes      # evaluating 20 and 2,000 episodes
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from reinforcement_learning.runs.run_files import METRICS_FILE, read_lines

NMMO_LAB = [sys.executable, "-m", "nmmo_lab"]
WINDOW_MINUTES = 5


def over_time(run: Path | None) -> None:
    if run is None:
        run = Path("runs/memory")
        flags = "-a adept --train.max-minutes 30 --train.total-timesteps 1e9 --no-track --train.no-verbose"
        subprocess.run([*NMMO_LAB, "train", "-n", run.name, *flags.split()], check=True)

    lines = list(read_lines(run / METRICS_FILE))
    megabytes = np.array([line["performance/memory_mb"] for line in lines])
    minutes = np.array([line["uptime"] / 60 for line in lines])
    window_starts = minutes // WINDOW_MINUTES * WINDOW_MINUTES
    for start in np.unique(window_starts):
        in_window = megabytes[window_starts == start]
        print(f"from minute {start:3.0f}: median {np.median(in_window):.0f} MB, peak {in_window.max():.0f} MB")


def with_more_worlds() -> None:
    for scale in (1, 10):
        num_worlds = 12 * scale
        bench = f"bench train -a swift --json --warm-up 1 --updates {20 // scale} --env.num-maps 16"
        bench += f" --train.num-envs {num_worlds} --train.batch-size {32768 * scale}"
        figures = json.loads(subprocess.check_output([*NMMO_LAB, *bench.split()]))
        speed = figures["steps_per_second"]
        print(f"{num_worlds} worlds: {speed:,.0f} steps/s, peak {figures['peak_memory_mb']:.0f} MB")


def with_more_episodes() -> None:
    for episodes in (20, 2000):
        with tempfile.TemporaryDirectory() as folder:
            command = [*NMMO_LAB, "evaluate", folder, "pve", "-n", str(episodes), "--yardstick", "random"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            peak_megabytes = usage.ru_maxrss * 1024 / 1e6  # Linux counts it in KiB.
            print(f"{episodes} episodes: exit status {status}, peak {peak_megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("growing", choices=("time", "worlds", "episodes"))
    parser.add_argument("run", type=Path, nargs="?", help="with `time`, the folder of a run that exists")
    options = parser.parse_args()
    if options.growing == "time":
        over_time(options.run)
    elif options.growing == "worlds":
        with_more_worlds()
    else:
        with_more_episodes()


if __name__ == "__main__":
    main()
