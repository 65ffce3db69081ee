"""The look that all figures share. None of them needs a display."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import groupby
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure

from nmmo_common.files import atomic_write

Arguments = ParamSpec("Arguments")

_PAIRED = matplotlib.colormaps["tab20"]
COLOURS = [matplotlib.colors.to_hex(_PAIRED(i)) for i in (*range(0, 20, 2), *range(1, 20, 2))]
_LINES_AN_INCH = 4  # in a legend, with the gaps between its entries
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a $
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}


def styled(draw: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    @wraps(draw)
    def in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Any:
        with matplotlib.rc_context(_STYLE):
            return draw(*arguments, **keywords)

    return in_style


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def shortened(name: str, most: int = 40) -> str:
    """For a name by itself. For several, see `labels`."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _words(name: str) -> list[str]:
    """Each with the separators before it. 0.001 and 1e-3 are one word."""
    return re.findall(r"[\W_]*(?:\d[\d.]*e-\d+|[^\W_]+(?:\.\d+)?)|[\W_]+", name)


def _without(shared: set[str], name: str, most: int) -> str:
    """Drops `shared` words until the name fits, from the longest run of them first. The first word stays."""
    words = _words(name)
    runs = [list(run) for drop, run in groupby(range(1, len(words)), lambda i: words[i] in shared) if drop]
    for index in (index for run in sorted(runs, key=len, reverse=True) for index in run):
        if len(name) <= most:
            break
        words[index] = "…"
        name = re.sub("…+", "…", "".join(words))
    return name


def labels(names: Sequence[str], most: int = 40) -> list[str]:
    """Of about `most` characters at most. They keep what tells the names apart, and no two are the same."""
    names = [" ".join(name.split()) for name in names]
    long = [name for name in names if len(name) > most]
    shared = set.intersection(*(set(_words(name)) for name in long)) if len(long) > 1 else set()
    short = [shortened(_without(shared, name, most), most) for name in names]
    for clash in [label for label, count in Counter(short).items() if count > 1]:
        places = [index for index, label in enumerate(short) if label == clash]
        first_difference = len(os.path.commonprefix([names[index] for index in places]))  # noqa: RUF071
        for index in places:
            if len(name := names[index]) > most:
                window = f"{name[: most // 4]}…{name[max(first_difference - most // 4, most // 4) :]}"
                short[index] = window if len(window) <= most else f"{window[: most - 1]}…"
    counts = Counter(short)
    return [label if counts[label] == 1 else f"{label} #{index + 1}" for index, label in enumerate(short)]


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """A long name takes up to three lines, if the figure is tall enough."""
    legend = figure.legend(handles, ["x"] * len(names), loc="outside right upper", ncols=1 + len(names) // 30)
    lines = int(min(max(_LINES_AN_INCH * figure.get_figheight() / max(len(names), 1), 1), 3))
    for text, label in zip(legend.get_texts(), labels(names, 40 * lines), strict=True):
        text.set_text(textwrap.fill(label, 44))  # given directly, `_name` would be left out


@styled
def save_figure(figure: Figure, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
