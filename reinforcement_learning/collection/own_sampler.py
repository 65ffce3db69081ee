"""Running a sampler of the user's own: checking what it returns, and saving what it remembers."""

import copy
import inspect
import logging
import math
import numbers
import random
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agent_zoo.core.stored_values import decode, encode
from curriculum_generation.samplers.base import Sampler, TaskOutcomes, drawable_tasks
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from nmmo_common.imports import import_name
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

log = logging.getLogger(__name__)


class OwnSampler(Sampler):
    """The trainer's side of a user's sampler, which is shown only the tasks whose weight is above 0.

    Args:
        name: The user's class, as `FILE.py:NAME` or `MODULE:NAME`. It is imported.
        tasks: The curriculum's tasks, without the games' own.
        seed: This rank's seed for the sampler.
        env: The run's games.

    Attributes:
        sampler: The instance of the user's class.
        state_key: What a saved state must have been saved with, besides the tasks, in order to fit.
    """

    def __init__(self, name: str, tasks: Sequence[Task], seed: int, env: EnvSettings) -> None:
        sampler_class = _import_sampler(name)
        if sampler_class.sample is not Sampler.sample and len(drawn_task_kinds(env.setups)) != 1:
            raise UserError(
                f"The sampler {name} chooses tasks, which needs games that draw tasks of one kind, for agents or for "
                f"teams, and env.game is {env.game}. To choose only maps, remove its method `sample`."
            )
        self._name = name
        self._drawable = drawable_tasks(tasks)
        self._warned_of: set[str] = set()
        self.state_key = f"own {sampler_class.__name__} of {env.num_maps} maps"
        with seeded_generators(seed):
            self.sampler = sampler_class([tasks[index] for index in self._drawable], seed)

    def sample(self, count: int) -> np.ndarray | None:
        drawn = self.sampler.sample(count)
        if drawn is None:
            return None
        num_tasks = len(self._drawable)
        indices = _as_integers(drawn, shape=(count,), low=0, high=num_tasks - 1)
        if indices is None:
            raise self._bad_result("sample", drawn, f"{count} whole numbers from 0 to {num_tasks - 1}")
        return self._drawable[indices]

    def sample_map(self, num_maps: int) -> int | None:
        drawn = self.sampler.sample_map(num_maps)
        if drawn is None:
            return None
        map_id = _as_integers(drawn, shape=(), low=1, high=num_maps)
        if map_id is None:
            raise self._bad_result("sample_map", drawn, f"a whole number from 1 to {num_maps}")
        return int(map_id)

    def learn(self, outcomes: TaskOutcomes) -> dict[str, Any]:
        # It gets a copy, which it may keep or change.
        metrics = self.sampler.learn(copy.deepcopy(outcomes.of_tasks(self._drawable)))
        if metrics is None:
            return {}
        is_number = numbers.Real | np.bool_
        if not isinstance(metrics, Mapping) or not all(isinstance(value, is_number) for value in metrics.values()):
            raise self._bad_result("learn", metrics, "a dict of numbers to log")
        # JSON has no NaN, which is what the mean of no lives gives.
        return {str(name): float(value) if math.isfinite(value) else None for name, value in metrics.items()}

    def _bad_result(self, method: str, result: Any, expected: str) -> UserError:
        shown = " ".join(reprlib.repr(result).split())
        return UserError(
            f"`{method}` of the sampler {self._name} returned {shown}. It should return {expected}, or None."
        )

    def state_dict(self) -> dict[str, Any]:
        # The generators are saved whatever its `state_dict` returns, and apart, so that a new rank can keep its own.
        generators = {
            name: value
            for name, value in vars(self.sampler).items()
            if isinstance(value, np.random.Generator | random.Random)
        }
        state = self.sampler.state_dict()
        if not isinstance(state, Mapping):
            raise UserError(f"`state_dict` of the sampler {self._name} should return a dict.")
        return {"rng": self._encoded(generators), "learned": self._encoded(state)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.sampler.load_state_dict(_decoded(state["learned"]))
        vars(self.sampler).update(_decoded(state["rng"]))

    def _encoded(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return some values in a form that loads without running code. One that has none is left out."""
        encoded = {}
        shared: dict[int, int] = {}
        for name, value in values.items():
            shared_afterwards = dict(shared)
            try:
                encoded[name] = encode(value, shared_afterwards)
                shared = shared_afterwards
            except TypeError as error:
                self._warn_once(name, error)
        return encoded

    def _warn_once(self, attribute: str, error: TypeError) -> None:
        if attribute not in self._warned_of:
            self._warned_of.add(attribute)
            log.warning(
                "`%s` of the sampler %s holds %s, which cannot be saved. If it changes in training, a continued run "
                "will differ: give the sampler a state_dict and a load_state_dict that use numbers and arrays.",
                attribute,
                self._name,
                error,
            )


def _import_sampler(name: str) -> type[Sampler]:
    """Return the user's class, or raise a `UserError` if it is no sampler."""
    sampler_class = import_name(name)
    if not (isinstance(sampler_class, type) and issubclass(sampler_class, Sampler)):
        raise UserError(f"{name} is not a sampler: it should be a class that extends curriculum_generation.Sampler.")
    try:
        inspect.signature(sampler_class).bind("tasks", "seed")
    except TypeError:
        raise UserError(f"{name} is not a sampler: it should take the arguments tasks, seed.") from None
    if sampler_class.sample is Sampler.sample and sampler_class.sample_map is Sampler.sample_map:
        raise UserError(f"The sampler {name} chooses nothing. Give it the method `sample`, or `sample_map`, or both.")
    return sampler_class


def _as_integers(value: Any, shape: tuple[int, ...], low: int, high: int) -> np.ndarray | None:
    """Return a value as an array of whole numbers from `low` to `high`, or None if it is not one of this shape."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    if array.shape != shape or array.dtype.kind not in "iu":
        return None
    return array if ((low <= array) & (array <= high)).all() else None


def _decoded(encoded: Mapping[str, Any]) -> dict[str, Any]:
    shared: list[Any] = []
    return {name: decode(value, shared) for name, value in encoded.items()}
