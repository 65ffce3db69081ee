"""The engine's few entry points, for either processor. Each index is a world, or a world that is to start."""

import functools
import logging
import threading

import numpy as np

from nmmo_common.compute.device_functions import device_function, sync_lanes
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import Frame, FrameArrays
from nmmo_sim.native.output.frames import report
from nmmo_sim.native.state.layout import FRAME_SIZES, START, WORLD_STATE_DTYPE
from nmmo_sim.native.tasks.task_table import TERM, TaskTable
from nmmo_sim.native.tick import begin_episode, take_start, tick
from nmmo_sim.worlds import NO_ACTIONS

log = logging.getLogger(__name__)

_WORLDS_PER_THREAD = 4  # with fewer, waking a thread costs more than it saves


@device_function
def prepare(index: int, worlds: np.ndarray, starts: np.ndarray) -> None:
    take_start(worlds[starts[index].index], starts[index])


@device_function
def advance(index: int, worlds: np.ndarray, firsts: np.ndarray, actions: np.ndarray, tasks: TaskTable) -> None:
    w = worlds[index]
    starting, running = w.starting, w.running
    sync_lanes()  # every lane has read those before one changes them
    if starting:
        begin_episode(w, tasks)
    elif running:
        tick(w, actions[firsts[index].actions :], tasks)
    else:
        sizes = w.frame_sizes
        sizes.agents = sizes.entities = sizes.seen = sizes.items = sizes.events = sizes.worlds = sizes.actions = 0


@device_function
def fill_frame(index: int, worlds: np.ndarray, firsts: np.ndarray, frame: FrameArrays) -> None:
    if worlds[index].frame_sizes.worlds:
        report(worlds[index], frame, firsts[index])


PREPARE, ADVANCE, FILL_FRAME = (Kernel(each, _WORLDS_PER_THREAD, lanes=True) for each in (prepare, advance, fill_frame))


@functools.cache
def load_kernels() -> tuple[Kernel, Kernel, Kernel]:
    """Compile for the CPU now, or read them from the cache. Returns PREPARE, ADVANCE and FILL_FRAME for it."""
    worlds, firsts = np.zeros(0, WORLD_STATE_DTYPE), np.zeros(0, FRAME_SIZES)
    tasks = TaskTable(np.zeros(0, TERM), np.zeros(0, np.int64), np.zeros((2, 0)))
    # Loading from the cache is quicker than this.
    notice = threading.Timer(3, log.warning, ["Compiling the game engine. This is done once, and takes a minute."])
    notice.start()
    try:
        return (
            PREPARE.specialize(worlds, np.zeros(0, START)),
            ADVANCE.specialize(worlds, firsts, NO_ACTIONS, tasks),
            FILL_FRAME.specialize(worlds, firsts, Frame.zeros().arrays),
        )
    finally:
        notice.cancel()
