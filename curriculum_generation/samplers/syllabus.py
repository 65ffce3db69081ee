"""Samplers that drive the syllabus-rl package. Its state is read out as plain data, since it pickles only as code."""

import atexit
import functools
import io
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, ClassVar

import numpy as np

from curriculum_generation.samplers import Sampler, TaskOutcomes, drawable_tasks
from curriculum_generation.settings import SyllabusSettings
from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task


@functools.cache
def _import_curricula() -> Any:
    curricula = import_extra("syllabus.curricula", "curriculum")
    # Importing it takes some shared memory that it never frees, which Python would warn of at exit.
    atexit.register(
        import_extra("syllabus.core.evaluator", "curriculum").GymnasiumEvaluationWrapper.env_count.shm.unlink
    )
    return curricula


class _SyllabusSampler(Sampler):
    SAVED: ClassVar[tuple[str, ...]]  # attributes of `_holder`
    curriculum: Any

    def __init__(self, tasks: Sequence[Task], seed: int, settings: SyllabusSettings) -> None:
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._drawable = drawable_tasks(tasks)  # Syllabus numbers these from 0
        self._numbers = {task: number for number, task in enumerate(self._drawable.tolist())}
        with self._contained(0):
            self._curricula = _import_curricula()
            self._space = import_extra("syllabus.task_space", "curriculum").DiscreteTaskSpace(len(self._drawable))
            self._build([tasks[index] for index in self._drawable])

    @contextmanager
    def _contained(self, seed: int) -> Iterator[None]:
        """It prints, draws from NumPy's global generator, and on import makes every underflow an error."""
        theirs = np.random.get_state()
        np.random.seed(seed)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
                yield
        finally:
            np.random.set_state(theirs)

    def _build(self, tasks: Sequence[Task]) -> None:
        raise NotImplementedError

    def _tell(self, outcomes: TaskOutcomes, lives: list[tuple[int, int, float, bool]]) -> dict[str, float]:
        raise NotImplementedError

    @property
    def _holder(self) -> Any:
        return self.curriculum

    def sample(self, count: int) -> np.ndarray:
        with self._contained(int(self._rng.integers(2**32))):
            return self._drawable[np.array(self.curriculum.sample(count), int)]

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        lives = zip(*(part.tolist() for part in outcomes[:4]), strict=True)
        with self._contained(0):
            return self._tell(
                outcomes, [(self._numbers[task], ticks, total, done) for task, ticks, total, done in lives]
            )

    def state_dict(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return {"array": value.tolist(), "dtype": value.dtype.name}
            return list(value) if isinstance(value, deque) else value

        return {"rng": self._rng.bit_generator.state} | {
            name: plain(getattr(self._holder, name)) for name in self.SAVED
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        for name in self.SAVED:
            value = state[name]
            setattr(self._holder, name, np.array(value["array"], value["dtype"]) if isinstance(value, dict) else value)


class Staged(_SyllabusSampler):
    """The stages are the tasks' categories, in the order in which they first appear."""

    SAVED = ("_curriculum_index", "n_episodes", "episode_returns")

    def _build(self, tasks: Sequence[Task]) -> None:
        names = list(dict.fromkeys(task.category for task in tasks))
        if None in names or len(names) < 2:
            raise UserError(
                "The staged sampler takes its stages from the tasks' categories, and needs two or more, with every "
                "task in one. Pass -c staged, or a task file like it."
            )
        stages = [[i for i, task in enumerate(tasks) if task.category == name] for name in names]
        rule = f"episodes>={self._settings.stage_episodes}&episode_return>={self._settings.stage_return}"
        self.curriculum = self._curricula.SequentialCurriculum(stages, [rule] * (len(stages) - 1), self._space)

    def _tell(self, outcomes: TaskOutcomes, lives: list[tuple[int, int, float, bool]]) -> dict[str, float]:
        curriculum, window = self.curriculum, self._settings.stage_window
        for task, length, total_reward, completed in lives:
            # It shrinks its window to 100 at each new stage.
            if getattr(curriculum.episode_returns, "maxlen", None) != window:
                curriculum.episode_returns = deque(curriculum.episode_returns, window)
            if task in curriculum.current_curriculum.task_space.tasks:  # not one left over from an easier stage
                curriculum.update_on_episode(total_reward, length, task, completed)
        return {
            "stage": curriculum._curriculum_index + 1,
            "stage_episodes": curriculum.n_episodes,
            "stage_return": curriculum._get_episode_return(),
        }


class LearningProgress(_SyllabusSampler):
    SAVED = (
        *("completed_episodes", "current_task_success_rates", "current_task_counts", "random_baseline"),
        *("task_rates", "_p_fast", "_p_slow", "_p_true"),
    )

    def _build(self, tasks: Sequence[Task]) -> None:
        self.curriculum = self._curricula.OnlineLearningProgress(
            self._space, update_interval=self._settings.progress_episodes, save_last=True
        )
        distribution = self.curriculum._sample_distribution
        self.curriculum._sample_distribution = lambda: list(distribution())  # its `sample` fails on an array

    def _tell(self, outcomes: TaskOutcomes, lives: list[tuple[int, int, float, bool]]) -> dict[str, float]:
        for task, length, total_reward, completed in lives:
            self.curriculum.update_task_progress(task, completed)
            self.curriculum.update_on_episode(total_reward, length, task, completed)
        chances = np.array(self.curriculum._sample_distribution())
        return {"effective_tasks": float(1 / (chances**2).sum())}


class LevelReplay(_SyllabusSampler):
    """A task's score is the mean size of our own advantages on it, reported whenever one of its lives ends."""

    SAVED = ("task_scores", "unseen_task_weights", "task_staleness")
    _AT_ONCE = 64

    def _build(self, tasks: Sequence[Task]) -> None:
        options = {"replay_schedule": "fixed", "replay_prob": 1.0, "temperature": self._settings.replay_temperature}
        self.curriculum = self._curricula.CentralPrioritizedLevelReplay(
            self._space, task_sampler_kwargs_dict=options, num_steps=1, num_processes=self._AT_ONCE
        )
        self._sums = np.zeros((2, len(tasks)))

    @property
    def _holder(self) -> Any:
        return self.curriculum._task_sampler

    def _tell(self, outcomes: TaskOutcomes, lives: list[tuple[int, int, float, bool]]) -> dict[str, float]:
        self._sums += np.stack([outcomes.abs_advantage, outcomes.steps])[:, self._drawable]
        ended = sorted({task for task, *_ in lives if self._sums[1, task]})
        for first in range(0, len(ended), self._AT_ONCE):
            tasks = ended[first : first + self._AT_ONCE]
            # An episode of one step whose value is 0 has its reward as its error.
            zeros, error = np.zeros(len(tasks), np.float32), self._sums[0, tasks] / self._sums[1, tasks]
            step = {"tasks": tasks, "value": zeros, "next_value": zeros, "rew": error, "dones": zeros + 1}
            self.curriculum.update(step | {"env_ids": range(len(tasks))})
        self._sums[:, ended] = 0
        return {"tasks_seen": int((self._holder.unseen_task_weights == 0).sum())}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"sums": self._sums.tolist()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._sums[:] = state["sums"]


SYLLABUS_SAMPLERS = {"staged": Staged, "learning-progress": LearningProgress, "level-replay": LevelReplay}
