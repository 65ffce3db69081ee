"""Where each team stands on a tick. See `standings_of`, and then the measure of each kind of goal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nmmo_sim.commentary.episode import Episode
from nmmo_sim.commentary.words import counted, gathering_side, is_hill, is_only_survival
from nmmo_sim.game import MAP_MIDDLE, EntityColumn
from nmmo_sim.games.definition import Winners
from nmmo_sim.own_games.calls import own_standings

_FRACTION_DECIMALS = 2


class Standing(NamedTuple):
    """Where one team stands.

    Attributes:
        rank: 1 for the leaders, and otherwise 1 more than the number of teams that are ahead.
        fraction: How far it is on the way to the goal, from 0 to 1.
        text: The same in a few words, such as "held 35 of 40 ticks".
    """

    rank: int
    fraction: float
    text: str


class _Measure(NamedTuple):
    """A team's standing before it is ranked. Of two teams, the one with the greater `order` is ahead."""

    order: tuple[float, ...]
    fraction: float
    text: str


def standings_of(episode: Episode) -> list[Standing]:
    """Return each team's standing on the episode's latest tick.

    Once there are winners, they alone have the rank 1. In a game that nobody can win, nobody leads either, unless the
    game has standings of its own.
    """
    game = episode.game
    measures = _choose_measure(episode)(episode)
    if episode.winning_teams:
        orders = [(1,) if team in episode.winning_teams else (0, *order) for team, (order, _, _) in enumerate(measures)]
    elif game.winners == Winners.NONE and not game.standings:
        orders = [() for _ in measures]
    else:
        orders = [measure.order for measure in measures]

    rank_of_order: dict[tuple[float, ...], int] = {}
    for num_ahead, order in enumerate(sorted(orders, reverse=True)):
        rank_of_order.setdefault(order, num_ahead + 1)
    return [
        Standing(rank_of_order[order], round(fraction, _FRACTION_DECIMALS), text)
        for order, (_, fraction, text) in zip(orders, measures, strict=True)
    ]


def _choose_measure(episode: Episode) -> Callable[[Episode], list[_Measure]]:
    game = episode.game
    if game.standings:
        return _by_own_function
    if is_only_survival(game):
        return _by_lives
    if episode.goal is None or game.winners in (Winners.SURVIVORS, Winners.LAST_TEAM):
        return _by_progress_and_lives
    if is_hill(game):
        return _by_hill
    match episode.goal.name:
        case "ProgressTowardCenter":
            return _by_distance
        case "AllMembersWithinRange" if game.teams:
            return _by_spread
        case "DefeatEntity":
            return _by_kills
    return _by_progress_and_lives


def _out(episode: Episode, team: int) -> _Measure:
    """Return the measure of a team that has nobody left. It is behind all the living, and those that fell later."""
    tick = int(episode.out_since[team])
    return _Measure((-math.inf, tick), 0.0, f"out since tick {tick:,}")


def _finished(episode: Episode, team: int, text: str) -> _Measure:
    """Return the measure of a team that has completed the goal, which may be on the tick on which the episode ended."""
    is_too_late = episode.frame.worlds["over"][0] and team not in episode.winning_teams
    return _Measure((math.inf,), 1.0, f"{text}, too late" if is_too_late else text)


def _lives_in_words(episode: Episode, team: int) -> str:
    if not episode.game.teams:
        return "alive"
    return f"{episode.num_alive[team]} of {len(episode.teams[team])} alive"


def _by_lives(episode: Episode) -> list[_Measure]:
    """Rank the teams by their living members, and then by the health of their kings if they have any."""
    health_of = dict(episode.living[:, [EntityColumn.ID, EntityColumn.HEALTH]].tolist()) if episode.game.kings else {}
    measures = []
    for team, num_alive in enumerate(episode.num_alive.tolist()):
        if not num_alive:
            measures.append(_out(episode, team))
            continue
        members = episode.teams[team]
        king_health = health_of.get(members[0], 0)
        text = _lives_in_words(episode, team)
        if king_health:
            text += f", king's health {king_health}"
        measures.append(_Measure((num_alive, king_health), num_alive / len(members), text))
    return measures


