"""Flags for a message to suggest, written so that they work when they are pasted into a command."""

import re

_NEGATIVE_NUMBER = re.compile(r"-[\d.]")


def flag_words(flag: str, value: object) -> list[str]:
    """Return the words of a command line that give a flag its value, for `shlex.join` or a parser.

    A value such as -lr3 would be read as a flag if it stood alone, so it is joined to its flag with "=".
    """
    text = str(value)
    looks_like_flag = text.startswith("-")
    if flag.startswith("--") and (text == "-" or _NEGATIVE_NUMBER.match(text)):
        looks_like_flag = False  # The parser takes these as values after a long flag.
    return [f"{flag}={text}"] if looks_like_flag else [flag, text]
