"""The nmmo engine: `Worlds` in which each world is a real `nmmo.Env`."""

from collections.abc import Mapping

import numpy as np

from nmmo_common.global_generators import seeded_generators
from nmmo_sim.actions import to_nmmo_action
from nmmo_sim.frame import Frame
from nmmo_sim.own_games import referee
from nmmo_sim.reference.env import Env
from nmmo_sim.reference.frames import FrameReader, NmmoStepOutput, read_game, read_overview
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, WorldOverview, check_actions, derive_seed


class NmmoWorld:
    """One real nmmo world that takes arrays of actions and gives frames.

    Attributes:
        env: The environment.
        output: What the environment itself returned on this tick.
        acting: The ids of the agents that are to act on the next step. It is empty while no episode is under way.
    """

    read_game = staticmethod(read_game)  # for an adapter that steps an `Env` by itself

    def __init__(self, world_config: WorldConfig, number: int) -> None:
        self.env = Env(world_config)
        self.output = NmmoStepOutput({}, {}, {}, {})
        self.acting: list[int] = []
        self._reader = FrameReader(self.env, number)
        # A task's predicate may draw from the global generators, and in a worker nothing else would seed them.
        self._seeds = np.random.default_rng()

    def begin(self, start: EpisodeStart) -> Frame:
        """Begin an episode, and return its first frame."""
        self._reader.begin_episode(start.abandon_at)
        if start.seed is not None:
            self._seeds = np.random.default_rng(derive_seed(start.seed))
        with seeded_generators(self._next_seed()):
            observations = self.env.begin(start)
        self.output = NmmoStepOutput(observations, rewards={}, terminated={}, truncated={})
        return self._read_frame(task_rewards={})

    def step(self, actions: np.ndarray) -> Frame:
        """Advance by a tick, given an action for each of `acting`, and return the next frame."""
        nmmo_actions = {agent: to_nmmo_action(action) for agent, action in zip(self.acting, actions, strict=True)}
        with seeded_generators(self._next_seed()):
            observations, rewards, terminated, truncated, infos = self.env.step(nmmo_actions)
        self.output = NmmoStepOutput(observations, rewards, terminated, truncated)
        # An agent has one task. nmmo's `rewards` will not do, because on a death they hold -1 instead.
        task_rewards = {agent: next(iter(info["task"].values()))["reward"] for agent, info in infos.items()}
        return self._read_frame(task_rewards)

    def _next_seed(self) -> int:
        return int(self._seeds.integers(2**63))

    def _read_frame(self, task_rewards: Mapping[int, float]) -> Frame:
        frame = self._reader.read(self.output, task_rewards)
        game = self.env.game
        if referee.is_due(game.setup, frame.worlds[0]):
            verdict = referee.judge(game.setup, Frame.join([frame]))
            if verdict:
                game.declare_winners(verdict.winner_ids)
                self._reader.read_decision(frame)
        self.acting = [] if frame.worlds["over"][0] else sorted(self.env.realm.players)
        return frame


class NmmoWorlds:
    """`Worlds` that step one real nmmo world after another. They cannot be saved in a snapshot."""

    takes_tensors = False

    def __init__(self, world_config: WorldConfig, numbers: range) -> None:
        self.worlds = {number: NmmoWorld(world_config, number) for number in numbers}

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        ends = np.cumsum([len(world.acting) for world in self.worlds.values()])
        check_actions(actions.shape, int(ends[-1]))
        actions_by_world = np.split(actions, ends[:-1])
        frames = []
        for (number, world), world_actions in zip(self.worlds.items(), actions_by_world, strict=True):
            if number in starts:
                frames.append(world.begin(starts[number]))
            elif world.acting:
                frames.append(world.step(world_actions))
        return Frame.join(frames)

    def overviews(self) -> list[WorldOverview]:
        """Return the whole of each world as it is on this tick."""
        return [read_overview(world.env.realm) for world in self.worlds.values()]

    def snapshot(self) -> None:
        return None

    def restore(self, snapshot: Snapshot) -> None:
        return None

    def close(self) -> None:
        self.worlds.clear()
