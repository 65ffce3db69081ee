"""Figures of one group of results. A policy has the same colour in all of them."""

import itertools
from collections import Counter
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.figures.labels import distinct_labels, task_label
from analysis.figures.style import add_legend, colour, styled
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

# A task that was not sampled must not look like one with no progress. It is hatched in bars, and grey in the heat map.
_NOT_SAMPLED = "not sampled"
_HATCHED: dict[str, Any] = {"facecolor": "#f4f4f4", "edgecolor": "#b5b5b5", "hatch": "////", "linewidth": 0}
_GREY = "#c4c4c4"

_BAR_HEIGHT = 0.7
_CATEGORY_WIDTH = 0.8  # The bars of one category fill this much of its space.
_MAX_HEAT_MAP_TASKS = 150
_MAX_POLICIES_WITH_NUMBERS = 16  # With more policies, the heat map's cells show only their colour.
_DARK_CELL_PERCENT = 55  # Above this, a cell is dark enough to need white text.
_NUM_SURVIVAL_POINTS = 1024


@styled
def leaderboard(board: pl.DataFrame) -> Figure:
    """Draw a bar for each policy's score, with its interval. Its unknown points follow it, hatched."""
    figure, axes = _figure_with_rows(board["policy_name"].to_list())
    rows = range(len(board))
    scores = board["score"].to_numpy()
    if not board["complete"].all():
        axes.barh(rows, board["score_unknown"], _BAR_HEIGHT, left=scores, **_HATCHED)
        add_legend(figure, [Patch(**_HATCHED)], [_NOT_SAMPLED])
    errors = _error_bars(board, "score", scores)
    axes.barh(rows, scores, _BAR_HEIGHT, xerr=errors, color=[colour(row) for row in rows], capsize=3)

    has_intervals = board["score_low"].is_not_null().any()
    axes.set(xlabel="weighted score, with its 95% interval" if has_intervals else "weighted score", xlim=(0, None))
    return figure


@styled
def win_rates(board: pl.DataFrame) -> Figure:
    """Draw a bar for each policy's win rate, with its interval, and a diamond at its win rate by chance."""
    figure, axes = _figure_with_rows(board["policy_name"].to_list())
    rows = range(len(board))
    rates = board["win_rate"].to_numpy()
    errors = _error_bars(board, "win_rate", rates)
    axes.barh(rows, 100 * rates, _BAR_HEIGHT, xerr=100 * errors, color=[colour(row) for row in rows], capsize=3)
    diamonds = axes.plot(100 * board["chance"].to_numpy(), rows, "D", color="black", markerfacecolor="white")
    axes.set(xlabel="episodes won (%), with the 95% interval", xlim=(0, None))
    add_legend(figure, diamonds, ["by chance"])
    return figure


@styled
def categories(table: pl.DataFrame, policies: list[str]) -> Figure:
    """Draw each policy's progress in each category. Above the known progress, what is unknown is hatched."""
    names = table["category"].unique(maintain_order=True).to_list()
    figure = Figure((9, 3.4))
    axes = figure.subplots()
    left_edges = np.arange(len(names)) - _CATEGORY_WIDTH / 2
    width = _CATEGORY_WIDTH / len(policies)

    handles: list[Any] = []
    for index, policy in enumerate(policies):
        rows = table.filter(pl.col("policy_name") == policy)
        x = left_edges + (index + 0.5) * width
        # The table's progress is a mean over the sampled tasks. The bar spreads it over all of the category's tasks.
        fraction_sampled = 1 - rows["unknown"] / 100
        known = (rows["progress"].fill_null(0) * fraction_sampled).to_numpy()
        axes.bar(x, rows["unknown"], width, bottom=known, **_HATCHED)
        errors = _error_bars(rows, "progress", known)
        handles.append(axes.bar(x, known, width, yerr=errors, color=colour(index), error_kw={"linewidth": 0.8}))

    axes.set_xticks(range(len(names)), distinct_labels(names, max_length=20))
    axes.set(ylabel="mean task progress (%)", ylim=(0, None))
    if any(table["unknown"]):
        add_legend(figure, [*handles, Patch(**_HATCHED)], [*policies, _NOT_SAMPLED])
    else:
        add_legend(figure, handles, policies)
    return figure


