"""The engine's three kernels, which run on a CPU or a GPU.

A step runs PREPARE for the worlds that are to start, ADVANCE for every world, and then FILL_FRAME. That last one is
separate because the frame can be allocated only once ADVANCE has counted what it will hold.
"""

import functools

import numpy as np

from nmmo_common.compute.compile_notice import notice_if_compiling
from nmmo_common.compute.device_functions import device_function, sync_lanes
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import Frame, FrameArrays
from nmmo_sim.native.output.frames import write_frame
from nmmo_sim.native.state.layout import FRAME_SIZES_DTYPE, START_DTYPE, WORLD_STATE_DTYPE
from nmmo_sim.native.tasks.task_table import TERM_DTYPE, TaskTable
from nmmo_sim.native.tick import begin_episode, load_start, tick
from nmmo_sim.worlds import NO_ACTIONS

_MIN_WORLDS_PER_THREAD = 4  # With fewer, waking a thread costs more than it saves.


@device_function
def prepare(index: int, worlds: np.ndarray, starts: np.ndarray) -> None:
    """Load one record of `starts` into the world that it is for."""
    start = starts[index]
    load_start(worlds[start.index], start)


@device_function
def advance(index: int, worlds: np.ndarray, offsets: np.ndarray, actions: np.ndarray, tasks: TaskTable) -> None:
    """Begin an episode in one world, or advance it by a tick, or leave it idle. `offsets` are the last frame's."""
    world = worlds[index]
    is_starting = world.starting
    is_running = world.running
    sync_lanes()  # Every lane must read those two before lane 0 changes them.
    if is_starting:
        begin_episode(world, tasks)
    elif is_running:
        tick(world, actions[offsets[index].actions :], tasks)
    else:  # An idle world adds nothing to the frame.
        sizes = world.frame_sizes
        sizes.agents = sizes.entities = sizes.seen = sizes.items = sizes.events = sizes.worlds = sizes.actions = 0


@device_function
def fill_frame(index: int, worlds: np.ndarray, offsets: np.ndarray, frame: FrameArrays) -> None:
    """Write one world into the frame, unless it is idle."""
    if worlds[index].frame_sizes.worlds:
        write_frame(worlds[index], frame, offsets[index])


PREPARE = Kernel(prepare, grain=_MIN_WORLDS_PER_THREAD, lanes=True)
ADVANCE = Kernel(advance, grain=_MIN_WORLDS_PER_THREAD, lanes=True)
FILL_FRAME = Kernel(fill_frame, grain=_MIN_WORLDS_PER_THREAD, lanes=True)


@functools.cache
def load_kernels() -> tuple[Kernel, Kernel, Kernel]:
    """Return PREPARE, ADVANCE and FILL_FRAME ready for the CPU, compiling them unless they are in the cache."""
    # Only the types of these arguments matter.
    worlds = np.zeros(0, WORLD_STATE_DTYPE)
    offsets = np.zeros(0, FRAME_SIZES_DTYPE)
    tasks = TaskTable(np.zeros(0, TERM_DTYPE), np.zeros(0, np.int64), np.zeros((2, 0)))

    with notice_if_compiling("Compiling the game engine. This is done once, and takes a minute."):
        return (
            PREPARE.specialize(worlds, np.zeros(0, START_DTYPE)),
            ADVANCE.specialize(worlds, offsets, NO_ACTIONS, tasks),
            FILL_FRAME.specialize(worlds, offsets, Frame.zeros().arrays),
        )
