"""Many worlds in one environment, with arrays in and out."""

from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import Arena, GameStatus, terminated_and_truncated
from nmmo_lab.adapters.checks import action_array, check_choice, optional_integer
from nmmo_lab.adapters.spaces import flat_action_space, observation_space
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays, scatter_to_seats
from nmmo_sim.vector.engines import overviews_of
from nmmo_sim.worlds import EpisodeStart, WorldOverview, derive_seed
from reinforcement_learning.settings import MAX_WORLDS

Info = dict[str, np.ndarray]

_INFO_FIELDS = ("born", "task", "progress", "revived", "outcome")


class VectorEnv:
    """Many worlds that step together and reset by themselves.

    As in Gymnasium, a world whose episode ended on one step begins its next on the following step, which ignores that
    world's actions. `info["alive"]` marks the agents whose next action counts.

    Args:
        num_worlds: How many worlds there are.
        layout: With `"padded"`, the observation is nmmo's dict, and every array starts with `[worlds, agents]`. With
            `"compact"`, the observation is a `Frame`, and every array has a row for each of that frame's agents.
        seed: The seed of the first `reset`, if that is given none.
        **options: The other keywords of `nmmo_lab.vector_env`.

    Attributes:
        task_names: The name of each task. `info["task"]` holds indices of this list.
        task_vectors: The vector of each task, as `[tasks, task_size]`.

    Example:
        >>> env = nmmo_lab.vector_env(4, num_maps=4)
        >>> observations, info = env.reset(seed=1)
        >>> observations, reward, terminated, truncated, info = env.step(env.action_space.sample())
    """

    def __init__(self, num_worlds: int, layout: str = "padded", seed: int | None = None, **options: Any) -> None:
        check_choice("layout", layout, ("padded", "compact"))
        if not isinstance(num_worlds, int | np.integer) or not 1 <= num_worlds <= MAX_WORLDS:
            raise UserError(f"num_worlds is {num_worlds!r}, and should be from 1 to {MAX_WORLDS}.")
        self._is_padded = layout == "padded"
        self._first_seed = optional_integer("seed", seed)
        self._arena = Arena(num_worlds, **options)

        self.num_worlds = num_worlds
        self.num_agents = self._arena.settings.num_agents
        self.task_names = self._arena.task_names
        self.task_vectors = self._arena.task_vectors

        extras = self._arena.extras
        self.single_observation_space = observation_space(self.num_agents, self._arena.settings.task_size, extras)
        self.single_action_space = flat_action_space(extras)
        self.action_space = flat_action_space(extras, num_worlds, self.num_agents)

    @property
    def games(self) -> list[GameStatus]:
        """Each world's game: its name, level and tick, whether it is over, and who won."""
        return self._arena.game_statuses()

    @property
    def observation_space(self) -> Any:
        """The space of the padded layout. Its bounds are as large as an observation, so it is made only on request."""
        one_world = batch_space(self.single_observation_space, self.num_agents)
        return batch_space(one_world, self.num_worlds)

    def reset(self, seed: int | None = None) -> tuple[Any, Info]:
        """Begin an episode in every world, and return the observation and the info.

        Args:
            seed: The seed from which each world's own is derived. Without it, the worlds' generators go on.
        """
        seed = self._first_seed if seed is None else optional_integer("seed", seed)
        # The worlds see only derived seeds, so the user's own is checked here.
        self._arena.world_config.check(EpisodeStart(seed))
        starts = {}
        for world in range(self.num_worlds):
            starts[world] = EpisodeStart(None if seed is None else derive_seed(seed, world))
        self._first_seed = None
        frame = self._arena.reset(starts)
        return self._observation(frame), self._info(frame)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play one tick, and return the observation, reward, terminated, truncated and info.

        Args:
            actions: Integers `[worlds, agents, 12]` in the padded layout, or `[len(frame), 12]` in the compact one, in
                the order of `Head`. A thirteenth column is the token. A negative number leaves that head out.
        """
        previous = self._arena.latest_frame()
        acting_rows = self._rows_of_acting_agents(actions, previous)
        ended_worlds = previous.worlds["world"][previous.worlds["over"]].tolist()
        frame, reward = self._arena.step(acting_rows, starts=dict.fromkeys(ended_worlds, EpisodeStart()))

        terminated, truncated = terminated_and_truncated(frame)
        return (
            self._observation(frame),
            self._lay_out(frame, reward.astype(np.float32)),
            self._lay_out(frame, terminated),
            self._lay_out(frame, truncated),
            self._info(frame),
        )

    def world_states(self) -> list[WorldOverview]:
        """Return the true state of each world on this tick, as `ParallelEnv.world_state` does for its one."""
        self._arena.latest_frame()  # This refuses a call before the first reset.
        return overviews_of(self._arena.worlds)

    def close(self) -> None:
        self._arena.worlds.close()

    def _rows_of_acting_agents(self, actions: Any, previous: Frame) -> np.ndarray:
        """Check the caller's actions, and return the rows of the agents who play on."""
        if self._is_padded:
            acting = self._arena.acting.agents
            by_seat = action_array(actions, self.action_space.shape, "The actions")
            return by_seat[acting["world"], acting["id"] - 1]
        rows = action_array(actions, (len(previous), *self.single_action_space.shape), "The actions")
        return rows[~previous.ended]

    def _observation(self, frame: Frame) -> Any:
        if not self._is_padded:
            return frame
        return self._lay_out(frame, padded_arrays(frame, self.task_vectors, self._arena.extras))

    def _info(self, frame: Frame) -> Info:
        info = {"alive": self._lay_out(frame, ~frame.ended)}
        for name in _INFO_FIELDS:
            info[name] = self._lay_out(frame, frame.agents[name])
        return info

    def _lay_out(self, frame: Frame, rows: Any) -> Any:
        """Return a copy, in this environment's layout, of what has a row for each of the frame's agents."""
        if not self._is_padded:
            return rows.copy()
        indices = (frame.agents["world"], frame.agents["id"] - 1)
        return scatter_to_seats(rows, indices, (self.num_worlds, self.num_agents))
