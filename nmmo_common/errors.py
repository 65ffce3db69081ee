"""The one kind of error that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A problem that the user can put right. Its message names the cause and the fix.

    The command line prints the message alone and exits with status 2. The Python API raises it.
    """


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a sentence that helps the user to correct a misspelt `word`.

    It names the nearest of `choices`. If none is near, it is `otherwise`, or a list of all the choices.
    """
    options = list(choices)
    by_lower_case = {option.lower(): option for option in options}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return otherwise or f"Choose from: {', '.join(options)}."
