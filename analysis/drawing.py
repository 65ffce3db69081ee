"""The look that all figures share. None of them needs a display."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure

from nmmo_common.files import replacing

Arguments = ParamSpec("Arguments")

_PAIRED = matplotlib.colormaps["tab20"]
COLOURS = [matplotlib.colors.to_hex(_PAIRED(i)) for i in (*range(0, 20, 2), *range(1, 20, 2))]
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
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    legend = figure.legend(handles, ["x"] * len(names), loc="outside right upper", ncols=1 + len(names) // 30)
    for text, name in zip(legend.get_texts(), names, strict=True):  # given directly, `_name` would be left out
        text.set_text(shortened(name))


@styled
def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
