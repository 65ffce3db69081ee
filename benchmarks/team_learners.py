"""Train adept with each learner on King of the Hill, play it against the random yardstick, and plot the curves.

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

import numpy as np
from matplotlib.figure import Figure

import nmmo_lab
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.policy_file import load_policy, save_policy
from analysis.figures.style import colour, save_figure, styled
from reinforcement_learning.runs.run_files import model_files, read_lines

LEARNERS, GAME, FOLDER = ("ppo", "mappo", "vdn", "qmix"), "king_of_the_hill", Path("runs/team_learners")
TRAIN = {"num_envs": 6, "batch_size": 8192, "batch_rows": 128, "bptt_horizon": 8, "stagger_episodes": True}
TRAIN |= {"pool_kernel": [0, 1], "pool_yardsticks": ["random"], "device": "cpu", "save_seconds": 600}
TIMED = "timed.jsonl"


class Timer:
    """The first update is not timed, since it loads or compiles the kernels."""

    def __init__(self, path: Path) -> None:
        self._path, self._began = path, 0.0

    def on_update(self, metrics: dict[str, Any]) -> None:
        self._began = self._began or time.process_time()
        with self._path.open("a") as file:
            print(json.dumps(metrics | {"cpu_seconds": time.process_time() - self._began}), file=file)


def train(learner: str, steps: int, difficulty: str) -> None:
    if (FOLDER / learner).exists():
        sys.exit(f"Remove {FOLDER / learner} first: a run is timed in one piece.")
    own = {learner: {"epsilon_steps": 80_000}} if learner in ("vdn", "qmix") else {}
    nmmo_lab.train(
        "adept",
        name=learner,
        track=False,
        callbacks=[Timer(FOLDER / learner / TIMED)],
        run={"learner": learner, "vectorization": "serial"},
        env={"game": GAME, "difficulty": difficulty},
        policy={"remembers_map": False},  # or even an untrained adept would walk to the hill
        train=TRAIN | {"total_timesteps": steps, "data_dir": str(FOLDER)},
        **own,
    )


def untrained_like(path: Path) -> Path:
    like, control = load_policy(path), FOLDER / "untrained.pt"
    save_policy(Policy.untrained(like.agent, like.network.shape, like.wrapper.settings, like.task_encoder), control)
    return control


def evaluate(names: list[str], difficulty: str, episodes: int) -> None:
    for name in names:
        path = model_files(FOLDER / name.replace("untrained", "ppo"))[-1]
        policy = {name: untrained_like(path) if name == "untrained" else path}
        lives = nmmo_lab.evaluate(
            policy,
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


@styled
def plot() -> Figure:
    figure = Figure((6.4, 2.8))
    wins, returns = figure.subplots(1, 2)
    for index, learner in enumerate(LEARNERS):
        lines = list(read_lines(FOLDER / learner / TIMED))
        seconds, steps = lines[-1]["cpu_seconds"], lines[-1]["agent_step"] - lines[0]["agent_step"]
        memory = max(line["performance/memory_mb"] for line in lines)
        print(f"{learner}: {seconds:.0f} s, {steps / seconds:,.0f} steps/s, {memory:,.0f} MB")
        for axes, key in ((wins, f"games/{GAME}/win_rate"), (returns, "return")):
            known = [line for line in lines if line.get(key) is not None]
            groups = [known[start : start + 5] for start in range(0, len(known), 5)]
            points = [[statistics.mean(line[name] for line in own) for name in ("cpu_seconds", key)] for own in groups]
            axes.plot(*np.transpose(points), "o-", color=colour(index), markersize=3, label=learner)
    for axes, label in ((wins, "share of training episodes won"), (returns, "an agent's return")):
        axes.set(xlabel="CPU seconds of training", ylabel=label, xlim=(0, None))
        axes.grid(axis="y", alpha=0.3)
    wins.legend(loc="lower right")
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
        evaluate(options.names or [*LEARNERS, "untrained"], options.difficulty, options.episodes)
    elif len(options.names) == 1:
        train(options.names[0], options.steps, options.difficulty)
    else:  # a process for each, whose memory is its own
        for name in options.names or LEARNERS:
            flags = f"--steps={options.steps}", f"--difficulty={options.difficulty}"
            subprocess.run([sys.executable, __file__, "train", name, *flags], check=True)


if __name__ == "__main__":
    main()
