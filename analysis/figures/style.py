"""The look that all figures share. They are made without pyplot, so none of them needs a display."""

import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.figure import Figure

from analysis.figures.labels import MAX_LABEL_LENGTH, distinct_labels
from nmmo_common.files import atomic_write

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# tab20 has ten hues, each in a dark shade and then a light one. All the dark shades are used first.
_TAB20 = [matplotlib.colors.to_hex(matplotlib.colormaps["tab20"](index)) for index in range(20)]
COLOURS = _TAB20[0::2] + _TAB20[1::2]

_STYLE: Any = {
    "text.parse_math": False,  # A $ in a name must not start a formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # This embeds TrueType fonts, since many venues refuse Type 3.
    "savefig.dpi": 150,
}

_LEGEND_LINES_PER_INCH = 4  # This allows for the gaps between entries.
_LEGEND_LINE_LENGTH = 44
_LEGEND_ENTRIES_PER_COLUMN = 30
_MAX_LINES_PER_ENTRY = 3


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function draw or save in the shared style, and leave the user's Matplotlib settings as they were."""

    @wraps(draw)
    def draw_in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with matplotlib.rc_context(_STYLE):
            return draw(*arguments, **keywords)

    return draw_in_style


def colour(index: int) -> str:
    """Return the colour of the policy or group with this index. After twenty, the colours repeat."""
    return COLOURS[index % len(COLOURS)]


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend to the right of the figure. A long name takes up to three lines, if the figure is tall enough."""
    lines_that_fit = _LEGEND_LINES_PER_INCH * figure.get_figheight() / max(len(names), 1)
    lines_per_entry = min(max(int(lines_that_fit), 1), _MAX_LINES_PER_ENTRY)
    labels = distinct_labels(names, MAX_LABEL_LENGTH * lines_per_entry)

    # Matplotlib leaves out an entry whose label begins with an underscore, so the labels are filled in afterwards.
    placeholders = ["x"] * len(names)
    num_columns = 1 + len(names) // _LEGEND_ENTRIES_PER_COLUMN
    legend = figure.legend(handles, placeholders, loc="outside right upper", ncols=num_columns)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(textwrap.fill(label, _LEGEND_LINE_LENGTH))


@styled
def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format that the path's suffix names."""
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix.removeprefix(".").lower())
