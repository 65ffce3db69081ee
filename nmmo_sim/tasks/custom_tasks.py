"""Tasks whose progress is a user's Python function of many agents at once.

No engine runs such a function. `CustomTaskWorlds` wraps one and applies the function to its frames, so that these tasks
work the same on every engine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_sim.frame import Frame, seat_of
from nmmo_sim.game import EVENT_INDEX, MAX_AGENTS, EntityColumn, Event
from nmmo_sim.tasks.definition import ArrayPredicate, Task
from nmmo_sim.worlds import EpisodeStart, Snapshot, Worlds

# What is remembered of the life in each seat.
_MEMORY_DTYPE = np.dtype(
    [
        ("progress", "f8"),
        ("max_progress", "f8"),
        ("reward_ticks", "i4"),
        ("events", "i4", (len(Event),)),  # how often it has had each, by EVENT_INDEX
    ]
)


@dataclass(frozen=True)
class Agents:
    """The first argument of a custom predicate: the agents that have its task, including those that just died.

    Attributes:
        frame: All that these agents see, with this tick's events.
        progress: What the predicate gave for each agent on the previous tick, or 0 at first, [agents].

    Example:
        A predicate returns a progress from 0 to 1 for each agent:

            def well_fed(agents, meals):
                return (agents["food"] > 50) * agents.count("EAT_FOOD") / meals
    """

    frame: Frame
    progress: np.ndarray
    _event_counts: np.ndarray

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> np.ndarray:
        """Return a column of the agents' own entity rows, such as "gold" or "melee_level", as floats [agents]."""
        return self.frame.agents["state"][:, EntityColumn[column.upper()]].astype(float)

    @property
    def tick(self) -> np.ndarray:
        """The tick of each agent's world, [agents]."""
        return self.frame.agents["tick"]

    def count(self, event: str) -> np.ndarray:
        """Return how often each agent has had an event, such as "EAT_FOOD", in this life: integers [agents]."""
        return self._event_counts[:, EVENT_INDEX[Event[event]]]


class TaskFailed(UserError):
    """An error in a task's predicate, which says whose it was."""

    def __init__(self, task: Task, reason: str) -> None:
        super().__init__(f"{task.name}: {reason}")
        self.task = task
        self.reason = reason


def _call_predicate(task: Task, agents: Agents) -> np.ndarray:
    """Return each agent's progress on a custom task, or raise TaskFailed."""
    assert isinstance(task.goal, ArrayPredicate)
    try:
        values = np.asarray(task.goal.function(agents, **task.args), float)
    except Exception as error:
        raise TaskFailed(task, f"its predicate raised {describe_failure(error)}.") from error
    if values.shape != (len(agents),):
        raise TaskFailed(task, f"its predicate should give one number for each agent, not the shape {values.shape}.")
    if np.isnan(values).any():
        raise TaskFailed(task, "its predicate gave NaN, and should give a progress from 0 to 1.")
    return values.clip(0, 1)


def without_array_predicates(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks for the wrapped engine, with a goal that never advances in place of each custom one."""
    return [replace(task, goal=0.0) if isinstance(task.goal, ArrayPredicate) else task for task in tasks]


class CustomTaskWorlds:
    """A wrapper around `Worlds` that writes the progress and the reward of custom tasks into each frame.

    Args:
        worlds: Worlds that were made with `without_array_predicates(tasks)`.
        tasks: All the tasks, custom or not.
        count: How many worlds there are.
        seats: How many seats each world has.
    """

    takes_tensors = False

    def __init__(self, worlds: Worlds, tasks: Sequence[Task], count: int, seats: int) -> None:
        self.worlds = worlds
        self._tasks = tasks
        self._extra_seats = seats - MAX_AGENTS
        self._is_custom = np.array([isinstance(task.goal, ArrayPredicate) for task in tasks])
        self._memory = np.zeros(count * seats, _MEMORY_DTYPE)
        # These views of the memory are stored in a snapshot, beside the engine's own fields.
        by_world = self._memory.reshape(count, -1)
        self._stored_fields = {f"custom.{name}": by_world[name] for name in _MEMORY_DTYPE.names or ()}

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        frame = self.worlds.step(actions, starts)
        agents = frame.agents
        seats = frame.seats
        self._memory[seats[agents["born"]]] = 0
        self._count_events(frame)

        # As in nmmo, a task is first judged after one tick, and once complete it stays so.
        is_incomplete = self._memory["progress"][seats] < 1
        is_judged = self._is_custom[agents["task"]] & ~agents["born"] & is_incomplete
        is_judged &= frame.finished | ~frame.ended  # The last frame of a lost episode does not count.
        for task in np.unique(agents["task"][is_judged]).tolist():
            rows = np.flatnonzero(is_judged & (agents["task"] == task))
            self._judge(self._tasks[task], frame, rows, seats[rows])
        self._write_progress(frame)
        return frame

    def _count_events(self, frame: Frame) -> None:
        agents_events = frame.events.compress(frame.events["entity"] > 0)
        seats = seat_of(agents_events["world"], agents_events["entity"], self._extra_seats)
        np.add.at(self._memory["events"], (seats, EVENT_INDEX[agents_events["event"]]), 1)

    def _judge(self, task: Task, frame: Frame, rows: np.ndarray, seats: np.ndarray) -> None:
        """Call a task's predicate for some of a frame's agents, reward them, and remember their progress."""
        memory = self._memory
        previous = memory["progress"][seats]
        progress = _call_predicate(task, Agents(frame.select(rows), previous.copy(), memory["events"][seats]))
        frame.agents["task_reward"][rows] = progress - previous
        memory["reward_ticks"][seats[progress != previous]] += 1
        memory["progress"][seats] = progress
        memory["max_progress"][seats] = np.maximum(memory["max_progress"][seats], progress)

    def _write_progress(self, frame: Frame) -> None:
        """Copy what is remembered of the custom tasks into their agents' records."""
        rows = np.flatnonzero(self._is_custom[frame.agents["task"]])
        seats = frame.seats[rows]
        for field in ("progress", "max_progress", "reward_ticks"):
            frame.agents[field][rows] = self._memory[field][seats]

    def snapshot(self) -> Snapshot | None:
        snapshot = self.worlds.snapshot()
        if snapshot is None:
            return None
        return snapshot | {name: array.copy() for name, array in self._stored_fields.items()}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if any(name not in snapshot for name in self._stored_fields):
            return None
        frame = self.worlds.restore(snapshot)
        if frame is None:
            return None
        for name, array in self._stored_fields.items():
            array[:] = snapshot[name]
        self._write_progress(frame)
        return frame

    def close(self) -> None:
        self.worlds.close()