@styled
def heat_map(standings: Standings) -> Figure:
    """Draw a cell for each task and policy, shaded by the mean progress."""
    policies = standings.policies
    tasks = _heat_map_tasks(standings)
    means = np.array([standings.samples[policy].means_or_nan for policy in policies])
    percent = 100 * means.T[tasks]  # [tasks, policies]

    figure = Figure((5.5 + 0.42 * len(policies), 1.6 + 0.17 * len(tasks)))
    axes = figure.subplots()
    shades = matplotlib.colormaps["YlGnBu"].with_extremes(bad=_GREY)
    image = axes.imshow(percent, cmap=shades, vmin=0, vmax=100, aspect="auto")
    if len(policies) <= _MAX_POLICIES_WITH_NUMBERS:
        for (row, col), value in np.ndenumerate(percent):
            text = "-" if np.isnan(value) else f"{value:.0f}"
            ink = "white" if value > _DARK_CELL_PERCENT else "black"
            axes.text(col, row, text, ha="center", va="center", size=7, color=ink)

    task_names = [f"{standings.categories[task]}: {task_label(standings.tasks[task])}" for task in tasks]
    axes.set_yticks(range(len(tasks)), distinct_labels(task_names, max_length=72), size=7)
    axes.set_xticks(range(len(policies)), distinct_labels(policies, max_length=28), rotation=45, ha="left")
    axes.xaxis.tick_top()
    if len(tasks) < len(standings.tasks):
        axes.set_xlabel(f"the {len(tasks)} tasks of most weight, of {len(standings.tasks)}")
    if np.isnan(percent).any():
        figure.legend([Patch(color=_GREY)], [_NOT_SAMPLED], loc="outside lower right")
    figure.colorbar(image, label="mean progress (%)", shrink=min(1, 20 / len(tasks)))  # It is at most 20 rows tall.
    return figure


def _heat_map_tasks(standings: Standings) -> list[int]:
    """Return the indices of the tasks of most weight, with the tasks of each category together."""
    heaviest = np.argsort(-standings.weights, kind="stable")[:_MAX_HEAT_MAP_TASKS]
    category_of = standings.categories.tolist()
    return sorted(heaviest.tolist(), key=lambda task: (category_of.index(category_of[task]), task))


@styled
def survival(standings: Standings) -> Figure:
    """Draw the percentage of each policy's agents that are still alive at each tick."""
    sorted_lifespans = [np.sort(standings.group.lifespans(policy)) for policy in standings.policies]
    longest = max(lifespans[-1] for lifespans in sorted_lifespans)
    ticks = np.linspace(0, longest - 1, _NUM_SURVIVAL_POINTS)
    figure = Figure((9, 3.4))
    axes = figure.subplots()

    handles = []
    for index, lifespans in enumerate(sorted_lifespans):
        num_dead = np.searchsorted(lifespans, ticks, side="right")
        handles += axes.plot(ticks, 100 - 100 * num_dead / len(lifespans), color=colour(index))
    axes.set(xlabel="tick", ylabel="alive (%)", ylim=(0, 101))
    axes.margins(x=0)
    add_legend(figure, handles, standings.policies)
    return figure


@styled
def causes_of_death(standings: Standings | WinStandings) -> Figure:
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
    figure, axes = _figure_with_rows(names)
    figure.set_size_inches(9, max(figure.get_figheight(), 1.9))  # The legend needs this much room.
    handles = []
    labels = []
    for cause, widths, left in zip(causes, percent, left_edges, strict=True):
        label, shade = _CAUSES[cause]
        handles.append(axes.barh(range(len(bars)), widths, _BAR_HEIGHT, left=left, color=shade))
        labels.append(label)
    axes.set(xlabel="lives (%)", xlim=(0, 100))
    add_legend(figure, handles, labels)
    return figure


def _figure_with_rows(names: list[str]) -> tuple[Figure, Axes]:
    """Return a figure for horizontal bars, with a row for each name from the top down."""
    figure = Figure((7.5, 0.9 + 0.32 * len(names)))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), distinct_labels(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    return figure, axes


def _error_bars(table: pl.DataFrame, column: str, bar_ends: np.ndarray) -> np.ndarray:
    """Return how far each interval reaches below and above its bar's end, as [2, bars].

    A missing interval gives NaN, which draws nothing.
    """
    below = bar_ends - table[f"{column}_low"].to_numpy()
    above = table[f"{column}_high"].to_numpy() - bar_ends
    return np.stack([below, above]).clip(0)
