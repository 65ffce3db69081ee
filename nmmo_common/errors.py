"""The one kind of error that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence that names the nearest valid choice, or `otherwise`, or else all the choices."""
    options = list(choices)
    by_lower_case = {option.lower(): option for option in options}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return otherwise or f"Choose from: {', '.join(options)}."
