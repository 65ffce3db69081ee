"""A tally of what happened while two engines agreed, which shows how much that agreement is worth."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import LEVEL_COLUMN, DeathCause, EntityColumn, Event, NpcType
from nmmo_sim.tasks.definition import SIGNATURES
from nmmo_sim.worlds import WorldConfig


@dataclass
class Coverage:
    """What was played, and found equal.

    Attributes:
        agent_steps: The steps of all agents.
        last_tick: The latest tick of any episode.
        top_level: The highest level of any agent's skill.
        max_in_view: The most entities that an agent saw at once.
        aggressive_npcs_fighting: The sightings of aggressive NPCs that had been in combat.
        events: How often each kind of event happened.
        endings: How often each game ended in each way, such as "sandwich: won as the last".
        causes: How often each cause of death struck.
        levels: Each game, with each level at which it was played.
        labels: The labels of the tasks on which someone made progress.
    """

    agent_steps: int = 0
    last_tick: int = 0
    top_level: int = 0
    max_in_view: int = 0
    aggressive_npcs_fighting: int = 0
    events: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    levels: set[tuple[str, int]] = field(default_factory=set)
    labels: set[str] = field(default_factory=set)

    def record(self, frame: Frame, world_config: WorldConfig) -> None:
        """Count what happened in a frame of one world."""
        agents = frame.agents
        world = frame.worlds[0]
        skill_levels = agents["state"][:, list(LEVEL_COLUMN.values())]
        aggressive_npcs = frame.entities[frame.entities[:, EntityColumn.NPC_TYPE] == NpcType.AGGRESSIVE]
        advanced_tasks = agents["task"][agents["task_reward"] > 0]

        self.agent_steps += int(np.count_nonzero(~agents["born"]))
        self.last_tick = max(self.last_tick, int(world["tick"]))
        self.top_level = max(self.top_level, int(skill_levels.max()))
        self.max_in_view = max(self.max_in_view, int(agents["seen_count"].max()))
        self.aggressive_npcs_fighting += int(np.count_nonzero(aggressive_npcs[:, EntityColumn.LATEST_COMBAT_TICK]))
        self.events.update(Event(code).name for code in frame.events["event"].tolist())
        self.causes.update(DeathCause(cause).name for cause in agents["cause"].tolist() if cause != DeathCause.NONE)
        self.labels.update(world_config.tasks[task].label for task in advanced_tasks)
        if world["over"]:
            game = world_config.setups[world["setup"]].game
            ending = _describe_ending(frame, world_config.env.max_episode_length)
            if callable(game.winners) and frame.agents["decided"].any():
                ending = "won by its own function"
            self.endings[f"{game.name}: {ending}"] += 1
            self.levels.add((game.name, int(world["level"])))

    def add(self, other: "Coverage") -> None:
        """Count all that another coverage has counted."""
        self.agent_steps += other.agent_steps
        self.last_tick = max(self.last_tick, other.last_tick)
        self.top_level = max(self.top_level, other.top_level)
        self.max_in_view = max(self.max_in_view, other.max_in_view)
        self.aggressive_npcs_fighting += other.aggressive_npcs_fighting
        self.events += other.events
        self.endings += other.endings
        self.causes += other.causes
        self.levels |= other.levels
        self.labels |= other.labels

    @property
    def missed(self) -> list[str]:
        """The default game's kinds of event that never happened, and the predicates on which nobody made progress."""
        events = {event.name for event in Event if event != Event.SEIZE_TILE}
        return sorted(events - self.events.keys()) + sorted(SIGNATURES.keys() - self.labels)


def _describe_ending(frame: Frame, horizon: int) -> str:
    """Return how an episode ended, in a few words, given its last frame."""
    agents = frame.agents
    at_horizon = frame.worlds["tick"][0] == horizon
    if not agents["decided"].any():
        return "no winner at the horizon" if at_horizon else "nobody left"
    if at_horizon:
        return "won at the horizon"

    has_won = winners_of(frame.worlds)[0]
    winners = agents[has_won[agents["id"] - 1]]
    if winners["died"].all():
        return "won by the last to die"
    if (winners["progress"] >= 1).any():
        return "won by finishing"
    return "won as the last"
