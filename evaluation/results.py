"""Turning the lives of a repeat into result files, with the facts and provenance that say how they were played."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import torch

from evaluation.formats.episode_files import EpisodeTable, episode_rows, read_episodes
from evaluation.formats.game_words import words_to_store
from evaluation.formats.life_records import CAUSES
from evaluation.formats.meta_mmo_files import as_meta_json, meta_name
from evaluation.formats.provenance import Provenance, installed_version
from evaluation.formats.result_files import episodes_path, write_results
from evaluation.protocol.impossible_tasks import impossible_tasks
from evaluation.protocol.scoring import UNSCORED, TaskWeights, scoring_weights
from evaluation.request import EvaluationRequest
from evaluation.settings import OPPONENT
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import NON_RULE_SETTINGS
from nmmo_sim.tasks.definition import Task
from nmmo_sim.worlds import WorldConfig

log = logging.getLogger(__name__)

META_MMO_FOLDER = "meta_mmo"  # It has copies of the results, under the names that Meta MMO gives them.


def protocol_flags(request: EvaluationRequest) -> dict[str, Any]:
    """Return the flags that change how tasks and seats are handed out, as provenance has them: only if they are set."""
    flags: dict[str, Any] = {}
    if request.deal_tasks:
        flags["deal_tasks"] = True
    if request.wrong_tasks:
        flags["wrong_tasks"] = True
    if request.seats:
        flags["seats"] = dict(sorted(request.seats.items()))
    return flags


@dataclass(frozen=True)
class ResultWriter:
    """The writer of one evaluation's result files: a JSON file and a Parquet file for each game and repeat."""

    request: EvaluationRequest
    world_config: WorldConfig
    policy_hashes: dict[str, str]  # by name, in the order in which the lives number the players
    device: torch.device
    agent_code: dict[str, str] = field(default_factory=dict)  # by the name of each policy of an agent of the user's own
    knows_code: bool = True  # False if it continues lives whose code was not recorded

    def write(self, seed: int, lives: np.ndarray) -> None:
        """Write the files of a repeat, given the `LIFE` records of all its matches."""
        for index, setup in enumerate(self.world_config.setups):
            self._write_game(setup, seed, lives[lives["setup"] == index])

    def are_written(self, seed: int) -> bool:
        """Return whether the folder already has the results of this very repeat, for every game."""
        return all(self._is_game_written(setup, seed) for setup in self.world_config.setups)

    def _write_game(self, setup: Setup, seed: int, lives: np.ndarray) -> None:
        facts = self._facts(setup, seed, lives)
        task_names = [task.name for task in self.world_config.tasks]
        rows = episode_rows(lives, seed, self.policy_hashes, task_names, CAUSES, is_contest=bool(setup.game.goal))

        path = self.request.results_path(setup, seed)
        write_results(path, EpisodeTable(rows, self._weights(setup), facts, self._provenance(setup)))
        log.info("Wrote %s.", path)
        # Meta MMO's scripts would rate the policies as if each had an equal share of the seats.
        if self.request.mode == "pvp" and not self.request.seats:
            self._write_copy_for_meta_mmo(setup, seed, rows)

    def _write_copy_for_meta_mmo(self, setup: Setup, seed: int, rows: pl.DataFrame) -> None:
        name = meta_name(setup.game)
        if name is None:
            return
        folder = self.request.folder / META_MMO_FOLDER / self.request.prefix_of(setup)
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / f"{name}_{seed}.json") as file:
            file.write(as_meta_json(rows))

    def _is_game_written(self, setup: Setup, seed: int) -> bool:
        path = self.request.results_path(setup, seed)
        if not path.is_file() or not episodes_path(path).is_file():
            return False
        try:
            stored = read_episodes(episodes_path(path))
        except UserError:
            return False
        provenance = stored.provenance
        if provenance is None:
            return False

        # In PvE the policies never meet, so results that also have other policies will do.
        if provenance.mode == "pve" and self.policy_hashes.items() <= provenance.policies.items():
            provenance = provenance.model_copy(update={"policies": self.policy_hashes})
        wanted = self._provenance(setup)
        is_same = (
            provenance.identity() == wanted.identity()
            and provenance.own_code() == wanted.own_code()
            and not wanted.unknown_code()
            and stored.facts.get("episodes") == self.request.episodes
            and stored.weights == self._weights(setup)
        )
        if is_same:
            log.info("%s already has these results.", path)
        return is_same

    def _tasks(self, setup: Setup) -> list[Task]:
        """Return the tasks of a game: its own goal if it has one, and otherwise those that it draws from."""
        if setup.game.task:
            return [setup.game.task]
        drawable = self.world_config.drawable_tasks(setup.game.reward_to)
        return [self.world_config.tasks[index] for index in drawable]

    def _weights(self, setup: Setup) -> TaskWeights:
        if setup.game.task:
            return {setup.game.task.name: UNSCORED}
        return scoring_weights(self._tasks(setup))

    def _provenance(self, setup: Setup) -> Provenance:
        other_rules = protocol_flags(self.request)
        if len(self.world_config.setups) > 1:
            other_rules["played"] = setup.game.name
        if self.request.mode == "pve" and setup.game.goal:
            other_rules["opponent"] = OPPONENT
        env = self.world_config.env
        tasks = self._tasks(setup)
        provenance = Provenance.of(self.request.mode, self.policy_hashes, tasks, env, self.agent_code, **other_rules)
        return provenance if self.knows_code else provenance.with_unknown_code()

    def _facts(self, setup: Setup, seed: int, lives: np.ndarray) -> dict[str, Any]:
        """Return how a game was played, for the metadata of its Parquet file."""
        request = self.request
        facts: dict[str, Any] = {
            "nmmo_lab": installed_version("nmmo-lab") or "unknown",  # A clone need not have been installed.
            "mode": request.mode,
            "seed": seed,
            "episodes": request.episodes,
            "engine": request.engine,
            "device": self.device.type,
            "env": self.world_config.env.model_dump(exclude=NON_RULE_SETTINGS),
            "game": setup.game.name,
            "teams": setup.num_teams,
            "team_size": setup.team_size,
            "adaptive": setup.adaptive,
            **words_to_store(self.world_config.env, setup),
        }
        if setup.game.goal:
            facts["scored_by"] = "wins"
        else:
            facts["scored_by"] = "tasks"
            facts["tasks"] = request.task_set
            facts["impossible"] = self._impossible_tasks(setup, maps=np.unique(lives["map"]).tolist())
        return facts

    def _impossible_tasks(self, setup: Setup, maps: list[int]) -> dict[str, list[int]]:
        # The game is taken out of its mix, so that a world cannot draw another game when it makes each map.
        env = self.world_config.env.model_copy(update={"game": setup.game.name})
        game_alone = replace(self.world_config, tasks=self._tasks(setup), env=env)
        return impossible_tasks(game_alone, maps, self.request.engine)
