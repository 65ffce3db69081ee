"""Figures of one group of results. Each shows the numbers of the table beside it."""

import itertools
from collections import Counter
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.figures import style
from analysis.figures.labels import distinct_labels, task_labels
from analysis.figures.style import PAPER_WIDTH, PLOT_HEIGHT, Shades, add_legend, figure_with_rows, styled
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings

# Each cause of death has a label and a colour. They are stacked in this order.
_CAUSES = {
    "survived": ("alive at the end", "#cfd8dc"),
    "agent": ("killed by an agent", "#d1495b"),
    "npc": ("killed by an NPC", "#7b2d43"),
    "fog": ("fog", "#8d6cab"),
    "king died": ("its king died", "#424242"),
    "starved": ("starved", "#edae49"),
    "dehydrated": ("dehydrated", "#30638e"),
    "starved and dehydrated": ("starved and dehydrated", "#66a182"),
}

# A mean that leaves out tasks which were never drawn is hatched. In the heat map, such a task is grey.
_HATCHED: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
_PARTLY_DRAWN = "some tasks never drawn"
_GREY = "#c4c4c4"
_ERROR_BARS: dict[str, Any] = {"fmt": "none", "ecolor": "black", "elinewidth": 0.8}

_BAR_HEIGHT = 0.7
_CATEGORY_WIDTH = 0.8  # The bars of one category fill this much of its space.
_MAX_HEAT_MAP_TASKS = 150
_TASK_LABEL_SHARE = 0.52  # Of the heat map's width.
_CATEGORY_LABEL_WIDTH = 0.7  # In inches.
_MIN_CELL_WIDTH_FOR_NUMBER = 0.19  # In inches. A narrower cell shows only its colour.
_DARK_CELL_PERCENT = 55  # Above this, a cell is dark enough to need white text.
_NUM_SURVIVAL_POINTS = 1024


@styled
def leaderboard(standings: Standings, board: pl.DataFrame, shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw a bar for what each policy is ranked by, which is its score on the tasks that it drew, with its interval."""
    figure, [axes] = figure_with_rows(standings.policies, width)
    scores = np.array([standings.score_on_drawn_tasks(policy) for policy in standings.policies], float)
    for row, (policy, is_complete) in enumerate(board["policy_name", "complete"].iter_rows()):
        axes.barh(row, scores[row], _BAR_HEIGHT, color=shades[policy], **({} if is_complete else _HATCHED))
    axes.errorbar(scores, range(len(board)), xerr=_error_bars(board, "score", scores), capsize=3, **_ERROR_BARS)

    label = "score" if board["complete"].all() else "score on drawn tasks"
    if board["score_low"].is_not_null().any():
        label += ", 95% interval"
    axes.set(xlabel=label, xlim=(0, None))
    if not board["complete"].all():
        add_legend(figure, [Patch(facecolor=_GREY, **_HATCHED)], [_PARTLY_DRAWN])
    return figure


@styled
def win_rates(board: pl.DataFrame, shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw a bar for each policy's win rate, with its interval, and a diamond at its win rate by chance."""
    policies = board["policy_name"].to_list()
    figure, [axes] = figure_with_rows(policies, width)
    rows = range(len(board))
    rates = board["win_rate"].to_numpy()
    axes.barh(rows, 100 * rates, _BAR_HEIGHT, color=[shades[policy] for policy in policies])
    axes.errorbar(100 * rates, rows, xerr=100 * _error_bars(board, "win_rate", rates), capsize=3, **_ERROR_BARS)
    chances = 100 * board["chance"].to_numpy()
    diamonds = axes.plot(chances, rows, "D", color="black", markerfacecolor="white", markersize=5, clip_on=False)
    axes.set(xlabel="win rate (%), 95% interval", xlim=(0, min(axes.get_xlim()[1], 100)))
    add_legend(figure, diamonds, ["by chance"])
    return figure


@styled
def categories(table: pl.DataFrame, shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw each policy's mean progress on the tasks that it drew in each category, with its interval."""
    names = table["category"].unique(maintain_order=True).to_list()
    rows_by_policy = table.partition_by("policy_name")
    figure = Figure((width, PLOT_HEIGHT))
    axes = figure.subplots()
    left_edges = np.arange(len(names)) - _CATEGORY_WIDTH / 2
    bar_width = _CATEGORY_WIDTH / len(rows_by_policy)

    keys = {}
    for index, rows in enumerate(rows_by_policy):
        policy = rows["policy_name"][0]
        x = left_edges + (index + 0.5) * bar_width
        progress = rows["progress"].to_numpy()  # It is NaN where no task was drawn.
        bars = axes.bar(x, progress, bar_width, color=shades[policy])
        for bar in itertools.compress(bars, rows["unknown"]):
            bar.set(**_HATCHED)
        axes.errorbar(x, progress, yerr=_error_bars(rows, "progress", progress), **_ERROR_BARS)
        for position in x[np.isnan(progress)]:
            axes.text(position, 0, "?", color=shades[policy], ha="center", va="bottom", weight="bold")
        keys[policy] = Patch(color=shades[policy])

    labels = distinct_labels(names, max_length=20)
    is_crowded = max(map(len, labels)) * len(labels) > width * style.CHARACTERS_PER_INCH
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), labels, **slant)
    axes.set(ylabel="mean task progress (%)", xlim=(-0.5, len(names) - 0.5), ylim=(0, None))
    if any(table["unknown"]):
        add_legend(figure, [*keys.values(), Patch(facecolor=_GREY, **_HATCHED)], [*keys, _PARTLY_DRAWN])
    else:
        add_legend(figure, list(keys.values()), list(keys))
    return figure


