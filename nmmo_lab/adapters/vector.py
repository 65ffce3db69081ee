"""Many worlds in one object, with arrays in and out."""

from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import Arena, GameStatus, endings
from nmmo_lab.adapters.checks import check_choice, integer_array, optional_integer
from nmmo_lab.adapters.spaces import flat_action_space, observation_space
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays, scatter_to_seats
from nmmo_sim.worlds import EpisodeStart, derive_seed
from reinforcement_learning.settings import MAX_WORLDS

Info = dict[str, np.ndarray]
_INFO_FIELDS = ("born", "task", "progress", "revived", "outcome")


class VectorEnv:
    """A world whose episode ended on one step begins the next on the following step, which ignores its actions.

    Padded, every array starts with [worlds, agents]. Compact, the observation is a Frame, and every array has a
    row for each of its agents.
    """

    def __init__(self, num_worlds: int, layout: str = "padded", seed: int | None = None, **options: Any) -> None:
        check_choice("layout", layout, ("padded", "compact"))
        if not isinstance(num_worlds, int | np.integer) or not 1 <= num_worlds <= MAX_WORLDS:
            raise UserError(f"num_worlds is {num_worlds!r}, and should be from 1 to {MAX_WORLDS}.")
        self._padded, self._first_seed = layout == "padded", optional_integer("seed", seed)
        self._arena = Arena(num_worlds, **options)
        env, extras = self._arena.rules.env, self._arena.extras
        self.num_worlds, self.num_agents = num_worlds, env.num_agents
        self.task_names, self.task_vectors = self._arena.task_names, self._arena.task_vectors
        self.single_observation_space = observation_space(self.num_agents, env.task_size, extras)
        self.single_action_space = flat_action_space(extras)
        self.action_space = flat_action_space(extras, num_worlds, self.num_agents)

    @property
    def games(self) -> list[GameStatus]:
        """For each world."""
        return self._arena.games()

    @property
    def observation_space(self) -> Any:
        """Of the padded layout. Its bounds are as large as an observation, so it is made only when asked for."""
        return batch_space(batch_space(self.single_observation_space, self.num_agents), self.num_worlds)

    def reset(self, seed: int | None = None) -> tuple[Any, Info]:
        seed = self._first_seed if seed is None else optional_integer("seed", seed)
        self._arena.rules.check(EpisodeStart(seed))
        starts = {
            world: EpisodeStart(None if seed is None else derive_seed(seed, world)) for world in range(self.num_worlds)
        }
        self._first_seed = None
        return self._observe(self._arena.begin(starts))

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        last, acting = self._arena.latest(), self._arena.acting.agents
        shape = self.action_space.shape if self._padded else (len(last), *self.single_action_space.shape)
        actions = integer_array(actions, shape, "The actions")
        chosen = actions[acting["world"], acting["id"] - 1] if self._padded else actions[~last.ended]
        over = last.worlds["world"][last.worlds["over"]].tolist()
        frame, reward = self._arena.step(chosen, dict.fromkeys(over, EpisodeStart()))
        observation, info = self._observe(frame)
        reward, terminated, truncated = self._laid_out(frame, reward.astype(np.float32), *endings(frame))
        return observation, reward, terminated, truncated, info

    def _laid_out(self, frame: Frame, *arrays: Any) -> list[Any]:
        if not self._padded:
            return [array.copy() for array in arrays]
        places = frame.agents["world"], frame.agents["id"] - 1
        return [scatter_to_seats(array, places, (self.num_worlds, self.num_agents)) for array in arrays]

    def _observe(self, frame: Frame) -> tuple[Any, Info]:
        facts = {"alive": ~frame.ended, **{name: frame.agents[name] for name in _INFO_FIELDS}}
        info = dict(zip(facts, self._laid_out(frame, *facts.values()), strict=True))
        if not self._padded:
            return frame, info
        return self._laid_out(frame, padded_arrays(frame, self.task_vectors, self._arena.extras))[0], info

    def close(self) -> None:
        self._arena.worlds.close()
