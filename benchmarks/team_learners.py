"""Train adept with each learner on King of the Hill, measure its wins against random play, and plot the curves.

    python benchmarks/team_learners.py train ppo mappo vdn qmix
    python benchmarks/team_learners.py evaluate
    python benchmarks/team_learners.py plot docs/learners.png

Times are the process's CPU seconds, so that other work on the machine counts for little. Use OMP_NUM_THREADS=1.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import nmmo_lab
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.policy_file import load_policy, save_policy
from analysis.figures.saving import save_figure
from analysis.figures.style import colour, styled
from reinforcement_learning.runs.run_files import model_files, read_lines

LEARNERS = ("ppo", "mappo", "vdn", "qmix")
GAME = "king_of_the_hill"
FOLDER = Path("runs/team_learners")
TIMED_METRICS_FILE = "timed.jsonl"
UPDATES_PER_POINT = 5

TRAIN_SETTINGS = {
    "num_envs": 6,
    "batch_size": 8192,
    "batch_rows": 128,
    "bptt_horizon": 8,
    "stagger_episodes": True,
    "pool_kernel": [0, 1],
    "pool_yardsticks": ["random"],
    "device": "cpu",
    "save_seconds": 600,
}


class CpuTimer:
    """A callback that writes each update's metrics to a file, with the CPU seconds so far.

    The clock starts after the first update, since that one loads or compiles the kernels.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._began: float | None = None

    def on_update(self, metrics: dict[str, Any]) -> None:
        if self._began is None:
            self._began = time.process_time()
        with self._path.open("a") as file:
            print(json.dumps(metrics | {"cpu_seconds": time.process_time() - self._began}), file=file)


def train(learner: str, steps: int, difficulty: str) -> None:
    if (FOLDER / learner).exists():
        sys.exit(f"Remove {FOLDER / learner} first: a run is timed in one piece.")
    learners_section = {learner: {"epsilon_steps": 80_000}} if learner in ("vdn", "qmix") else {}
    nmmo_lab.train(
        "adept",
        name=learner,
        track=False,
        callbacks=[CpuTimer(FOLDER / learner / TIMED_METRICS_FILE)],
        run={"learner": learner, "vectorization": "serial"},
        env={"game": GAME, "difficulty": difficulty},
        policy={"remembers_map": False},  # With a map, even an untrained adept would walk to the hill.
        train=TRAIN_SETTINGS | {"total_timesteps": steps, "data_dir": str(FOLDER)},
        **learners_section,
    )


def policy_file(name: str) -> Path:
    """Return a learner's last policy file. For "untrained", make a control that is like PPO's but for its weights."""
    if name != "untrained":
        return model_files(FOLDER / name)[-1]
    trained = load_policy(policy_file("ppo"))
    control = Policy.untrained(trained.agent, trained.network.shape, trained.wrapper.settings, trained.task_encoder)
    path = FOLDER / "untrained.pt"
    save_policy(control, path)
    return path


def evaluate(name: str, difficulty: str, episodes: int) -> None:
    lives = nmmo_lab.evaluate(
        {name: policy_file(name)},
        "pvp",
        episodes=episodes,
        yardsticks=["random"],
        env={"game": GAME, "difficulty": difficulty},
        run={"vectorization": "serial"},
        quiet=True,
    )
    for row in nmmo_lab.summarize(lives).iter_rows(named=True):
        interval = f"{row['win_rate_low']:.0%} to {row['win_rate_high']:.0%}"
        print(f"{row['policy_name']}: {row['wins']:g} of {row['episodes']} ({interval})", flush=True)


def print_cost(learner: str, lines: list[dict[str, Any]]) -> None:
    seconds = lines[-1]["cpu_seconds"]
    steps = lines[-1]["agent_step"] - lines[0]["agent_step"]
    peak_memory = max(line["performance/memory_mb"] for line in lines)
    print(f"{learner}: {seconds:.0f} s, {steps / seconds:,.0f} steps/s, {peak_memory:,.0f} MB")


def smoothed_curve(lines: list[dict[str, Any]], metric: str) -> tuple[list[float], list[float]]:
    """Return the CPU seconds and a metric, as means over groups of those updates that logged the metric."""
    logged = [line for line in lines if line.get(metric) is not None]
    groups = [logged[start : start + UPDATES_PER_POINT] for start in range(0, len(logged), UPDATES_PER_POINT)]
    seconds = [statistics.mean(line["cpu_seconds"] for line in group) for group in groups]
    values = [statistics.mean(line[metric] for line in group) for group in groups]
    return seconds, values


@styled
def plot() -> Figure:
    figure = Figure((6.4, 2.8))
    win_axes, return_axes = figure.subplots(1, 2)
    for index, learner in enumerate(LEARNERS):
        lines = list(read_lines(FOLDER / learner / TIMED_METRICS_FILE))
        print_cost(learner, lines)
        for axes, metric in ((win_axes, f"games/{GAME}/win_rate"), (return_axes, "return")):
            axes.plot(*smoothed_curve(lines, metric), "o-", color=colour(index), markersize=3, label=learner)
    for axes, label in ((win_axes, "share of training episodes won"), (return_axes, "an agent's return")):
        axes.set(xlabel="CPU seconds of training", ylabel=label, xlim=(0, None))
        axes.grid(axis="y", alpha=0.3)
    win_axes.legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("train", "evaluate", "plot"))
    parser.add_argument("names", nargs="*", help="learners, or the plot's file")
    parser.add_argument("--steps", type=int, default=1_200_000)
    parser.add_argument("--difficulty", default="fixed", help="ticks for which to hold the hill; fixed is 200")
    parser.add_argument("--episodes", type=int, default=40)
    options = parser.parse_args()

    if options.command == "plot":
        save_figure(plot(), Path(*options.names))
    elif options.command == "evaluate":
        for name in options.names or [*LEARNERS, "untrained"]:
            evaluate(name, options.difficulty, options.episodes)
    elif len(options.names) == 1:
        train(options.names[0], options.steps, options.difficulty)
    else:
        # Each learner trains in a process of its own, so that its peak memory is its own.
        flags = [f"--steps={options.steps}", f"--difficulty={options.difficulty}"]
        for name in options.names or LEARNERS:
            subprocess.run([sys.executable, __file__, "train", name, *flags], check=True)


if __name__ == "__main__":
    main()
