"""Turning a figure into the bytes of a file, or into an image for a page."""

import io
import logging
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from analysis.figures.style import styled
from nmmo_common.files import atomic_write

log = logging.getLogger(__name__)

_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")
_MAX_CHARACTERS_NAMED = 10


class Picture(NamedTuple):
    """A figure as the bytes of a file, and the characters in it that no font could draw."""

    content: bytes
    missing_characters: set[str]


@styled
def render(figure: Figure, file_format: str, **metadata: Any) -> Picture:
    """Return a figure in a format such as "pdf". Matplotlib's warning about each missing character is held back."""
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH.pattern)
        figure.savefig(content, format=file_format, metadata=metadata or None)

    missing = set()
    for warning in caught:
        glyph = _MISSING_GLYPH.match(str(warning.message))
        if glyph:
            missing.add(chr(int(glyph[1])))
        else:
            warnings.warn(warning.message, stacklevel=1)
    return Picture(content.getvalue(), missing)


def svg_for_page(figure: Figure) -> bytes:
    """Return a figure as SVG. If some of its characters have no font here, its text is left to the browser to draw."""
    picture = render(figure, "svg", Date=None)
    if picture.missing_characters:
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            picture = render(figure, "svg", Date=None)
    return picture.content


def save_figure(figure: Figure, path: Path) -> None:
    """Save a figure in the format that the path's suffix names."""
    picture = render(figure, path.suffix.removeprefix(".").lower())
    with atomic_write(path) as file:
        file.write(picture.content)
    warn_of_missing_characters(picture.missing_characters)


def warn_of_missing_characters(characters: set[str]) -> None:
    shown = " ".join(sorted(filter(str.isprintable, characters))[:_MAX_CHARACTERS_NAMED])
    if shown:
        log.warning(
            "The saved figures show a box for characters that their fonts lack, such as %s. For Chinese, Japanese or "
            "Korean, install Noto Sans CJK, and delete Matplotlib's list of fonts in %s.",
            shown,
            matplotlib.get_cachedir(),
        )
