"""nmmo's own game classes, with a variant's rules and the user's set after theirs."""

from typing import Any

import numpy as np

from nmmo_sim.games.setups import Setup
from nmmo_sim.reference.package import game_api, minigames, task_spec


class _Adjusted:
    """Goes before one of nmmo's classes. It leaves spawning, winners, scores and difficulty to that."""

    setup: Setup
    config: Any
    _np_random: Any

    def __init__(self, env: Any, sampling_weight: float) -> None:
        super().__init__(env, sampling_weight)  # type: ignore[call-arg]
        self._env, setup, self.adaptive_difficulty = env, self.setup, self.setup.adaptive
        if setup.game.difficulty:
            setattr(self, setup.game.difficulty.attribute, setup.level)
        if "MAP_CENTER" in setup.changes:  # the minigames read it from themselves
            name = "_map_size" if hasattr(self, "_map_size") else "map_size"
            setattr(self, name, setup.changes["MAP_CENTER"])

    @property
    def level(self) -> int:
        difficulty = self.setup.game.difficulty
        return getattr(self, difficulty.attribute) if difficulty else 0

    def is_compatible(self) -> bool:
        return True  # the settings have been checked, and tasks are not in a file

    def _set_config(self) -> None:
        super()._set_config()  # type: ignore[misc]
        for name, value in (dict(self.setup.changes) | self.setup.draw(self._np_random)).items():
            if value != getattr(self.config, name):
                self.config.set_for_episode(name, value)

    def _define_tasks(self) -> list[Any]:
        env, game, teams = self._env, self.setup.game, self.setup.teams
        if game.task:
            env.task_indices = np.full(self.config.PLAYER_N, env.rules.tasks.index(game.task))
            return super()._define_tasks()  # type: ignore[misc]
        if env.task_indices is None:
            drawn = self._np_random.choice(
                env.rules.drawable_tasks(game.reward_to), len(teams), p=env.rules.task_probs(game.reward_to)
            )
        else:
            drawn = env.task_indices[[team[0] - 1 for team in teams]]
        env.task_indices = np.repeat(drawn, [len(team) for team in teams])
        return task_spec.make_task_from_spec(dict(enumerate(map(list, teams))), [env.specs[i] for i in drawn])


def game_class(setup: Setup) -> type:
    name = setup.game.nmmo_class
    return type(name, (_Adjusted, getattr(game_api, name, None) or getattr(minigames, name)), {"setup": setup})
