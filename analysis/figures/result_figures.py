"""Figures of one group's results. A policy has the same colour in all of them."""

import itertools
import re
from collections import Counter
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.figures.style import add_legend, colour, labels, styled
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings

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
_MOST_TASKS = 150
_UNKNOWN: dict[str, Any] = {"facecolor": "#f4f4f4", "edgecolor": "#b5b5b5", "hatch": "////", "linewidth": 0}
_NOT_SAMPLED, _GREY = "not sampled", "#c4c4c4"


def _errors(table: pl.DataFrame, name: str, ends: np.ndarray) -> np.ndarray:
    """From the bars' `ends` to their intervals' ends. NaN, which draws nothing, where there is no interval."""
    return np.stack([ends - table[f"{name}_low"].to_numpy(), table[f"{name}_high"].to_numpy() - ends]).clip(0)


def _by_policy(policies: list[str]) -> Figure:
    figure = Figure((7.5, 0.9 + 0.32 * len(policies)))
    axes = figure.subplots()
    axes.set_yticks(range(len(policies)), labels(policies))
    axes.set_ylim(len(policies) - 0.5, -0.5)
    return figure


@styled
def leaderboard(board: pl.DataFrame) -> Figure:
    figure, places = _by_policy(board["policy_name"].to_list()), range(len(board))
    axes, scores = figure.axes[0], board["score"].to_numpy()
    if not board["complete"].all():
        axes.barh(places, board["score_unknown"], 0.7, left=scores, **_UNKNOWN)
        add_legend(figure, [Patch(**_UNKNOWN)], [_NOT_SAMPLED])
    axes.barh(places, scores, 0.7, xerr=_errors(board, "score", scores), color=[*map(colour, places)], capsize=3)
    has_intervals = board["score_low"].is_not_null().any()
    axes.set(xlabel="weighted score" + ", with its 95% interval" * has_intervals, xlim=(0, None))
    return figure


@styled
def win_rates(board: pl.DataFrame) -> Figure:
    figure, places = _by_policy(board["policy_name"].to_list()), range(len(board))
    axes, rates = figure.axes[0], board["win_rate"].to_numpy()
    errors = 100 * _errors(board, "win_rate", rates)
    axes.barh(places, 100 * rates, 0.7, xerr=errors, color=[*map(colour, places)], capsize=3)
    marks = axes.plot(100 * board["chance"].to_numpy(), places, "D", color="black", markerfacecolor="white")
    axes.set(xlabel="episodes won (%), with the 95% interval", xlim=(0, None))
    add_legend(figure, marks, ["by chance"])
    return figure


@styled
def categories(table: pl.DataFrame, policies: list[str]) -> Figure:
    """A bar is the progress that is known. Above it, hatched, is the share of the tasks that were not sampled."""
    figure, names = Figure((9, 3.4)), table["category"].unique(maintain_order=True).to_list()
    axes, width, handles = figure.subplots(), 0.8 / len(policies), []
    for index, policy in enumerate(policies):
        own = table.filter(pl.col("policy_name") == policy)
        places = np.arange(len(names)) - 0.4 + (index + 0.5) * width
        known = (own["progress"].fill_null(0) * (1 - own["unknown"] / 100)).to_numpy()
        axes.bar(places, own["unknown"], width, known, **_UNKNOWN)
        errors = _errors(own, "progress", known)
        handles.append(axes.bar(places, known, width, yerr=errors, color=colour(index), error_kw={"linewidth": 0.8}))
    axes.set_xticks(range(len(names)), labels(names, 20))
    axes.set(ylabel="mean task progress (%)", ylim=(0, None))
    missing = any(table["unknown"])
    add_legend(figure, [*handles, *[Patch(**_UNKNOWN)] * missing], policies + [_NOT_SAMPLED] * missing)
    return figure