def _by_progress_and_lives(episode: Episode) -> list[_Measure]:
    """Rank the teams by their progress. Where survival wins, the living are ahead of the dead whatever that is."""
    game = episode.game
    noun = "task" if episode.goal is None else "goal"
    survival_wins = game.winners in (Winners.SURVIVORS, Winners.LAST_TEAM)
    measures = []
    for team, (progress, num_alive) in enumerate(
        zip(episode.progress.tolist(), episode.num_alive.tolist(), strict=True)
    ):
        # It is rounded down, so that only a complete task shows 100%. The small term keeps 0.29 from showing as 28%.
        percent = 100 if progress >= 1 else min(math.floor(100 * progress + 1e-9), 99)
        text = f"{noun} done" if progress >= 1 else f"{noun} {percent}% done"
        order: tuple[float, ...] = (percent, num_alive)
        if not num_alive:
            out = _out(episode, team)
            text += f", {out.text}"
            order = out.order if survival_wins else order
        elif game.teams:
            text += f", {_lives_in_words(episode, team)}"
        measures.append(_Measure(order, percent / 100, text))
    return measures


def _distances_to_centre(episode: Episode) -> list[float]:
    """Return the steps from the centre to each team's nearest member, as the game counts them: a diagonal is one."""
    positions = episode.living[:, [EntityColumn.ROW, EntityColumn.COL]]
    return episode.lowest(np.abs(positions - MAP_MIDDLE).max(axis=1)).tolist()


def _by_distance(episode: Episode) -> list[_Measure]:
    measures = []
    for team, distance in enumerate(_distances_to_centre(episode)):
        progress = float(episode.progress[team])
        if progress >= 1:
            measures.append(_finished(episode, team, "reached the centre"))
        elif distance == math.inf:
            measures.append(_out(episode, team))
        else:
            measures.append(_Measure((-distance,), progress, f"{counted(distance, 'tile')} from the centre"))
    return measures


def _by_hill(episode: Episode) -> list[_Measure]:
    """Rank the holder first, and the others by how near they are. A holder that is out keeps the hill all the same."""
    assert episode.goal
    needed = episode.goal.args["num_ticks"]
    of_needed = f"of {counted(needed, 'tick')}"
    measures = []
    for team, distance in enumerate(_distances_to_centre(episode)):
        is_out = distance == math.inf
        if episode.progress[team] >= 1:
            measures.append(_finished(episode, team, f"held {needed:,g} {of_needed}"))
        elif team == episode.holder and is_out:
            measures.append(_Measure((1,), 0.0, f"has the hill, but {_out(episode, team).text}"))
        elif team == episode.holder:
            held = min(episode.tick - episode.held_since, needed)
            measures.append(_Measure((1,), held / needed, f"held {held:,g} {of_needed}"))
        elif is_out:
            measures.append(_out(episode, team))
        elif distance == 0:
            measures.append(_Measure((0,), 0.0, "on the hill, but not alone"))
        else:
            measures.append(_Measure((-distance,), 0.0, f"{counted(distance, 'tile')} from the hill"))
    return measures


def _by_spread(episode: Episode) -> list[_Measure]:
    """Rank the teams by the side of the smallest square that holds all their living members."""
    assert episode.goal
    needed = gathering_side(episode.goal)
    extents = []
    for column in (EntityColumn.ROW, EntityColumn.COL):
        coordinates = episode.living[:, column]
        highest = -episode.lowest(-coordinates)
        extents.append(highest - episode.lowest(coordinates))
    sides = np.maximum(*extents) + 1

    measures = []
    for team, side in enumerate(sides.tolist()):
        if episode.progress[team] >= 1:
            measures.append(_finished(episode, team, f"gathered within {counted(needed, 'tile')}"))
        elif not episode.num_alive[team]:
            measures.append(_out(episode, team))
        else:
            text = f"spread over {counted(side, 'tile')}, needs {needed}"
            measures.append(_Measure((-side,), min(needed / side, 1.0), text))
    return measures


def _by_kills(episode: Episode) -> list[_Measure]:
    assert episode.goal
    needed = episode.goal.args["num_agent"]
    measures = []
    for team, progress in enumerate(episode.progress.tolist()):
        kills = round(progress * needed)
        text = f"{kills:,} of {counted(needed, 'kill')}"
        if progress >= 1:
            measures.append(_finished(episode, team, text))
        elif episode.num_alive[team]:
            measures.append(_Measure((kills,), progress, text))
        else:
            out = _out(episode, team)
            measures.append(_Measure(out.order, progress, f"{text}, {out.text}"))
    return measures


def _by_own_function(episode: Episode) -> list[_Measure]:
    """Rank the teams by the fractions that the game's own function gives. It may leave out any team."""
    given = own_standings(episode.setup, episode.frame)
    measures = []
    for team, num_alive in enumerate(episode.num_alive.tolist()):
        if team in given:
            fraction, text = given[team]
            measures.append(_Measure((fraction,), min(max(fraction, 0.0), 1.0), text))
        elif num_alive:
            measures.append(_Measure((-math.inf, math.inf), 0.0, _lives_in_words(episode, team)))
        else:
            measures.append(_out(episode, team))
    return measures
