"""The seats and the pool of a run of several populations."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.samplers import Sampler
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.collection.training_seats import LEARNER, TrainingSeats
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.league.opponent_pool import OpponentPool
from reinforcement_learning.runs.run_files import POPULATIONS_FOLDER, model_name
from reinforcement_learning.settings import TrainSettings


class PopulationSeats(TrainingSeats):
    """Deals the teams that the pool kernel gives to the learner to the populations in turn, a whole team at a time.

    Each episode's deal begins with the next population, so that no population keeps a place or a spare team.

    Args:
        players: Each population's player, by the population's name. Their keys count from 0, in this order.
    """

    def __init__(
        self,
        players: Mapping[str, Actor],
        settings: TrainSettings,
        env: EnvSettings,
        load_opponent: PlayerLoader,
        sampler: Sampler,
        ranks: Ranks,
    ) -> None:
        super().__init__(next(iter(players.values())), settings, env, load_opponent, sampler, ranks)
        self.players.update(enumerate(players.values()))
        self.pool = PopulationPool(settings, list(players))
        self.has_several_players = True
        self._names = list(players)
        self._deals = 0

        # For each game, each agent's team's place among the learners' teams
        self._turns = []
        for setup, roles in zip(self._setups, self._roles, strict=True):
            turns = np.zeros(env.num_agents, int)
            for turn, team in enumerate(team for team in setup.teams if roles[team[0] - 1] == LEARNER):
                turns[np.array(team) - 1] = turn
            self._turns.append(turns)

    def take_seats(self, begun: np.ndarray) -> None:
        """Seat the populations and the latest line-up in the worlds that have just begun."""
        super().take_seats(begun)
        for world, setup in zip(begun["world"].tolist(), begun["setup"].tolist(), strict=True):
            first_population = self._deals + self._ranks.rank
            population = (first_population + self._turns[setup]) % len(self._names)
            np.copyto(self.owners[world, : self._env.num_agents], population, where=self._roles[setup] == LEARNER)
            self._deals += 1

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"deals": self._deals}

    def restore(self, state: dict[str, Any]) -> bool:
        is_restored = super().restore(state)
        if is_restored:
            self._deals = state["deals"]
        return is_restored

    def _present_source(self, source: str, state: dict[str, Any]) -> str:
        folder = Path(source).parent
        if self.pool.run_folder and folder.parent == Path(str(state["run_folder"]), POPULATIONS_FOLDER):
            return str(self.pool.run_folder / POPULATIONS_FOLDER / folder.name / Path(source).name)
        return source


class PopulationPool(OpponentPool):
    """The pool that the populations share. It rates the population `swift` as "(swift)"."""

    def __init__(self, settings: TrainSettings, populations: Sequence[str]) -> None:
        super().__init__(settings, learners=[f"({name})" for name in populations])

    def name_of(self, source: str) -> str:
        """Return a member's name, which for one of the run's own checkpoints is like "swift/model_000200"."""
        path = Path(source)
        if self.run_folder and path.parent.parent == self.run_folder / POPULATIONS_FOLDER:
            return f"{path.parent.name}/{path.stem}"
        return super().name_of(source)

    def _name_of_checkpoint(self, learner: str, update: int) -> str:
        return f"{learner.strip('()')}/{model_name(update)}"

    def draw(self, members: Sequence[str], count: int, rng: np.random.Generator, against: str = "") -> list[str]:
        """Draw a line-up, which all the populations meet. PFSP weighs it for one of them, chosen at random."""
        return super().draw(members, count, rng, against or self.learners[int(rng.integers(len(self.learners)))])
