"""Held-out PvE score against training time, for runs whose policy files have been evaluated and summarized.

python benchmarks/plot_score.py docs/score.png FOLDER RUN ...

The policies of FOLDER, evaluated likewise, are drawn as level lines.
"""

import statistics
import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from analysis.figures.style import colour, save_figure, styled
from reinforcement_learning.runs.run_files import METRICS_FILE, read_lines


def leaderboard(folder: Path) -> pl.DataFrame:
    return pl.read_csv(folder / "leaderboard.tsv", separator="\t").filter(mode="pve").sort("policy_name")


@styled
def plot(folder: Path, runs: list[Path]) -> Figure:
    figure = Figure((6.4, 3.0))
    axes = figure.subplots()
    for index, run in enumerate(runs):
        lines = list(read_lines(run / METRICS_FILE))
        speed = statistics.median(line["SPS"] for line in lines)  # so that other work on the machine does not count
        minutes = {f"model_{line['update']:06d}": line["agent_step"] / speed / 60 for line in lines}
        board = leaderboard(run)
        times = [minutes[name] for name in board["policy_name"]]
        axes.plot(times, board["score"], "o-", color=colour(index), markersize=4)
        axes.fill_between(times, board["score_low"], board["score_high"], color=colour(index), alpha=0.2, linewidth=0)
        axes.annotate(
            run.name, (times[-1], board["score"][-1]), (6, -3), textcoords="offset points", color=colour(index)
        )
    for name, score in leaderboard(folder).select("policy_name", "score").iter_rows():
        axes.axhline(score, color="grey", linestyle="--", linewidth=1)
        axes.annotate(
            f"{name}, as shipped", (0.99, score - 2), xycoords=("axes fraction", "data"), ha="right", va="top"
        )
    axes.set(xlabel="minutes of training on one CPU core", ylabel="held-out PvE score", xlim=(0, None), ylim=(0, 100))
    axes.grid(axis="y", alpha=0.3)
    return figure


if __name__ == "__main__":
    save_figure(plot(Path(sys.argv[2]), [Path(run) for run in sys.argv[3:]]), Path(sys.argv[1]))
