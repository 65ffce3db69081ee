"""One episode, recorded."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from evaluation.replays.replay_files import AgentFacts, Death, GameFacts, ReplayMetadata
from nmmo_common.errors import UserError
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import DeathCause, EntityColumn
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import Engine
from nmmo_sim.vector.engines import camera_of, make_worlds
from nmmo_sim.worlds import EpisodeStart, WorldConfig, derive_seed
from reinforcement_learning.collection.play import Player, play

_EVENT_FIELDS = ["entity", "event", "type", "level", "number", "gold", "target"]


def _game_facts(setup: Setup, level: int) -> GameFacts:
    game = setup.game
    return GameFacts(
        name=game.name,
        summary=game.summary,
        level=f"{game.difficulty.of}: {level}" if game.difficulty else "",
        systems=[system.name.lower() for system in sorted(setup.systems)],
        vision=setup.rules["PLAYER_VISION_RADIUS"],
        centre=game.centre.name.lower(),
        kings=game.kings,
        revives=bool(game.revival),
        has_winners=game.winners != Winners.NONE,
    )


def _check(rules: WorldConfig, num_players: int, task: int | None) -> None:
    for setup in rules.setups:
        if num_players > setup.num_teams:
            places = "teams, which are never split" if setup.game.teams else "seats"
            raise UserError(
                f"There are {num_players} players, and {setup.game.name} has {setup.num_teams} {places}. "
                "Move some policies away."
            )
        if task is not None and (setup.game.goal or setup.game.reward_to != rules.tasks[task].reward_to):
            has = "a task of its own" if setup.game.goal else f"tasks with `reward_to: {setup.game.reward_to}`"
            raise UserError(f"{rules.tasks[task].name} cannot be given in {setup.game.name}, which has {has}.")


class ReplayRecorder:
    """With a `task`, every agent has it, and play stops once all the living have completed it."""

    def __init__(
        self, players: Mapping[str, Player], rules: WorldConfig, engine: Engine, seed: int, task: int | None = None
    ) -> None:
        _check(rules, len(players), task)
        self._names, self._task, self._setups, self._seed = list(players), task, rules.setups, seed
        self.players, self.owners = dict(enumerate(players.values())), np.zeros((1, rules.env.seats), int)
        self._starts = [
            EpisodeStart(derive_seed(seed, 0), tasks=None if task is None else np.full(rules.env.num_agents, task))
        ]
        self._worlds = make_worlds(rules, 1, engine, "serial")
        self._camera: Any = camera_of(self._worlds)
        self._ticks = play(self._worlds, self)
        self._first = first = next(self._ticks).frame.numpy()
        self._progress, self._tokens = np.zeros(rules.env.seats + 1), np.full(rules.env.seats + 1, -1)  # by id
        self.tiles: list[list[int]] = self._camera.overview().tiles.tolist()

        map_id, setup, level = first.worlds[["map_id", "setup", "level"]][0].item()
        agents = {
            agent: AgentFacts(
                policy=self._names[self.owners[0, agent - 1]],
                task=rules.tasks[drawn].name,
                team=team if self._setups[setup].game.teams else None,
            )
            for agent, drawn, team in first.agents[["id", "task", "team"]].tolist()
        }
        settings = {"seed": seed, "engine": engine, "map": map_id, "env": rules.env.model_dump()}
        settings["evaluation_maps"] = rules.evaluation_maps
        self.metadata = ReplayMetadata(agents=agents, settings=settings, game=_game_facts(self._setups[setup], level))

    def take_seats(self, begun: np.ndarray) -> None:
        """Whole teams are shared out evenly, in a shuffled order. Without teams, each agent is one."""
        teams = self._setups[begun["setup"][0]].teams
        owners = np.random.default_rng([self._seed, 0]).permutation(len(teams)) % len(self.players)
        self.owners[0, : teams[-1][-1]] = np.repeat(owners, [len(team) for team in teams])

    def next_episode(self, world: int) -> EpisodeStart | None:
        return self._starts.pop() if self._starts else None

    def _note(self, frame: Frame) -> None:
        metadata, agents, world = self.metadata, frame.agents, frame.worlds[0]
        metadata.tick = tick = int(world["tick"])
        metadata.events += [
            [tick, *event] for event in frame.events[frame.events["entity"] > 0][_EVENT_FIELDS].tolist()
        ]
        for agent, cause, killer, revived in agents[agents["cause"] > 0][["id", "cause", "killer", "revived"]].tolist():
            metadata.deaths.append(Death(tick, agent, DeathCause(cause), killer, revived))
        ids = agents["id"]
        for changes, before, now in (
            (metadata.progress, self._progress, agents["progress"].round(4)),
            (metadata.tokens, self._tokens, agents["state"][:, EntityColumn.MESSAGE] - 1),
        ):
            changed = before[ids] != now
            changes.extend(zip(itertools.repeat(tick), ids[changed].tolist(), now[changed].tolist()))
            before[ids] = now
        if world["over"]:
            metadata.winners, metadata.score = (np.flatnonzero(winners_of(world)) + 1).tolist(), float(world["score"])

    def frames(self) -> Iterator[Frame]:
        """The metadata grows as they are played."""
        with closing(self._worlds):
            for frame in itertools.chain([self._first], (tick.frame.numpy() for tick in self._ticks)):
                self._note(frame)
                yield frame
                all_done = (frame.agents["progress"][~frame.agents["died"]] >= 1).all()
                if self._task is not None and self.metadata.tick and all_done:
                    return

    def packets(self) -> Iterator[str]:
        """In JSON."""
        names = {agent: f"{facts.policy}_{agent}" for agent, facts in self.metadata.agents.items()}
        for _ in self.frames():
            yield self._camera.packet_json(names if len(self._names) > 1 else {})
