"""Figures of one mode's results. A policy has the same colour in all of them."""

import re

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from analysis.drawing import add_legend, colour, shortened, styled
from analysis.standings import Standings

_CAUSES = {
    "survived": ("alive at the end", "#cfd8dc"),
    "agent": ("killed by an agent", "#d1495b"),
    "npc": ("killed by an NPC", "#7b2d43"),
    "starved": ("starved", "#edae49"),
    "dehydrated": ("dehydrated", "#30638e"),
    "starved and dehydrated": ("both", "#66a182"),
}
_MOST_TASKS = 150


def _errors(table: pl.DataFrame, name: str) -> np.ndarray:
    value = table[name]
    return np.stack([(value - table[f"{name}_low"]).fill_null(0), (table[f"{name}_high"] - value).fill_null(0)])


def _by_policy(policies: list[str]) -> Figure:
    figure = Figure((7.5, 0.9 + 0.32 * len(policies)))
    axes = figure.subplots()
    axes.set_yticks(range(len(policies)), map(shortened, policies))
    axes.set_ylim(len(policies) - 0.5, -0.5)
    return figure


@styled
def leaderboard(board: pl.DataFrame) -> Figure:
    figure, places = _by_policy(board["policy_name"].to_list()), range(len(board))
    figure.axes[0].barh(
        places, board["score"], 0.7, xerr=_errors(board, "score"), color=[*map(colour, places)], capsize=3
    )
    figure.axes[0].set_xlabel("weighted score, with its 95% interval")
    return figure


@styled
def categories(table: pl.DataFrame, policies: list[str]) -> Figure:
    figure, names = Figure((9, 3.4)), table["category"].unique(maintain_order=True).to_list()
    axes, width, handles = figure.subplots(), 0.8 / len(policies), []
    for index, policy in enumerate(policies):
        own = table.filter(pl.col("policy_name") == policy)
        places = np.array([names.index(name) for name in own["category"]]) - 0.4 + (index + 0.5) * width
        handles.append(
            axes.bar(
                places,
                own["progress"],
                width,
                yerr=_errors(own, "progress"),
                color=colour(index),
                error_kw={"linewidth": 0.8},
            )
        )
    axes.set_xticks(range(len(names)), [shortened(name, 20) for name in names])
    axes.set_ylabel("mean task progress (%)")
    add_legend(figure, handles, policies)
    return figure


@styled
def heat_map(standings: Standings) -> Figure:
    means = np.array(
        [np.ma.masked_invalid(standings.means[p]).mean(axis=0).filled(np.nan) for p in standings.policies]
    ).T
    heaviest = np.sort(np.argsort(-standings.weights, kind="stable")[:_MOST_TASKS])
    order = sorted(heaviest, key=lambda task: standings.categories.tolist().index(standings.categories[task]))
    figure = Figure((5.5 + 0.42 * len(standings.policies), 1.6 + 0.17 * len(order)))
    axes = figure.subplots()
    image = axes.imshow(100 * means[order], cmap="YlGnBu", vmin=0, vmax=100, aspect="auto")
    for (row, col), value in np.ndenumerate(100 * means[order]) if len(standings.policies) <= 16 else ():
        text = "-" if np.isnan(value) else f"{value:.0f}"
        axes.text(col, row, text, ha="center", va="center", size=7, color="white" if value > 55 else "black")
    names = [f"{standings.categories[i]}: {re.sub('^Task_|_reward_to:agent$', '', standings.tasks[i])}" for i in order]
    axes.set_yticks(range(len(order)), [shortened(name, 72) for name in names], size=7)
    axes.set_xticks(
        range(len(standings.policies)), [shortened(p, 28) for p in standings.policies], rotation=45, ha="left"
    )
    axes.xaxis.tick_top()
    if len(order) < len(standings.tasks):
        axes.set_xlabel(f"the {len(order)} tasks of most weight, of {len(standings.tasks)}")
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
def causes_of_death(standings: Standings) -> Figure:
    rows = pl.concat(
        repeat.episodes.rows["policy", "cause_of_death"] for repeat in standings.repeats if repeat.episodes
    )
    counts = {(policy, cause): n for policy, cause, n in rows.group_by("policy", "cause_of_death").len().iter_rows()}
    shares = np.array([[counts.get((policy, cause), 0) for policy in standings.policies] for cause in _CAUSES], float)
    shares *= 100 / shares.sum(axis=0).clip(1)
    figure = _by_policy(standings.policies)
    figure.set_size_inches(9, max(figure.get_figheight(), 1.9))
    handles = [
        figure.axes[0].barh(range(len(share)), share, 0.7, left=left, color=shade)
        for share, left, (_, shade) in zip(shares, shares.cumsum(axis=0) - shares, _CAUSES.values(), strict=True)
    ]
    figure.axes[0].set(xlabel="lives (%)", xlim=(0, 100))
    add_legend(figure, handles, [label for label, _ in _CAUSES.values()])
    return figure
