"""The finding with which a report or a summary opens: who leads, how surely, and what would settle it.

A lead is called sure only if it holds against every rival. So a finding names the rival against which it is least sure,
which need not be the runner-up.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from analysis.results.comparisons import Comparison
from analysis.results.runs import RunCurves
from analysis.statistics.seed_statistics import MIN_SEEDS_FOR_INTERVAL, MIN_SEEDS_TO_TRUST
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.wording.phrases import MIN_CONFIDENCE_SHOWN, confidence_in_words, rounded_count
from evaluation.run_folders import evaluation_command
from nmmo_sim.commentary.words import counted

Row = dict[str, Any]  # One row of a leaderboard.

_SURE = 0.95  # A lead with less confidence is not claimed.
_MAX_EPISODES_ADVISED = 100_000
_TIE = 1e-9
_DEAL_TASKS = "evaluate with --deal-tasks, or a higher -n"


def about_scores(standings: Standings, board: pl.DataFrame, pairs: pl.DataFrame) -> str:
    """Return the finding of results that are scored by tasks, given their leaderboard and their head-to-head table."""
    rows = {row["policy_name"]: row for row in board.to_dicts()}
    leader, *rivals = rows
    best = rows[leader]
    out_of = f"of {standings.weights.sum():.3g} points"
    if not rivals:
        sentence = f"{leader} scores {best['score']:.1f} {out_of}{_interval(best, 'score')}."
        if best["complete"]:
            return sentence
        return f"{sentence} Up to {best['score_unknown']:.1f} more are unknown: {_how_to_draw_all(standings)}."

    runner_up = rivals[0]
    is_complete = board["complete"].all()
    ours, theirs = (standings.score_on_drawn_tasks(policy) or 0.0 for policy in (leader, runner_up))
    basis = "" if is_complete else "Judged by the tasks that each drew, "
    if ours - theirs < _TIE:
        tie = f"{basis}{leader} and {runner_up} are level, with {ours:.1f} {out_of}."
        return tie if is_complete else f"{tie} Some tasks were never drawn: {_how_to_draw_all(standings)}."
    our_text, their_text = _told_apart(ours, theirs)
    lead = f"{basis}{leader} leads with {our_text} {out_of}, and {runner_up} is next with {their_text}."

    tested = dict(pairs.filter(policy_name=leader)["opponent", "chance_better"].iter_rows())
    rival, confidence = _least_sure({rival: tested.get(rival) for rival in rivals})
    if rows[rival]["complete"] and best["complete"]:
        remedy = _how_many_episodes(best, rows[rival], "score", standings.samples[leader].rounds, standings)
    else:
        remedy = f"some tasks were never drawn, and {_how_to_draw_all(standings)}"
    return f"{lead} {_how_surely(standings, rival, confidence, remedy)}"


def about_wins(standings: WinStandings, board: pl.DataFrame) -> str:
    """Return the finding of a game that is played to win, given its leaderboard."""
    rows = {row["policy_name"]: row for row in board.to_dicts()}
    leader, *rivals = rows
    best = rows[leader]
    if not standings.has_episodes:
        rating = f"{leader} has the highest Elo rating, {best['elo']:.0f}. " if best["elo"] else ""
        return f"{rating}These files do not say who won each episode, so they cannot show that any lead is sure."
    if (board["undecided"] == board["episodes"]).all():
        return "No episode had a winner, so the wins do not show who is better."

    against = f" against {standings.opponent}" if standings.opponent else ""
    episodes = f"of {counted(best['episodes'], 'episode')}{against}"
    if not rivals:
        won = f"{leader} won {best['win_rate']:.0%} {episodes}{_interval(best, 'win_rate', scale=100)}"
        return f"{won}, where chance would give {best['chance']:.0%}."
    if not best["wins"]:
        return f"No policy won an episode{against}."

    runner_up = rivals[0]
    second = rows[runner_up]
    ours, theirs = _told_apart(100 * best["win_rate"], 100 * second["win_rate"], decimals=0)
    # In PvE every policy holds half of the teams. In PvP, the chance levels tell who held more.
    held_alike = standings.is_pve or abs(best["chance"] - second["chance"]) < _TIE
    if not held_alike:
        lead = (
            f"{leader} won most for the teams that it held: {ours}% {episodes}, where chance would give "
            f"{best['chance']:.0%}, while {runner_up} won {theirs}%, where chance would give {second['chance']:.0%}."
        )
    elif best["win_rate"] - second["win_rate"] < _TIE:
        return f"{leader} and {runner_up} are level: each won {ours}% {episodes}. More episodes may part them."
    else:
        lead = f"{leader} leads, having won {ours}% {episodes}, and {runner_up} is next with {theirs}%."

    rival, confidence = _least_sure({rival: standings.confidence_above(leader, rival) for rival in rivals})
    remedy = "more episodes may settle it"
    if standings.is_pve or abs(best["chance"] - rows[rival]["chance"]) < _TIE:
        remedy = _how_many_episodes(best, rows[rival], "win_rate", best["episodes"], standings)
    return f"{lead} {_how_surely(standings, rival, confidence, remedy)}"


def about_groups(comparison: Comparison, pairs: pl.DataFrame) -> str:
    """Return the finding of a comparison of settings over training seeds, given its table of pairs."""
    leader, *rivals = comparison.groups
    is_contest = comparison.results.is_contest
    scale, unit = (100, "%") if is_contest else (1, "")
    measure = "win rate" if is_contest else "score"
    is_complete = not any(group.unknown_points for group in comparison.groups)
    over_seeds = f"over {counted(len(leader.runs), 'training seed')}"

    mean = leader.mean_score()
    if not rivals:
        interval = _interval({"mean_low": mean.low, "mean_high": mean.high}, "mean", scale)
        sentence = f'"{leader.name}" has a mean {measure} of {scale * mean.value:.1f}{unit} {over_seeds}{interval}.'
        if is_complete:
            return sentence
        return f"{sentence} Up to {leader.unknown_points:.1f} more points are unknown: {_DEAL_TASKS}."

    runner_up = rivals[0]
    if not is_complete:
        return (
            f'"{leader.name}" won the largest share of the points that are known, but that does not show it to be the '
            f"best. Some tasks were never drawn: {_DEAL_TASKS}."
        )
    ours, theirs = _told_apart(scale * mean.value, scale * float(runner_up.scores.mean()))
    if leader.fraction_won - runner_up.fraction_won < _TIE:
        return f'"{leader.name}" and "{runner_up.name}" are level, with a mean {measure} of {ours}{unit}.'
    lead = (
        f'"{leader.name}" has the highest mean {measure}, {ours}{unit} {over_seeds}, '
        f'and "{runner_up.name}" is next with {theirs}{unit}.'
    )
    return f"{lead} {_how_surely_over_seeds(comparison, pairs.filter(group=leader.name))}"


def about_unscored_runs(runs: Sequence[RunCurves]) -> str:
    """Return what stands in for a finding where no run has results that count."""
    most_steps = rounded_count(max(run.steps for run in runs))
    if len(runs) == 1:
        state = f"This run has trained for {most_steps} steps, and has no score yet."
    else:
        state = (
            f"These {len(runs)} runs have trained for up to {most_steps} steps, and have no final scores to compare."
        )
    return f"{state} To get them, run: {command_to_evaluate(runs)}"


def command_to_evaluate(runs: Sequence[RunCurves]) -> str:
    """Return the command that scores some runs, in their own game if they all trained in the same one."""
    return evaluation_command([run.path for run in runs], [run.game_flag for run in runs])


def _how_surely_over_seeds(comparison: Comparison, leaders_pairs: pl.DataFrame) -> str:
    is_contest = comparison.results.is_contest
    column, scale, unit = ("win_rate_lead", 100, "percentage points") if is_contest else ("difference", 1, "points")
    weakest = leaders_pairs.sort(f"{column}_low", nulls_last=False).row(0, named=True)
    rival = weakest["against"]
    fewest_seeds = min(len(group.runs) for group in comparison.groups if group.name in (weakest["group"], rival))
    low = weakest[f"{column}_low"]

    if fewest_seeds < MIN_SEEDS_FOR_INTERVAL:
        return f"So few seeds cannot show that it is better: an interval needs {MIN_SEEDS_FOR_INTERVAL} in each group."
    if low is None:
        return f'Its lead over "{rival}" has no interval, since the seeds of each all scored the same.'
    if not comparison.played_same_episodes:
        return "The runs did not all play the same episodes, so the lead may be luck: evaluate them all alike."

    interval = f"95% interval {scale * low:.1f} to {scale * weakest[f'{column}_high']:.1f} {unit}"
    if low <= 0:
        more = f"{MIN_SEEDS_TO_TRUST} or more seeds" if fewest_seeds < MIN_SEEDS_TO_TRUST else "more seeds"
        return f'These seeds do not show that it is better than "{rival}" (the lead has a {interval}): train {more}.'
    scope = "The lead holds over the seeds" if len(leaders_pairs) == 1 else "It is ahead of every other group"
    where = "" if len(leaders_pairs) == 1 else " at the narrowest"
    caution = f", though a firm claim needs {MIN_SEEDS_TO_TRUST} seeds" if fewest_seeds < MIN_SEEDS_TO_TRUST else ""
    return f"{scope} ({interval}{where}){caution}."


def _least_sure(confidences: Mapping[str, float | None]) -> tuple[str, float | None]:
    """Return the rival over which a lead is least sure, with that confidence. None is the least of all."""
    return min(confidences.items(), key=lambda item: item[1] or 0.0)


def _how_surely(standings: Standings | WinStandings, rival: str, confidence: float | None, remedy: str) -> str:
    # A player with few seats meets another crowd than one with many, so its lead need not hold in another seating.
    claim = "does better with these seats" if standings.group.has_unequal_seats else "is better"
    if confidence is None:
        return f"These results cannot show that it {claim} than {rival}: {remedy}."
    if confidence < MIN_CONFIDENCE_SHOWN:
        return f"Its lead over {rival} is too close to call: {remedy}."
    if confidence < _SURE:
        return f"The confidence that it {claim} than {rival} is only {confidence_in_words(confidence)}: {remedy}."
    others = rival if len(standings.policies) == 2 else "each of the others"
    return f"It {claim} than {others}, with {confidence_in_words(confidence)} confidence."


def _how_many_episodes(best: Row, rival: Row, column: str, played: int, standings: Standings | WinStandings) -> str:
    """Return advice on how much to play for two intervals to part, as they shrink with the root of that amount."""
    unit = "episodes" if standings.has_episodes else "seeds"
    lead = best[column] - rival[column]
    if best[f"{column}_low"] is None or rival[f"{column}_high"] is None:
        return f"an interval needs more {unit}"
    if not _have_seeds_in_common(standings, best["policy_name"], rival["policy_name"]):
        return "evaluate both with the same seeds"

    reach = best[column] - best[f"{column}_low"] + rival[f"{column}_high"] - rival[column]
    needed = played * max(reach / max(lead, _TIE), math.sqrt(2)) ** 2
    if needed > _MAX_EPISODES_ADVISED:
        return "a lead so small is beyond any evaluation to settle"
    leading_unit = 10 ** math.floor(math.log10(needed))
    advice = f"if the lead is real, about {math.ceil(needed / leading_unit) * leading_unit:,} {unit} would settle it"
    if isinstance(standings, Standings) and standings.has_episodes and not standings.is_dealt:
        return f"{advice}, or fewer with --deal-tasks"
    return advice


def _have_seeds_in_common(standings: Standings | WinStandings, first: str, second: str) -> bool:
    first_seeds, second_seeds = (
        {repeat.seed for repeat in standings.repeats if policy in repeat.results} for policy in (first, second)
    )
    return bool(first_seeds & second_seeds)


def _how_to_draw_all(standings: Standings) -> str:
    if standings.is_dealt:
        return f"-n {standings.episodes_for_score} would deal every task"
    return (
        f"{standings.episodes_for_score:,} episodes would draw them all, "
        f"or {standings.episodes_for_dealt_score:,} with --deal-tasks"
    )


def _interval(row: Row, column: str, scale: float = 1) -> str:
    low = row[f"{column}_low"]
    if low is None:
        return ""
    return f" (95% interval {scale * low:.1f} to {scale * row[f'{column}_high']:.1f})"


def _told_apart(first: float, second: float, decimals: int = 1) -> tuple[str, str]:
    """Return two numbers as text, with up to two more decimals if they would otherwise read the same."""
    for places in range(decimals, decimals + 3):
        if f"{first:.{places}f}" != f"{second:.{places}f}":
            return f"{first:.{places}f}", f"{second:.{places}f}"
    return f"{first:.{decimals}f}", f"{second:.{decimals}f}"
