"""Tasks whose progress is the user's function of arrays of agents. They work the same on any engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_sim.frame import Frame, seat_of
from nmmo_sim.game import EVENT_INDEX, MAX_AGENTS, EntityColumn, Event
from nmmo_sim.tasks.definition import ArrayPredicate, Task
from nmmo_sim.worlds import EpisodeStart, Snapshot, Worlds

_MEMORY = np.dtype(
    [(name, "f8") for name in ("progress", "max_progress")] + [("reward_ticks", "i4"), ("events", "i4", (len(Event),))]
)


@dataclass(frozen=True)
class Agents:
    """What a custom predicate is given: the agents that have its task, those that just died included."""

    frame: Frame
    progress: np.ndarray  # [agents]: what the predicate gave on the last tick, or 0
    _event_counts: np.ndarray

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> np.ndarray:
        """A column of the agents' own entity rows, such as "gold" or "melee_level", as floats."""
        return self.frame.agents["state"][:, EntityColumn[column.upper()]].astype(float)

    @property
    def tick(self) -> np.ndarray:
        return self.frame.agents["tick"]

    def count(self, event: str) -> np.ndarray:
        """How often each has had an event, such as "EAT_FOOD", in this life."""
        return self._event_counts[:, EVENT_INDEX[Event[event]]]


class TaskFailed(UserError):
    def __init__(self, task: Task, reason: str) -> None:
        super().__init__(f"{task.name}: {reason}")
        self.task, self.reason = task, reason


def _evaluate(task: Task, agents: Agents) -> np.ndarray:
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
    """For the engine underneath, to which they are tasks that never advance."""
    return [replace(task, goal=0.0) if isinstance(task.goal, ArrayPredicate) else task for task in tasks]


class CustomTaskWorlds:
    takes_tensors = False

    def __init__(self, worlds: Worlds, tasks: Sequence[Task], count: int, seats: int) -> None:
        self.worlds, self._tasks, self._extra_seats = worlds, tasks, seats - MAX_AGENTS
        self._is_custom = np.array([isinstance(task.goal, ArrayPredicate) for task in tasks])
        self._memory = np.zeros(count * seats, _MEMORY)
        self._by_name = {f"custom.{name}": self._memory.reshape(count, -1)[name] for name in _MEMORY.names or ()}

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        frame, memory = self.worlds.step(actions, starts), self._memory
        agents, seats = frame.agents, frame.seats
        memory[seats[agents["born"]]] = 0
        events = frame.events.compress(frame.events["entity"] > 0)
        actors = seat_of(events["world"], events["entity"], self._extra_seats)
        np.add.at(memory["events"], (actors, EVENT_INDEX[events["event"]]), 1)

        # As in nmmo, a task is first judged after a tick, and stays complete.
        judged = self._is_custom[agents["task"]] & ~agents["born"] & (memory["progress"][seats] < 1)
        judged &= frame.finished | ~frame.ended
        for task in np.unique(agents["task"][judged]).tolist():
            rows = np.flatnonzero(judged & (agents["task"] == task))
            own, before = seats[rows], memory["progress"][seats[rows]]
            progress = _evaluate(self._tasks[task], Agents(frame.select(rows), before.copy(), memory["events"][own]))
            agents["task_reward"][rows] = progress - before
            memory["reward_ticks"][own] += progress != before
            memory["progress"][own] = progress
            memory["max_progress"][own] = np.maximum(memory["max_progress"][own], progress)
        return self._with_progress(frame)

    def _with_progress(self, frame: Frame) -> Frame:
        rows = np.flatnonzero(self._is_custom[frame.agents["task"]])
        for field in ("progress", "max_progress", "reward_ticks"):
            frame.agents[field][rows] = self._memory[field][frame.seats[rows]]
        return frame

    def snapshot(self) -> Snapshot | None:
        inner = self.worlds.snapshot()
        return None if inner is None else inner | {name: array.copy() for name, array in self._by_name.items()}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if not self._by_name.keys() <= snapshot.keys() or (frame := self.worlds.restore(snapshot)) is None:
            return None
        for name, array in self._by_name.items():
            array[:] = snapshot[name]
        return self._with_progress(frame)

    def close(self) -> None:
        self.worlds.close()