@styled
def heat_map(standings: Standings, width: float = PAPER_WIDTH) -> Figure:
    """Draw a cell for each task and policy, shaded by the mean progress."""
    policies = standings.policies
    tasks = _heat_map_tasks(standings)
    means = np.array([standings.samples[policy].means_or_nan for policy in policies])
    percent = 100 * means.T[tasks]  # [tasks, policies]

    words = task_labels(standings.tasks)
    task_names = style.wrapped_labels([words[task] for task in tasks], _TASK_LABEL_SHARE * width)
    policy_names = distinct_labels(policies, max_length=28)
    row_height = 0.115 * style.most_lines(task_names)
    heading_height = max(map(len, policy_names)) / style.CHARACTERS_PER_INCH
    figure = Figure((width, 0.8 + heading_height + row_height * len(tasks)))
    axes = figure.subplots()

    shades = matplotlib.colormaps["YlGnBu"].with_extremes(bad=_GREY)
    image = axes.imshow(percent, cmap=shades, vmin=0, vmax=100, aspect="auto", interpolation="none")
    cells_width = (1 - _TASK_LABEL_SHARE) * width - _CATEGORY_LABEL_WIDTH
    if cells_width / len(policies) >= _MIN_CELL_WIDTH_FOR_NUMBER:
        for (row, col), value in np.ndenumerate(percent):
            text = "?" if np.isnan(value) else f"{value:.0f}"
            ink = "white" if value > _DARK_CELL_PERCENT else "black"
            axes.text(col, row, text, ha="center", va="center_baseline", size=7, color=ink, in_layout=False)

    axes.set_yticks(range(len(tasks)), task_names, size=7)
    axes.set_xticks(range(len(policies)), policy_names, rotation=90)
    axes.xaxis.tick_top()
    _mark_categories(axes, standings.categories[tasks].tolist())
    if len(tasks) < len(standings.tasks):
        axes.set_ylabel(f"the {len(tasks)} tasks of most weight, of {len(standings.tasks)}")
    if np.isnan(percent).any():
        add_legend(figure, [Patch(color=_GREY)], ["never drawn"])
    # The colour bar's size and its gap are given as shares of the panel, which is as tall as its rows.
    bar_share = 0.1 / (row_height * len(tasks))
    figure.colorbar(image, label="mean progress (%)", location="bottom", fraction=bar_share, pad=bar_share / 2)
    return figure


