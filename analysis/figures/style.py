"""The look that all figures share. They are made without pyplot, so none of them needs a display.

A figure is drawn for a width. At `PAPER_WIDTH` it goes into a paper unscaled, and at `PHONE_WIDTH` it stays legible on
a phone. Its height follows from what it holds.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.labels import distinct_labels, wrapped
from nmmo_sim.colours import nth_colour

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Shades = Mapping[str, str]  # The colour on paper of each policy or variant, by its name.

# These are in inches.
PAPER_WIDTH = 5.5
PHONE_WIDTH = 3.3
PLOT_HEIGHT = 2.3
LINE_HEIGHT = 0.135
CHARACTERS_PER_INCH = 14.5

_STYLE: Any = {
    "text.parse_math": False,  # A $ in a name must not start a formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 8,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # This embeds TrueType fonts, since many venues refuse Type 3.
    "savefig.dpi": 300,
}
# These have the Chinese, Japanese and Korean characters that Matplotlib's own font lacks.
_EAST_ASIAN_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)

_LEGEND_KEY_WIDTH = 0.42  # In inches, with the gaps around it.
_LEGEND_ENTRY_GAP = 0.055
_MAX_LINES_PER_NAME = 3
_ROW_LABEL_SHARE = 0.42  # Of the figure's width.


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function draw or save in the shared style, and leave the user's Matplotlib settings as they were."""

    @wraps(draw)
    def draw_in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with matplotlib.rc_context(_STYLE | {"font.family": _font_families()}):
            return draw(*arguments, **keywords)

    return draw_in_style


@cache
def _font_families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["sans-serif", *(family for family in _EAST_ASIAN_FONTS if family in installed)]


def colour(index: int) -> str:
    """Return the colour on paper of something that has a number, and is neither a policy nor a variant."""
    return nth_colour(index).on_paper


def wrapped_labels(names: Sequence[str], width: float, max_lines: int = _MAX_LINES_PER_NAME) -> list[str]:
    """Return a label for each name, in lines that are at most about `width` inches wide."""
    line_length = int(width * CHARACTERS_PER_INCH)
    return ["\n".join(wrapped(label, line_length)) for label in distinct_labels(names, max_lines * line_length)]


def most_lines(labels: Sequence[str]) -> int:
    return max((label.count("\n") + 1 for label in labels), default=1)


def figure_with_rows(names: Sequence[str], width: float, columns: int = 1, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure with a grid of panels, each of which has a row for each name from the top down."""
    labels = wrapped_labels(names, _ROW_LABEL_SHARE * width)
    row_height = 0.1 + LINE_HEIGHT * most_lines(labels)
    figure = Figure((width, rows * (0.5 + row_height * len(names))))
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    panels[0].set_yticks(range(len(names)), labels)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure, panels


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str], title: str | None = None) -> None:
    """Put a legend below the figure, in as many columns as fit, and make the figure taller by as much."""
    if not names:
        return
    width = figure.get_figwidth()
    labels = wrapped_labels(names, width - _LEGEND_KEY_WIDTH)
    num_columns = max(
        count for count in range(1, len(labels) + 1) if count == 1 or _legend_width(labels, count) <= width
    )
    num_rows = math.ceil(len(labels) / num_columns)
    row_height = _LEGEND_ENTRY_GAP + LINE_HEIGHT * most_lines(labels)
    figure.set_figheight(figure.get_figheight() + num_rows * row_height + (LINE_HEIGHT if title else 0))

    # Matplotlib leaves out an entry whose label begins with an underscore, so the labels are filled in afterwards.
    placeholders = ["x"] * len(names)
    legend = figure.legend(handles, placeholders, loc="outside lower center", ncols=num_columns, title=title)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _legend_width(labels: Sequence[str], num_columns: int) -> float:
    """Return about how wide a legend is, in inches. Matplotlib fills its columns one after another."""
    lengths = [max(map(len, label.split("\n"))) for label in labels]
    columns = np.array_split(lengths, num_columns)
    return sum(_LEGEND_KEY_WIDTH + column.max() / CHARACTERS_PER_INCH for column in columns)
