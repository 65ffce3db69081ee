"""One episode, recorded."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from evaluation.match import seating
from evaluation.replay_files import AgentFacts, Metadata, Packet
from nmmo_sim.engines import camera_of, make_worlds
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import Engine
from nmmo_sim.worlds import Rules, Start, derive_seed
from reinforcement_learning.play import Player, play

_EVENT_FIELDS = ("entity", "event", "type", "level", "number", "gold", "target")


class Recording:
    """With a `task`, every agent has it, and play stops once all the living have completed it."""

    def __init__(
        self, players: Mapping[str, Player], rules: Rules, engine: Engine, seed: int, task: int | None = None
    ) -> None:
        count, self._names, self._task = rules.env.num_agents, list(players), task
        self.players, self.owners = dict(enumerate(players.values())), np.zeros((1, MAX_AGENTS), int)
        self.owners[0, :count] = seating(seed, 0, len(players), count)
        self._starts = [Start(derive_seed(seed, 0), tasks=None if task is None else np.full(count, task))]
        self._worlds = make_worlds(rules, 1, engine, "serial")
        self._camera, self._ticks = camera_of(self._worlds), play(self._worlds, self)
        self._first = first = next(self._ticks).frame.numpy()
        self.tiles: list[list[int]] = self._camera.overview().tiles.tolist()
        agents = {
            agent: AgentFacts(policy=self._names[self.owners[0, agent - 1]], task=rules.tasks[drawn].name)
            for agent, drawn in first.agents[["id", "task"]].tolist()
        }
        settings = {
            "seed": seed,
            "engine": engine,
            "map": int(first.worlds["map_id"][0]),
            "env": rules.env.model_dump(),
        }
        self.metadata = Metadata(agents=agents, settings=settings | {"evaluation_maps": rules.evaluation_maps})

    def take_seats(self, begun: np.ndarray) -> None:
        pass

    def next_episode(self, world: int) -> Start | None:
        return self._starts.pop() if self._starts else None

    def frames(self) -> Iterator[Frame]:
        """The metadata grows as they are played."""
        with closing(self._worlds):
            for frame in itertools.chain([self._first], (tick.frame.numpy() for tick in self._ticks)):
                self.metadata.tick = tick = int(frame.worlds["tick"][0])
                changed, events = (
                    frame.agents[frame.agents["task_reward"] != 0],
                    frame.events[frame.events["entity"] > 0],
                )
                self.metadata.progress += [
                    (tick, agent, round(p, 4)) for agent, p in changed[["id", "progress"]].tolist()
                ]
                self.metadata.events += [[tick, *event] for event in events[list(_EVENT_FIELDS)].tolist()]
                yield frame
                if self._task is not None and tick and (frame.agents["progress"][~frame.agents["died"]] >= 1).all():
                    return

    def packets(self) -> Iterator[Packet]:
        for _ in self.frames():
            packet: Any = self._camera.packet()
            for agent, player in packet["player"].items() if len(self._names) > 1 else ():
                player["base"]["name"] = f"{self.metadata.agents[agent].policy}_{agent}"
            yield packet
