"""The colours of players, teams and a study's variants, for every figure, table, picture and page.

A colour has two shades of one hue: a bright one for the dark map, and a deep one for white paper.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Colour(NamedTuple):
    """One hue, in its two shades."""

    on_map: str
    on_paper: str


# There is one for each of a world's usual sixteen teams. Those that are easiest to tell apart come first.
COLOURS = (
    Colour("#4de1ff", "#0072b2"),  # blue
    Colour("#ff8c2b", "#e07b00"),  # orange
    Colour("#a5ff4d", "#009e73"),  # green
    Colour("#ff5c8a", "#d6508f"),  # pink
    Colour("#c792ff", "#8c62cc"),  # lilac
    Colour("#ffd23f", "#c2a500"),  # yellow
    Colour("#ffffff", "#4d4d4d"),  # neutral
    Colour("#ff3b30", "#c1272d"),  # red
    Colour("#6f8bff", "#6f8bff"),  # periwinkle
    Colour("#00d69a", "#17becf"),  # turquoise
    Colour("#ff2bf1", "#c419b9"),  # magenta
    Colour("#ffc2d4", "#f0a0b8"),  # rose
    Colour("#b5651d", "#8c4a10"),  # brown
    Colour("#1e3cff", "#14249c"),  # navy
    Colour("#fff7a8", "#8a8f3c"),  # straw
    Colour("#8a2be2", "#551a8b"),  # violet
)

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e-?\d+)?)")


def nth_colour(index: int) -> Colour:
    """Return the colour of something that has a number, such as a team. After sixteen, the colours repeat."""
    return COLOURS[index % len(COLOURS)]


def colours_of(names: Iterable[str]) -> dict[str, Colour]:
    """Return a colour for each player or variant, by its name.

    Colours go by the order of the names, and not by rank or seat. So the same players have the same colours in a
    report and in a replay, whoever leads.
    """
    ordered = sorted(set(names), key=_natural_order)
    return {name: nth_colour(index) for index, name in enumerate(ordered)}


def _natural_order(name: str) -> tuple[list[str | float], str]:
    """Return a key by which "lr 3e-05" comes before "lr 0.001", and "run 9" before "run 10"."""
    pieces = _NUMBER.split(name)  # Text and numbers alternate, beginning with text.
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name
