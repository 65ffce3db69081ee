"""Plot the held-out PvE score against training time, for runs whose policy files have been evaluated and summarized.

    python benchmarks/plot_score.py docs/score.png FOLDER RUN ...

The policies of FOLDER, which have been evaluated and summarized too, are drawn as level lines.
"""

import argparse
import statistics
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.saving import save_figure
from analysis.figures.style import colour, styled
from reinforcement_learning.runs.run_files import METRICS_FILE, read_lines


def leaderboard(folder: Path) -> pl.DataFrame:
    return pl.read_csv(folder / "leaderboard.tsv", separator="\t").filter(mode="pve").sort("policy_name")


def training_minutes(run: Path) -> dict[str, float]:
    """Return how long each of a run's policies took to train, by its name.

    That is reckoned at the run's median speed, so that other work on the machine does not count.
    """
    lines = list(read_lines(run / METRICS_FILE))
    steps_per_second = statistics.median(line["SPS"] for line in lines)
    return {f"model_{line['update']:06d}": line["agent_step"] / steps_per_second / 60 for line in lines}


def draw_run(axes: Axes, run: Path, color: str) -> None:
    board = leaderboard(run)
    minutes_of_policy = training_minutes(run)
    minutes = [minutes_of_policy[name] for name in board["policy_name"]]
    axes.plot(minutes, board["score"], "o-", color=color, markersize=4)
    axes.fill_between(minutes, board["score_low"], board["score_high"], color=color, alpha=0.2, linewidth=0)
    last_point = (minutes[-1], board["score"][-1])
    axes.annotate(run.name, last_point, xytext=(6, -3), textcoords="offset points", color=color)


def draw_level_lines(axes: Axes, folder: Path) -> None:
    for name, score in leaderboard(folder).select("policy_name", "score").iter_rows():
        axes.axhline(score, color="grey", linestyle="--", linewidth=1)
        label = f"{name}, as shipped"
        axes.annotate(label, (0.99, score - 2), xycoords=("axes fraction", "data"), ha="right", va="top")


@styled
def plot(folder: Path, runs: list[Path]) -> Figure:
    figure = Figure((6.4, 3.0))
    axes = figure.subplots()
    for index, run in enumerate(runs):
        draw_run(axes, run, colour(index))
    draw_level_lines(axes, folder)
    axes.set(xlabel="minutes of training on one CPU core", ylabel="held-out PvE score", xlim=(0, None), ylim=(0, 100))
    axes.grid(axis="y", alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("picture", type=Path, help="the file to write")
    parser.add_argument("folder", type=Path, help="a folder of policies")
    parser.add_argument("runs", type=Path, nargs="*")
    options = parser.parse_args()
    save_figure(plot(options.folder, options.runs), options.picture)


if __name__ == "__main__":
    main()
