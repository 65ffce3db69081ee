"""Keeping the folder of a report's figures up to date, without touching any file of the user's in it."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from analysis.figures.saving import render, warn_of_missing_characters
from analysis.figures.style import PAPER_WIDTH
from evaluation.formats.provenance import abbreviate_names
from nmmo_common.files import atomic_write

log = logging.getLogger(__name__)

_MAX_STEM_LENGTH = 120  # In characters. File systems limit a name's length.
_SUFFIXES = (".pdf", ".png", ".svg")


class NamedFigure(NamedTuple):
    """A figure of the report.

    Attributes:
        name: Its alternative text in the page, and the words of its file's name.
        draw: A function from a width in inches to the figure.
        caption: What the page says below it.
    """

    name: str
    draw: Callable[[float], Figure]
    caption: str = ""


def save_figures(figures: Sequence[NamedFigure], folder: Path, formats: Sequence[str]) -> None:
    """Save each figure in each format. An earlier report's files are renewed in their own format, or else removed."""
    earlier = [path for path in _figure_files(folder) if _is_from_a_report(path)]
    if not formats:
        if earlier:
            log.warning("The figures in %s are from an earlier report. To renew them, pass --figures.", folder)
        return

    folder.mkdir(exist_ok=True)
    written = set()
    missing_characters: set[str] = set()
    for stem, figure in zip(_distinct_stems(figures), figures, strict=True):
        drawn = figure.draw(PAPER_WIDTH)
        for suffix in {*formats, *(path.suffix[1:] for path in earlier if path.stem == stem)}:
            path = folder / f"{stem}.{suffix}"
            picture = render(drawn, suffix, Creator=_mark_of(path))
            with atomic_write(path) as file:
                file.write(picture.content)
            written.add(path)
            missing_characters |= picture.missing_characters
    for path in set(earlier) - written:
        path.unlink()

    log.info("The figures are in %s.", folder)
    others = [path.name for path in _figure_files(folder) if path not in written]
    if others:
        log.warning("These are not of this report, and are left as they were: %s.", abbreviate_names(others))
    warn_of_missing_characters(missing_characters)


def _distinct_stems(figures: Sequence[NamedFigure]) -> list[str]:
    """Return names that LaTeX and every file system accept. Any that would be taken twice gets a number."""
    stems: list[str] = []
    for figure in figures:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", figure.name))[-_MAX_STEM_LENGTH:]
        while stem.lower() in map(str.lower, stems):
            stem += f"_{len(stems) + 1}"
        stems.append(stem)
    return stems


def _figure_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in _SUFFIXES and path.is_file())


def _mark_of(path: Path) -> str:
    """Return what a figure's metadata says of its origin. A copy under another name is the user's own."""
    return f"nmmo-lab report, as {path.name}, from its results"


def _is_from_a_report(path: Path) -> bool:
    return _mark_of(path).encode(errors="replace") in path.read_bytes()
