"""Playing one episode and filming it, as the packets and the metadata of a replay."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np

from evaluation.replays.replay_files import AgentFacts, Death, GameFacts, ReplayMetadata
from nmmo_common.errors import UserError
from nmmo_sim.commentary.episode import Episode
from nmmo_sim.commentary.reasons import reason_of
from nmmo_sim.commentary.standings import Standing, standings_of
from nmmo_sim.commentary.words import goal_in_words, play_in_words
from nmmo_sim.frame import Frame
from nmmo_sim.game import DeathCause, EntityColumn
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import Engine
from nmmo_sim.vector.engines import camera_of, make_worlds
from nmmo_sim.worlds import EpisodeStart, WorldConfig, derive_seed
from reinforcement_learning.collection.play import Player, play, seeded_ticks

log = logging.getLogger(__name__)

# The fields of a frame's events that follow the tick in a row of `ReplayMetadata.events`.
_EVENT_FIELDS = ["entity", "event", "type", "level", "number", "gold", "target"]
_PROGRESS_DECIMALS = 4
_NO_TOKEN = -1
_STANDINGS_LOGGED = 3


class ReplayRecorder:
    """One episode in a world of its own, which is played as its `frames` or its `packets` are read.

    The recorder is the `Seating` of the loop in `play`, which reads `players` and `owners`, and calls `next_episode`
    and `take_seats`.

    Args:
        players: The players, by name. They share the teams evenly.
        rules: The tasks and the game.
        engine: The engine that plays.
        seed: The seed of the episode and its seating.
        task: The index of a task to give to every agent. Play then stops once all the living have completed it.

    Attributes:
        tiles: The material of each tile of the map, at the start.
        metadata: It knows the game and the agents from the start, and grows as the episode is played.
    """

    def __init__(
        self,
        players: Mapping[str, Player],
        world_config: WorldConfig,
        engine: Engine,
        seed: int,
        task: int | None = None,
    ) -> None:
        _check_playable(world_config, len(players), task)
        self._world_config = world_config
        self._player_names = list(players)
        self._seed = seed
        self._task = task
        self.players = dict(enumerate(players.values()))
        self.owners = np.zeros((1, world_config.env.seats), int)  # the player of each seat

        # The last values that the metadata has, by agent id. Ids count from 1.
        self._last_progress = np.zeros(world_config.env.seats + 1)
        self._last_tokens = np.full(world_config.env.seats + 1, _NO_TOKEN)

        self._has_started = False
        self._worlds = make_worlds(world_config, 1, engine, "serial")
        self._camera = camera_of(self._worlds)
        self._ticks = seeded_ticks(play(self._worlds, self), derive_seed(seed))
        # The episode is started here, since only its first frame tells the map, the game and the agents' tasks.
        self._first_frame = next(self._ticks).frame.numpy()
        self.tiles: list[list[int]] = self._camera.overview().tiles.tolist()
        self._episode = Episode(world_config.setups[self._first_frame.worlds["setup"][0]], self._first_frame)
        self._last_standings: dict[int, Standing] = {}
        self.metadata = self._first_metadata(engine)

    def frames(self) -> Iterator[Frame]:
        """Play the episode and yield each frame, beginning with that of tick 0. The world is closed at the end."""
        later_frames = (tick.frame.numpy() for tick in self._ticks)
        with closing(self._worlds):
            for frame in itertools.chain([self._first_frame], later_frames):
                self._update_metadata(frame)
                has_task_ended = self._task is not None and self.metadata.tick > 0 and _all_living_have_completed(frame)
                if has_task_ended and not self.metadata.reason:
                    self.metadata.reason = (
                        f"Every living agent had completed the task by tick {self.metadata.tick:,}, so play stopped."
                    )
                yield frame
                if has_task_ended:
                    break
        self._log_ending()

    def packets(self) -> Iterator[str]:
        """Play the episode and yield the JSON of each tick's packet, as nmmo's replays have it."""
        # With several players, agents are named after theirs. Otherwise they keep the names that nmmo gives them.
        agent_names = {}
        if len(self._player_names) > 1:
            agent_names = {agent: f"{facts.policy}_{agent}" for agent, facts in self.metadata.agents.items()}
        for _ in self.frames():
            yield self._camera.packet_json(agent_names)

    def next_episode(self, world: int) -> EpisodeStart | None:
        """Return the start of the one episode, and None from then on."""
        if self._has_started:
            return None
        self._has_started = True
        tasks = None if self._task is None else np.full(self._world_config.env.num_agents, self._task)
        return EpisodeStart(derive_seed(self._seed, 0), tasks=tasks)

    def take_seats(self, begun: np.ndarray) -> None:
        """Share out whole teams evenly, in a shuffled order. In a game without teams, each agent is one."""
        teams = self._world_config.setups[begun["setup"][0]].teams
        player_of_team = np.random.default_rng([self._seed, 0]).permutation(len(teams)) % len(self.players)
        player_of_agent = np.repeat(player_of_team, [len(ids) for ids in teams])
        self.owners[0, : len(player_of_agent)] = player_of_agent

    def _log_ending(self) -> None:
        """Log why the episode ended. In a game with winners, also log how it is won and who came first."""
        episode = self._episode
        if episode.game.winners == Winners.NONE or self._task is not None:
            log.info("%s", self.metadata.reason)
            return
        log.info("%s: %s", episode.game.name, goal_in_words(episode.setup, episode.level))
        log.info("%s", self.metadata.reason)
        by_rank = sorted(self._last_standings.items(), key=lambda item: item[1].rank)
        for team, standing in by_rank[:_STANDINGS_LOGGED]:
            leader = episode.teams[team][0]
            name = f"team {team}" if episode.game.teams else f"agent {leader}"
            log.info("  %d. %s (%s): %s", standing.rank, name, self.metadata.agents[leader].policy, standing.text)

    def _first_metadata(self, engine: Engine) -> ReplayMetadata:
        world_config = self._world_config
        frame = self._first_frame
        map_id, level = frame.worlds[["map_id", "level"]][0].item()
        setup = self._episode.setup

        agents = {}
        for agent, task, team in frame.agents[["id", "task", "team"]].tolist():
            agents[agent] = AgentFacts(
                policy=self._player_names[self.owners[0, agent - 1]],
                task=world_config.tasks[task].name,
                team=team if setup.game.teams else None,
            )
        settings = {
            "seed": self._seed,
            "engine": engine,
            "map": map_id,
            "env": world_config.env.model_dump(),
            "evaluation_maps": world_config.evaluation_maps,
        }
        return ReplayMetadata(agents=agents, settings=settings, game=_game_facts(setup, level))

    def _update_metadata(self, frame: Frame) -> None:
        metadata = self.metadata
        agents = frame.agents
        world = frame.worlds[0]
        tick = int(world["tick"])
        metadata.tick = tick

        agents_events = frame.events[frame.events["entity"] > 0]  # NPCs have negative ids.
        metadata.events += [[tick, *event] for event in agents_events[_EVENT_FIELDS].tolist()]

        fallen = agents[agents["cause"] != DeathCause.NONE]
        for agent, cause, killer, revived in fallen[["id", "cause", "killer", "revived"]].tolist():
            metadata.deaths.append(Death(tick, agent, DeathCause(cause), killer, revived))

        progress = agents["progress"].round(_PROGRESS_DECIMALS)
        metadata.progress += _track_changes(self._last_progress, tick, agents["id"], progress)
        tokens = agents["state"][:, EntityColumn.MESSAGE] - 1  # The message 0 is no token.
        metadata.tokens += _track_changes(self._last_tokens, tick, agents["id"], tokens)

        if tick > 0:
            self._episode.observe(frame)
        for team, standing in enumerate(standings_of(self._episode)):
            if standing != self._last_standings.get(team):
                self._last_standings[team] = standing
                metadata.standings.append((tick, team, *standing))

        if world["over"]:
            metadata.winners = self._episode.winner_ids
            metadata.score = float(world["score"])
            metadata.reason = reason_of(self._episode)


def _track_changes(last_values: np.ndarray, tick: int, ids: np.ndarray, values: np.ndarray) -> list[tuple]:
    """Return (tick, id, value) for each agent whose value has changed, and store the new values in `last_values`."""
    has_changed = last_values[ids] != values
    last_values[ids] = values
    return list(zip(itertools.repeat(tick), ids[has_changed].tolist(), values[has_changed].tolist()))


def _all_living_have_completed(frame: Frame) -> bool:
    progress_of_living = frame.agents["progress"][~frame.agents["died"]]
    return bool((progress_of_living >= 1).all())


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
        has_own_task=game.goal is not None,
        goal=goal_in_words(setup, level),
        played=play_in_words(setup, level),
    )


def _check_playable(world_config: WorldConfig, num_players: int, task_index: int | None) -> None:
    """Refuse too many players, or a task that cannot be given, in any game that the episode might turn out to be."""
    for setup in world_config.setups:
        game = setup.game
        if num_players > setup.num_teams:
            room = "teams, which are never split" if game.teams else "seats"
            raise UserError(
                f"There are {num_players} players, and {game.name} has {setup.num_teams} {room}. "
                "Move some policies away."
            )
        if task_index is None:
            continue
        task = world_config.tasks[task_index]
        if game.goal or game.reward_to != task.reward_to:
            its_tasks = "a task of its own" if game.goal else f"tasks with `reward_to: {game.reward_to}`"
            raise UserError(f"{task.name} cannot be given in {game.name}, which has {its_tasks}.")
