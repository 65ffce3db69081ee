"""nmmo's own game classes, with a variant's rules and the user's set after theirs."""

from typing import Any

import numpy as np

from nmmo_sim.games.setups import Setup
from nmmo_sim.reference.package import game_api, minigames, task_spec


def nmmo_teams(setup: Setup) -> dict[int, list[int]]:
    """Return a setup's teams as nmmo takes them: the ids of each team's members, by the team's number."""
    return {number: list(members) for number, members in enumerate(setup.teams)}


class _SetupMixin:
    """A mixin that makes one of nmmo's game classes play a `Setup`.

    It sets the rules and draws the tasks. Spawning, winners, scores and the rise of the level are left to nmmo's class,
    except that a game of the user's own may have its winners declared from outside.
    """

    setup: Setup
    config: Any
    history: Any
    _np_random: Any

    def __init__(self, env: Any, sampling_weight: float) -> None:
        super().__init__(env, sampling_weight)  # type: ignore[call-arg]
        setup = self.setup
        self._env = env
        self.adaptive_difficulty = setup.adaptive
        if setup.game.difficulty:
            setattr(self, setup.game.difficulty.attribute, setup.level)
        if "MAP_CENTER" in setup.changes:
            # The minigames read the size of the map from themselves, under one of two names.
            name = "_map_size" if hasattr(self, "_map_size") else "map_size"
            setattr(self, name, setup.changes["MAP_CENTER"])

    @property
    def level(self) -> int:
        """The current level of difficulty, or 0 if the game has no levels."""
        difficulty = self.setup.game.difficulty
        return getattr(self, difficulty.attribute) if difficulty else 0

    def is_compatible(self) -> bool:
        return True  # Our own checks have passed, and nmmo's would look for a file of tasks.

    def _set_config(self) -> None:
        """Set this episode's rules: first the class's own, and then the setup's changes and draws."""
        super()._set_config()  # type: ignore[misc]
        rules = dict(self.setup.changes) | self.setup.draw(self._np_random)
        for name, value in rules.items():
            if value != getattr(self.config, name):
                self.config.set_for_episode(name, value)

    def _check_winners(self, terminated: Any) -> Any:
        if callable(self.setup.game.winners):
            return None
        return super()._check_winners(terminated)  # type: ignore[misc]

    def declare_winners(self, ids: list[int]) -> None:
        """End the episode with these winners, and note the win where nmmo's class looks to raise the level."""
        self._winners = ids
        self._game_done = True
        self.history[-1]["result"] = True

    def _define_tasks(self) -> list[Any]:
        """Return nmmo's tasks for this episode, and record each agent's in `env.task_indices`."""
        env = self._env
        game = self.setup.game
        if game.task:
            env.task_indices = np.full(self.config.PLAYER_N, env.world_config.tasks.index(game.task))
            return super()._define_tasks()  # type: ignore[misc]

        teams = self.setup.teams
        if env.task_indices is None:
            drawable = env.world_config.drawable_tasks(game.reward_to)
            task_of_team = self._np_random.choice(drawable, len(teams), p=env.world_config.task_probs(game.reward_to))
        else:
            leaders = [team[0] - 1 for team in teams]
            task_of_team = env.task_indices[leaders]
        env.task_indices = np.repeat(task_of_team, [len(team) for team in teams])
        return task_spec.make_task_from_spec(nmmo_teams(self.setup), [env.specs[task] for task in task_of_team])


def game_class(setup: Setup) -> type:
    """Return a subclass of nmmo's class for a game, under the same name, that plays a setup."""
    name = setup.game.nmmo_class
    nmmo_class = getattr(game_api, name, None) or getattr(minigames, name)
    return type(name, (_SetupMixin, nmmo_class), {"setup": setup})
