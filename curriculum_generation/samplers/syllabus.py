"""Samplers that drive the curricula of the package syllabus-rl, which is imported only when one is made.

Their state is read out of Syllabus's objects as plain data, because those objects pickle only as code.
"""

import atexit
import functools
import io
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, ClassVar, NamedTuple

import numpy as np

from curriculum_generation.samplers.base import Sampler, TaskOutcomes, drawable_tasks
from curriculum_generation.settings import SyllabusSettings
from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task


@functools.cache
def _import_curricula() -> Any:
    curricula = import_extra("syllabus.curricula", "curriculum")
    # Importing it takes some shared memory that it never frees, which Python would warn of at exit.
    evaluator = import_extra("syllabus.core.evaluator", "curriculum")
    atexit.register(evaluator.GymnasiumEvaluationWrapper.env_count.shm.unlink)
    return curricula


@contextmanager
def _without_side_effects(seed: int = 0) -> Iterator[None]:
    """Run Syllabus silently and from a seed, and leave NumPy as it was.

    Syllabus prints, draws from NumPy's global generator, and on import makes every underflow an error.
    """
    global_state = np.random.get_state()
    np.random.seed(seed)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        np.random.set_state(global_state)


def _to_plain_data(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, deque):
        return list(value)
    return value


def _from_plain_data(value: Any) -> Any:
    if isinstance(value, dict):
        return np.array(value["array"], value["dtype"])
    return value


class _Life(NamedTuple):
    """One agent's life, which Syllabus calls an episode."""

    task: int  # as Syllabus numbers it
    length: int
    total_reward: float
    completed: bool


class _SyllabusSampler(Sampler):
    """A sampler that is backed by one of Syllabus's curricula. A subclass builds that, and tells it of each rollout.

    Syllabus is shown only the drawable tasks, which it numbers from 0.
    """

    SAVED: ClassVar[tuple[str, ...]]  # the attributes of `_state_holder` that make up the state
    curriculum: Any

    def __init__(self, tasks: Sequence[Task], seed: int, settings: SyllabusSettings) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(seed)
        self._drawable = drawable_tasks(tasks)
        self._syllabus_number_of = {task: number for number, task in enumerate(self._drawable.tolist())}
        with _without_side_effects():
            self._curricula = _import_curricula()
            self._task_space = import_extra("syllabus.task_space", "curriculum").DiscreteTaskSpace(len(self._drawable))
            self._build_curriculum([tasks[index] for index in self._drawable])

    def _build_curriculum(self, tasks: Sequence[Task]) -> None:
        """Set `self.curriculum`, given the drawable tasks."""
        raise NotImplementedError

    def _update_curriculum(self, outcomes: TaskOutcomes, lives: list[_Life]) -> dict[str, float]:
        """Tell the curriculum of a rollout and of the lives that ended in it, and return metrics to log."""
        raise NotImplementedError

    @property
    def _state_holder(self) -> Any:
        return self.curriculum

    def sample(self, count: int) -> np.ndarray:
        with _without_side_effects(seed=int(self._rng.integers(2**32))):
            numbers = np.array(self.curriculum.sample(count), int)
        return self._drawable[numbers]

    def learn(self, outcomes: TaskOutcomes) -> dict[str, float]:
        numbers = [self._syllabus_number_of[task] for task in outcomes.task.tolist()]
        columns = (numbers, outcomes.length.tolist(), outcomes.total_reward.tolist(), outcomes.completed.tolist())
        lives = [_Life(*values) for values in zip(*columns, strict=True)]
        with _without_side_effects():
            return self._update_curriculum(outcomes, lives)

    def state_dict(self) -> dict[str, Any]:
        saved = {name: _to_plain_data(getattr(self._state_holder, name)) for name in self.SAVED}
        return {"rng": self._rng.bit_generator.state} | saved

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        for name in self.SAVED:
            setattr(self._state_holder, name, _from_plain_data(state[name]))


class Staged(_SyllabusSampler):
    """A sampler that draws from one stage of tasks at a time, and moves on once the mean return is high enough.

    The stages are the tasks' categories, in the order in which they first appear.
    """

    SAVED = ("_curriculum_index", "n_episodes", "episode_returns")

    def _build_curriculum(self, tasks: Sequence[Task]) -> None:
        categories = list(dict.fromkeys(task.category for task in tasks))
        if None in categories or len(categories) < 2:
            is_for_teams = any(task.reward_to == "team" for task in tasks)  # The set `staged` has no such tasks.
            fix = "Pass a task file of tasks for teams." if is_for_teams else "Pass -c staged, or a task file like it."
            raise UserError(
                "The staged sampler takes its stages from the tasks' categories, and needs two or more, with every "
                f"task in one. {fix}"
            )
        stages = [[number for number, task in enumerate(tasks) if task.category == category] for category in categories]
        condition = f"episodes>={self._settings.stage_episodes}&episode_return>={self._settings.stage_return}"
        conditions = [condition] * (len(stages) - 1)  # The last stage never ends.
        self.curriculum = self._curricula.SequentialCurriculum(stages, conditions, self._task_space)

    def _update_curriculum(self, outcomes: TaskOutcomes, lives: list[_Life]) -> dict[str, float]:
        curriculum = self.curriculum
        window = self._settings.stage_window
        for life in lives:
            # Syllabus shrinks its window to 100 at each new stage, and a loaded state holds a plain list.
            if getattr(curriculum.episode_returns, "maxlen", None) != window:
                curriculum.episode_returns = deque(curriculum.episode_returns, maxlen=window)
            # A life that is left over from an easier stage does not count.
            if life.task in curriculum.current_curriculum.task_space.tasks:
                curriculum.update_on_episode(life.total_reward, life.length, life.task, life.completed)
        return {
            "stage": curriculum._curriculum_index + 1,
            "stage_episodes": curriculum.n_episodes,
            "stage_return": curriculum._get_episode_return(),
        }


