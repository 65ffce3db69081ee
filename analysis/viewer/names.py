"""Players' names, cut down to fit a row of the standings."""

import re
from collections.abc import Sequence

from analysis.figures.labels import distinct_labels

_MAX_LENGTH = 12


def short_names(names: Sequence[str]) -> list[str]:
    """Return a short name for each player, and no two alike. Long names keep only the words in which they differ.

    Example:
        >>> short_names(["swift_with_lr0.01_entropy", "swift_with_lr0.001_entropy", "forager"])
        ['…lr0.01', '…lr0.001', 'forager']
    """
    words_of_long = {name: re.split(r"[_,\s]+", name) for name in names if len(name) > _MAX_LENGTH}
    differences = {}
    for name, words in words_of_long.items():
        own_words = [word for word in words if not all(word in others for others in words_of_long.values())]
        if 0 < len(own_words) < len(words):
            differences[name] = "…" + "_".join(own_words)
    return distinct_labels([differences.get(name, name) for name in names], _MAX_LENGTH)
