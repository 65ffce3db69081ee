"""Shortening and wrapping names for a figure or a table, while keeping the parts that tell them apart."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from nmmo_sim.tasks.words import task_in_words

MAX_LABEL_LENGTH = 40

_WORD = re.compile(
    r"""
    [\W_]*                      # A word begins with the separators before it.
    (?: \d[\d.]*e-\d+           # A number such as 1e-3 is one word,
      | [^\W_]+ (?:\.\d+)?      # and so is lr0.001.
    )
    | [\W_]+                    # Separators at the very end are a word by themselves.
    """,
    re.VERBOSE,
)
_PIECE_OF_WORD = re.compile(r"[^_,/=:]*[_,/=:]+|[^_,/=:]+")


def task_labels(tasks: Sequence[str]) -> list[str]:
    """Return some tasks in plain words, given their names. Any two that would read the same keep their names."""
    words = [task_in_words(task) for task in tasks]
    clashes = set(_repeated(words))
    return [task if sentence in clashes else sentence for task, sentence in zip(tasks, words, strict=True)]


def wrapped(text: str, max_length: int) -> list[str]:
    """Return text as lines of at most `max_length` characters. A long name is broken after its separators."""
    lines = [""]
    for word in text.split():
        pieces = [word] if len(word) <= max_length else _PIECE_OF_WORD.findall(word)
        space = " " if lines[-1] else ""
        for piece in pieces:
            if len(lines[-1] + space + piece) <= max_length:
                lines[-1] += space + piece
            else:
                lines += [piece[start : start + max_length] for start in range(0, len(piece), max_length)]
            space = ""
    return [line for line in lines if line] or [""]


def shortened(name: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return one name with its middle cut out if it is too long. For several names, use `distinct_labels`."""
    name = " ".join(name.split())
    if len(name) <= max_length:
        return name
    half = max_length // 2
    return f"{name[:half]}…{name[1 - half :]}"


def distinct_labels(names: Sequence[str], max_length: int = MAX_LABEL_LENGTH) -> list[str]:
    """Return a label of at most about `max_length` characters for each name. No two labels are the same."""
    names = [" ".join(name.split()) for name in names]

    # First drop the words that all the long names share, and then cut out the middle of any that is still too long.
    words_of_long_names = [set(_WORD.findall(name)) for name in names if len(name) > max_length]
    shared_words = set.intersection(*words_of_long_names) if len(words_of_long_names) > 1 else set()
    labels = [shortened(_drop_words(name, shared_words, max_length), max_length) for name in names]

    # Where that made labels equal, show the place at which their names first differ.
    for clash in _repeated(labels):
        indices = [index for index, label in enumerate(labels) if label == clash]
        first_difference = len(os.path.commonprefix([names[index] for index in indices]))  # noqa: RUF071
        for index in indices:
            if len(names[index]) > max_length:
                labels[index] = _excerpt_around(names[index], first_difference, max_length)

    # Labels that are still equal get their number.
    clashes = _repeated(labels)
    return [f"{label} #{number}" if label in clashes else label for number, label in enumerate(labels, start=1)]


def _repeated(labels: list[str]) -> list[str]:
    return [label for label, count in Counter(labels).items() if count > 1]


def _drop_words(name: str, droppable: set[str], max_length: int) -> str:
    """Drop `droppable` words until the name fits, from the longest stretch of them first. The first word stays."""
    words = _WORD.findall(name)
    stretches = []
    for is_droppable, indices in groupby(range(1, len(words)), key=lambda index: words[index] in droppable):
        if is_droppable:
            stretches.append(list(indices))

    for stretch in sorted(stretches, key=len, reverse=True):
        for index in stretch:
            if len(name) <= max_length:
                return name
            words[index] = "…"
            name = re.sub("…+", "…", "".join(words))
    return name


def _excerpt_around(name: str, position: int, max_length: int) -> str:
    """Return the start of a name, followed by as much as fits from a little before `position`."""
    quarter = max_length // 4
    resume_at = max(position - quarter, quarter)
    excerpt = f"{name[:quarter]}…{name[resume_at:]}"
    if len(excerpt) <= max_length:
        return excerpt
    return f"{excerpt[: max_length - 1]}…"