class LearningProgress(_SyllabusSampler):
    """A sampler that favours the tasks whose success rate is changing fastest.

    Learning progress is the gap between a fast and a slow moving average of that rate: Kanitscheider et al. (2021),
    "Multi-task curriculum learning in a complex, visual, hard-exploration domain: Minecraft".
    """

    SAVED = (
        "completed_episodes",
        "current_task_success_rates",
        "current_task_counts",
        "random_baseline",
        "task_rates",
        "_p_fast",
        "_p_slow",
        "_p_true",
    )

    def _build_curriculum(self, tasks: Sequence[Task]) -> None:
        self.curriculum = self._curricula.OnlineLearningProgress(
            self._task_space, update_interval=self._settings.progress_episodes, save_last=True
        )
        # Its own `sample` fails when its distribution is an array.
        distribution = self.curriculum._sample_distribution
        self.curriculum._sample_distribution = lambda: list(distribution())

    def _update_curriculum(self, outcomes: TaskOutcomes, lives: list[_Life]) -> dict[str, float]:
        for life in lives:
            self.curriculum.update_task_progress(life.task, life.completed)
            self.curriculum.update_on_episode(life.total_reward, life.length, life.task, life.completed)
        # This is how many tasks a uniform distribution would need in order to be as spread out.
        probs = np.array(self.curriculum._sample_distribution())
        return {"effective_tasks": float(1 / (probs**2).sum())}


class LevelReplay(_SyllabusSampler):
    """A sampler that favours the tasks on which the value estimate is most wrong.

    This is Jiang et al. (2021), "Prioritized Level Replay", with tasks as the levels. A task's score is the mean
    absolute advantage of its steps, from our own learner, and is reported whenever one of its lives ends.
    """

    SAVED = ("task_scores", "unseen_task_weights", "task_staleness")
    _TASKS_PER_CALL = 64

    def _build_curriculum(self, tasks: Sequence[Task]) -> None:
        options = {"replay_schedule": "fixed", "replay_prob": 1.0, "temperature": self._settings.replay_temperature}
        self.curriculum = self._curricula.CentralPrioritizedLevelReplay(
            self._task_space, task_sampler_kwargs_dict=options, num_steps=1, num_processes=self._TASKS_PER_CALL
        )
        # These are summed for each task since its score was last reported.
        self._abs_advantage = np.zeros(len(tasks))
        self._steps = np.zeros(len(tasks))

    @property
    def _state_holder(self) -> Any:
        return self.curriculum._task_sampler

    def _update_curriculum(self, outcomes: TaskOutcomes, lives: list[_Life]) -> dict[str, float]:
        self._abs_advantage += outcomes.abs_advantage[self._drawable]
        self._steps += outcomes.steps[self._drawable]
        ended = sorted({life.task for life in lives if self._steps[life.task] > 0})
        for first in range(0, len(ended), self._TASKS_PER_CALL):
            self._report_scores(ended[first : first + self._TASKS_PER_CALL])
        self._abs_advantage[ended] = 0
        self._steps[ended] = 0
        return {"tasks_seen": int((self._state_holder.unseen_task_weights == 0).sum())}

    def _report_scores(self, tasks: list[int]) -> None:
        # Syllabus works a score out from steps. An episode of one step, whose value is 0, has its reward as its score.
        zeros = np.zeros(len(tasks), np.float32)
        self.curriculum.update(
            {
                "tasks": tasks,
                "value": zeros,
                "next_value": zeros,
                "rew": self._abs_advantage[tasks] / self._steps[tasks],
                "dones": np.ones(len(tasks), np.float32),
                "env_ids": range(len(tasks)),
            }
        )

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"sums": [self._abs_advantage.tolist(), self._steps.tolist()]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        abs_advantage, steps = state["sums"]
        self._abs_advantage[:] = abs_advantage
        self._steps[:] = steps


SYLLABUS_SAMPLERS = {"staged": Staged, "learning-progress": LearningProgress, "level-replay": LevelReplay}