@styled
def heat_map(standings: Standings) -> Figure:
    samples = [standings.samples[policy] for policy in standings.policies]
    means = np.array([np.where(sample.sampled, sample.means, np.nan) for sample in samples]).T
    heaviest = np.sort(np.argsort(-standings.weights, kind="stable")[:_MOST_TASKS])
    order = sorted(heaviest, key=lambda task: standings.categories.tolist().index(standings.categories[task]))
    figure = Figure((5.5 + 0.42 * len(standings.policies), 1.6 + 0.17 * len(order)))
    axes = figure.subplots()
    shades = matplotlib.colormaps["YlGnBu"].with_extremes(bad=_GREY)
    image = axes.imshow(100 * means[order], cmap=shades, vmin=0, vmax=100, aspect="auto")
    for (row, col), value in np.ndenumerate(100 * means[order]) if len(standings.policies) <= 16 else ():
        text = "-" if np.isnan(value) else f"{value:.0f}"
        axes.text(col, row, text, ha="center", va="center", size=7, color="white" if value > 55 else "black")
    names = [f"{standings.categories[i]}: {re.sub('^Task_|_reward_to:agent$', '', standings.tasks[i])}" for i in order]
    axes.set_yticks(range(len(order)), labels(names, 72), size=7)
    axes.set_xticks(range(len(standings.policies)), labels(standings.policies, 28), rotation=45, ha="left")
    axes.xaxis.tick_top()
    if len(order) < len(standings.tasks):
        axes.set_xlabel(f"the {len(order)} tasks of most weight, of {len(standings.tasks)}")
    if np.isnan(means[order]).any():
        figure.legend([Patch(color=_GREY)], [_NOT_SAMPLED], loc="outside lower right")
    figure.colorbar(image, label="mean progress (%)", shrink=min(1, 20 / len(order)))
    return figure


@styled
def survival(standings: Standings) -> Figure:
    lifespans = [np.sort(standings.lifespans(policy)) for policy in standings.policies]
    figure, ticks = Figure((9, 3.4)), np.linspace(0, max(lives[-1] for lives in lifespans) - 1, 1024)
    axes = figure.subplots()
    handles = [
        axes.plot(ticks, 100 - 100 * np.searchsorted(lives, ticks, "right") / len(lives), color=colour(index))[0]
        for index, lives in enumerate(lifespans)
    ]
    axes.set(xlabel="tick", ylabel="alive (%)", ylim=(0, 101))
    axes.margins(x=0)
    add_legend(figure, handles, standings.policies)
    return figure


@styled
def causes_of_death(standings: Standings | WinStandings) -> Figure:
    """Lives whose cause has the earlier definition get a bar of their own."""
    counts: Counter[tuple[str, str, bool]] = Counter()
    for deaths in (repeat.deaths for repeat in standings.repeats if repeat.deaths is not None):
        counts.update({(policy, cause, earlier): lives for policy, cause, earlier, lives in deaths.rows()})
    present = {(policy, earlier) for policy, _, earlier in counts}
    bars = [bar for bar in itertools.product(standings.policies, (False, True)) if bar in present]
    causes = [cause for cause in _CAUSES if any(cause == seen for _, seen, _ in counts)]
    shares = np.array([[counts[policy, cause, earlier] for policy, earlier in bars] for cause in causes], float)
    shares = 100 * shares.reshape(len(causes), len(bars)) / shares.sum(axis=0).clip(1)
    figure = _by_policy([policy + " (earlier definition)" * earlier for policy, earlier in bars])
    figure.set_size_inches(9, max(figure.get_figheight(), 1.9))
    handles = [
        figure.axes[0].barh(range(len(share)), share, 0.7, left=left, color=_CAUSES[cause][1])
        for share, left, cause in zip(shares, shares.cumsum(axis=0) - shares, causes, strict=True)
    ]
    figure.axes[0].set(xlabel="lives (%)", xlim=(0, 100))
    add_legend(figure, handles, [_CAUSES[cause][0] for cause in causes])
    return figure