def _mark_categories(axes: Axes, category_of_row: list[str]) -> None:
    """Draw a line above each category of a heat map, and name it beside its first row."""
    names = list(dict.fromkeys(category_of_row))
    first_rows = [category_of_row.index(name) for name in names]
    for row in first_rows:
        axes.axhline(row - 0.5, color="black", linewidth=0.6)
    right = axes.secondary_yaxis("right")
    right.set_yticks(first_rows, distinct_labels(names, max_length=12), size=7, style="italic")
    right.tick_params(length=0)


def _heat_map_tasks(standings: Standings) -> list[int]:
    """Return the indices of the tasks of most weight, with the tasks of each category together."""
    heaviest = np.argsort(-standings.weights, kind="stable")[:_MAX_HEAT_MAP_TASKS]
    category_of = standings.categories.tolist()
    return sorted(heaviest.tolist(), key=lambda task: (category_of.index(category_of[task]), task))


@styled
def survival(standings: Standings, shades: Shades, width: float = PAPER_WIDTH) -> Figure:
    """Draw the percentage of each policy's agents that are still alive at each tick."""
    sorted_lifespans = {policy: np.sort(standings.group.lifespans(policy)) for policy in standings.policies}
    longest = max(lifespans[-1] for lifespans in sorted_lifespans.values())
    ticks = np.linspace(0, longest - 1, _NUM_SURVIVAL_POINTS)
    figure = Figure((width, PLOT_HEIGHT))
    axes = figure.subplots()

    handles = []
    for policy, lifespans in sorted_lifespans.items():
        num_dead = np.searchsorted(lifespans, ticks, side="right")
        handles += axes.plot(ticks, 100 - 100 * num_dead / len(lifespans), color=shades[policy])
    axes.set(xlabel="tick", ylabel="alive (%)", ylim=(0, 101))
    axes.margins(x=0)
    add_legend(figure, handles, standings.policies)
    return figure


@styled
def causes_of_death(standings: Standings | WinStandings, width: float = PAPER_WIDTH) -> Figure:
    """Draw a stacked bar of how each policy's lives ended.

    Files that record no killer had an earlier definition of the causes, so their lives get a bar of their own.
    """
    counts: Counter[tuple[str, str, bool]] = Counter()
    for repeat in standings.repeats:
        if repeat.deaths is not None:
            for policy, cause, is_earlier, num_lives in repeat.deaths.iter_rows():
                counts[policy, cause, is_earlier] += num_lives

    bars_with_lives = {(policy, is_earlier) for policy, _, is_earlier in counts}
    bars = [bar for bar in itertools.product(standings.policies, (False, True)) if bar in bars_with_lives]
    causes_with_lives = {cause for _, cause, _ in counts}
    causes = [cause for cause in _CAUSES if cause in causes_with_lives]

    lives = np.zeros((len(causes), len(bars)))
    for row, cause in enumerate(causes):
        lives[row] = [counts[policy, cause, is_earlier] for policy, is_earlier in bars]
    percent = 100 * lives / lives.sum(axis=0).clip(1)
    left_edges = percent.cumsum(axis=0) - percent

    names = [f"{policy} (earlier definition)" if is_earlier else policy for policy, is_earlier in bars]
    figure, [axes] = figure_with_rows(names, width)
    handles = []
    labels = []
    for cause, widths, left in zip(causes, percent, left_edges, strict=True):
        label, shade = _CAUSES[cause]
        handles.append(axes.barh(range(len(bars)), widths, _BAR_HEIGHT, left=left, color=shade))
        labels.append(label)
    axes.set(xlabel="lives (%)", xlim=(0, 100))
    add_legend(figure, handles, labels)
    return figure


def _error_bars(table: pl.DataFrame, column: str, bar_ends: np.ndarray) -> np.ndarray:
    """Return how far each interval reaches below and above its bar's end, as [2, bars].

    A missing interval gives NaN, which draws nothing.
    """
    below = bar_ends - table[f"{column}_low"].to_numpy()
    above = table[f"{column}_high"].to_numpy() - bar_ends
    return np.stack([below, above]).clip(0)
