"""The engine's few entry points: compiled once, cached on disk, and free of the GIL."""

import functools
import logging
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.native.jit import source_hash
from nmmo_sim.native.layout import FRAME_SIZES, WORLD
from nmmo_sim.native.reporting import FrameArrays, report
from nmmo_sim.native.rng import integer
from nmmo_sim.native.task_table import TERM, TaskTable
from nmmo_sim.native.tick import begin_episode, tick
from nmmo_sim.worlds import NO_ACTIONS

log = logging.getLogger(__name__)


class Kernels(NamedTuple):
    draw_map: Callable[..., int]
    advance: Callable[..., None]
    fill_frame: Callable[..., None]


@functools.cache
def load_kernels() -> Kernels:
    # Numba's cache key includes a closure's values, so naming `sources` keeps stale code from running.
    sources = source_hash()

    def draw_map(worlds: np.ndarray, index: int) -> int:
        sources  # noqa: B018
        return integer(worlds[index].rng, 1, worlds[index].settings.num_maps + 1)

    def advance(worlds: np.ndarray, first_actions: np.ndarray, actions: np.ndarray, tasks: TaskTable) -> None:
        sources  # noqa: B018
        for index in range(len(worlds)):
            w = worlds[index]
            if w.starting:
                begin_episode(w, tasks)
            elif w.running:
                tick(w, actions[first_actions[index] :], tasks)
            else:
                sizes = w.frame_sizes
                sizes.agents = sizes.entities = sizes.seen = sizes.items = sizes.events = sizes.worlds = 0

    def fill_frame(worlds: np.ndarray, firsts: np.ndarray, frame: FrameArrays) -> None:
        sources  # noqa: B018
        for index in range(len(worlds)):
            if worlds[index].frame_sizes.worlds:
                report(worlds[index], frame, firsts[index])

    worlds, indices = np.zeros(0, WORLD), np.zeros(0, np.int64)
    examples: dict[Any, tuple[Any, ...]] = {
        draw_map: (worlds, 0),
        advance: (worlds, indices, NO_ACTIONS, TaskTable(np.zeros(0, TERM), indices, np.zeros(0))),
        fill_frame: (worlds, np.zeros(0, FRAME_SIZES), FrameArrays(**vars(Frame.zeros()))),
    }
    # Loading from the cache is quicker than this.
    notice = threading.Timer(3, log.warning, ["Compiling the game engine. This is done once, and takes a minute."])
    notice.start()
    try:
        return Kernels(
            *(
                numba.njit(tuple(map(numba.typeof, arguments)), nogil=True, cache=True)(function)
                for function, arguments in examples.items()
            )
        )
    finally:
        notice.cancel()
