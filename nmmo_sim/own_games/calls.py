"""Calling a game's own functions. An exception or a malformed answer becomes a message with the game and the tick."""

import math
import reprlib
from collections.abc import Callable
from operator import index
from typing import Any, TypeVar

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_sim.frame import Frame
from nmmo_sim.games.setups import Setup

Answer = TypeVar("Answer")

MAX_STANDING_LENGTH = 80
MAX_REASON_LENGTH = 1000


def own_winners(setup: Setup, frame: Frame) -> list[int]:
    """Return the teams that a game's function names as winners, given the frame of one world."""

    def read(answer: Any) -> list[int]:
        return [] if answer is None else sorted({_team_number(setup, team) for team in answer})

    expected = f"None, or a list of teams' numbers from 0 to {setup.num_teams - 1}"
    return _call(setup, "winners", read, expected, frame)


def own_standings(setup: Setup, frame: Frame) -> dict[int, tuple[float, str]]:
    """Return the fraction and the words that a game's function gives for each team."""

    def read(answer: Any) -> dict[int, tuple[float, str]]:
        standings = {}
        for team, (fraction, text) in answer.items():
            if not math.isfinite(fraction):
                raise ValueError
            standings[_team_number(setup, team)] = (float(fraction), _text(text, MAX_STANDING_LENGTH))
        return standings

    expected = (
        f"a dict from teams' numbers, from 0 to {setup.num_teams - 1}, to pairs of a fraction and a text of up to "
        f"{MAX_STANDING_LENGTH} characters"
    )
    return _call(setup, "standings", read, expected, frame)


def own_reason(setup: Setup, frame: Frame, winning_teams: list[int]) -> str:
    """Return the reason that a game's function gives for the end of an episode, or "" if it gives none."""

    def read(answer: Any) -> str:
        return "" if answer is None else _text(answer, MAX_REASON_LENGTH)

    expected = f"None, or a text of up to {MAX_REASON_LENGTH:,} characters"
    return _call(setup, "reason", read, expected, frame, list(winning_teams))


def _call(setup: Setup, field: str, read: Callable[[Any], Answer], expected: str, frame: Frame, *more: Any) -> Answer:
    """Call the function in one of a game's fields, and return its answer as `read` converts it."""
    game = setup.game

    def failure(problem: str) -> UserError:
        return UserError(f"In the game {game.name}, on tick {frame.worlds['tick'][0]}, `{field}` {problem}.")

    try:
        answer = getattr(game, field)(frame, *more)
        if hasattr(answer, "__next__"):  # A generator runs the user's code only as it is read.
            answer = list(answer)
    except Exception as error:
        raise failure(f"raised {describe_failure(error)}") from error
    try:
        return read(answer)
    except (TypeError, ValueError, AttributeError):
        raise failure(f"returned {reprlib.repr(answer)}, and should return {expected}") from None


def _team_number(setup: Setup, team: Any) -> int:
    # Booleans are refused, since a mask of the teams would otherwise be read as the teams 0 and 1.
    if isinstance(team, bool) or not 0 <= index(team) < setup.num_teams:
        raise ValueError
    return index(team)


def _text(text: Any, max_length: int) -> str:
    if not isinstance(text, str) or len(text) > max_length:
        raise ValueError
    return text
