"""Writing the start of a game as a short GIF."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from analysis.viewer.scenes import Scene
from analysis.viewer.stills import Painter
from nmmo_common.files import atomic_write

GIF_TICKS = 240
_TICKS_PER_PICTURE = 2
_PICTURE_MILLISECONDS = 90
_RESULT_MILLISECONDS = 3000
_DEATH_MARK_TICKS = 20  # A death's cross is shown for this long.


def write_gif(path: Path, scenes: Iterator[Scene]) -> None:
    """Write every other one of a game's first GIF_TICKS ticks. A game that is over by then ends on its result."""
    painter = Painter(next(scenes))
    # Ticks 0 to GIF_TICKS are followed by one more scene. That is the ending, unless the game goes on.
    *ticks, following = islice(scenes, GIF_TICKS + 2)
    ending = following if "winners" in following else None
    last_tick = len(ticks) - 1

    pictures = []
    for tick in [*range(0, last_tick, _TICKS_PER_PICTURE), last_tick]:
        recent = ticks[max(tick - _DEATH_MARK_TICKS, 0) : tick + 1]
        deaths = [death for scene in recent for death in scene["deaths"]]
        pictures.append(painter.paint(ticks[: tick + 1], deaths, ending if tick == last_tick else None))

    durations = [_PICTURE_MILLISECONDS] * len(pictures)
    if ending:
        durations[-1] = _RESULT_MILLISECONDS
    with atomic_write(path) as file:
        pictures[0].save(file, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0)
