"""A short GIF of a game."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from analysis.viewer.scenes import Scene
from analysis.viewer.stills import Painter
from nmmo_common.files import atomic_write

GIF_TICKS, _EVERY, _MILLISECONDS, _LAST_MILLISECONDS, _MARKED_TICKS = 240, 2, 90, 1500, 20


def write_gif(path: Path, scenes: Iterator[Scene]) -> None:
    """Every other one of the first GIF_TICKS ticks. A game that is won by then ends on its winners."""
    painter, ticks = Painter(next(scenes)), list(islice(scenes, GIF_TICKS + 2))
    winners, last = ticks.pop().get("winners", []), len(ticks) - 1
    pictures = []
    for tick in [*range(0, last, _EVERY), last]:
        deaths = [death for scene in ticks[max(tick - _MARKED_TICKS, 0) : tick + 1] for death in scene["deaths"]]
        pictures.append(painter.paint(tick, ticks[tick], deaths, winners if tick == last else ()))
    durations = [_MILLISECONDS] * (len(pictures) - 1) + [_LAST_MILLISECONDS if winners else _MILLISECONDS]
    with atomic_write(path) as file:
        pictures[0].save(file, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0)
