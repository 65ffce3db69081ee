"""One scenario on both engines, stopping at the first difference."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import numpy as np

from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import LEVEL_COLUMN, DeathCause, EntityColumn, Event, NpcType
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity.compare import first_difference
from nmmo_sim.parity.scenarios import Scenario
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.tasks.definition import SIGNATURES
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig


def _ending(frame: Frame, rules: WorldConfig) -> str:
    agents = frame.agents
    winners = agents[winners_of(frame.worlds)[0][agents["id"] - 1]]
    at_horizon = frame.worlds["tick"][0] == rules.env.max_episode_length
    if not agents["decided"].any():
        return "no winner at the horizon" if at_horizon else "nobody left"
    if at_horizon:
        return "won at the horizon"
    if winners["died"].all():
        return "won by the last to die"
    return "won by finishing" if (winners["progress"] >= 1).any() else "won as the last"


@dataclass
class Coverage:
    """What was played, and found equal."""

    agent_steps: int = 0
    last_tick: int = 0
    top_level: int = 0
    most_in_view: int = 0
    aggressive_npcs_fighting: int = 0  # sightings
    events: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)  # such as "sandwich: won"
    causes: Counter[str] = field(default_factory=Counter)  # of death
    levels: set[tuple[str, int]] = field(default_factory=set)  # a game, and a level at which it was played
    labels: set[str] = field(default_factory=set)  # of tasks on which someone made progress

    def note(self, frame: Frame, rules: WorldConfig) -> None:
        agents, entities = frame.agents, frame.entities
        self.agent_steps += int(np.count_nonzero(~agents["born"]))
        self.last_tick = max(self.last_tick, int(frame.worlds["tick"].max()))
        self.top_level = max(self.top_level, int(agents["state"][:, list(LEVEL_COLUMN.values())].max()))
        self.most_in_view = max(self.most_in_view, int(agents["seen_count"].max()))
        aggressive = entities[entities[:, EntityColumn.NPC_TYPE] == NpcType.AGGRESSIVE]
        self.aggressive_npcs_fighting += int(np.count_nonzero(aggressive[:, EntityColumn.LATEST_COMBAT_TICK]))
        self.events.update(Event(code).name for code in frame.events["event"].tolist())
        self.labels.update(rules.tasks[task].label for task in agents["task"][agents["task_reward"] > 0])
        self.causes.update(DeathCause(cause).name for cause in agents["cause"].tolist() if cause)
        if (world := frame.worlds[0])["over"]:
            game = rules.env.setups[world["setup"]].game
            self.endings[f"{game.name}: {_ending(frame, rules)}"] += 1
            self.levels.add((game.name, int(world["level"])))

    def add(self, other: "Coverage") -> None:
        self.agent_steps += other.agent_steps
        self.last_tick, self.top_level = (max(self.last_tick, other.last_tick), max(self.top_level, other.top_level))
        self.aggressive_npcs_fighting += other.aggressive_npcs_fighting
        self.most_in_view = max(self.most_in_view, other.most_in_view)
        self.events += other.events
        self.labels |= other.labels
        self.endings += other.endings
        self.causes += other.causes
        self.levels |= other.levels

    @property
    def missed(self) -> list[str]:
        """The event kinds and predicates of this game that were never reached."""
        events = {event.name for event in Event if event != Event.SEIZE_TILE}
        return sorted(events - self.events.keys()) + sorted(SIGNATURES.keys() - self.labels)


def _cast_tasks(scenario: Scenario) -> np.ndarray:
    """Rehearse the episode once for each task, to find who can do it. Tasks do not change what agents do."""
    rules, seed, seats = scenario.rules, scenario.starts[0].seed, scenario.rules.env.num_agents
    rng, script, able = np.random.default_rng(seed), list[np.ndarray](), []
    with closing(NativeWorlds(rules, range(1))) as worlds:
        for task in range(len(rules.tasks)):
            frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(seed, tasks=np.full(seats, task))})
            while not frame.worlds["over"][0]:
                tick = frame.worlds["tick"][0]
                if tick == len(script):
                    script.append(DRIVERS[scenario.driver](frame.select(~frame.ended), rng))
                frame = worlds.step(script[tick], {})
            able.append(set(np.flatnonzero(worlds.state[0]["players"]["max_progress"] > 0).tolist()))
    cast, free = np.arange(seats) % len(rules.tasks), set(range(seats))
    for task in sorted(range(len(able)), key=lambda task: len(able[task])):  # the rarest first
        if candidates := able[task] & free:
            cast[min(candidates)] = task
            free.remove(min(candidates))
    return cast


def play_side_by_side(scenario: Scenario) -> tuple[Coverage, str | None]:
    """What was covered, and where the engines first differ, if they do."""
    coverage, reference = Coverage(), NmmoWorld(scenario.rules, 0)
    drive, rng = DRIVERS[scenario.driver], np.random.default_rng(scenario.starts[0].seed)
    first, *later = scenario.starts
    if scenario.cast:
        first = replace(first, tasks=_cast_tasks(scenario))
    with closing(NativeWorlds(scenario.rules, range(1))) as native:
        for episode, start in enumerate(chain([first, *later], repeat(EpisodeStart())), 1):
            if episode > len(scenario.starts) and coverage.agent_steps >= scenario.least_steps:
                break
            frame, expected = native.step(NO_ACTIONS, {0: start}), reference.begin(start)
            while True:
                if difference := first_difference(native.state[0], frame, reference, expected):
                    return coverage, f"episode {episode}, tick {reference.env.realm.tick}: {difference}"
                coverage.note(frame, scenario.rules)
                if frame.worlds["over"][0]:
                    break
                actions = drive(frame.select(~frame.ended), rng)
                frame, expected = native.step(actions, {}), reference.step(actions)
    return coverage, None
