"""The statistics of lives and of episodes, under the names that upstream's baselines log.

A kernel keeps a tally of each seat's events on every tick. When a life ends, its statistics are made from that tally
and from the agent's last record.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_zoo.core.inputs.frame_access import events_of, seat_of
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import Frame
from nmmo_sim.game import (
    COMBAT_SKILLS,
    EVENT_INDEX,
    ITEM_GROUPS,
    ITEM_TYPES,
    LEVEL_COLUMN,
    MAX_AGENTS,
    DeathCause,
    Event,
    Skill,
)
from nmmo_sim.games.definition import Game, Winners

# Statistics by name. Each has a value for each life or episode that ended, and NaN where that has no such value.
Report = dict[str, np.ndarray]

_NUM_EVENT_KINDS = len(Event)
_TOTALS = ("earned_gold", "max_damage", "agent_kill_count", "npc_kill_count", "unique_events")

# What is kept for a seat through one life. `had` is indexed by the kind of event and by the event's type, such as an
# item's. It holds 1 + the highest level at which that has happened, or 0 if it never has.
TALLY_DTYPE = np.dtype(
    [("return", "f8"), *((name, "f8") for name in _TOTALS), ("had", "i2", (_NUM_EVENT_KINDS, ITEM_TYPES))], align=True
)

_DEATHS = {
    "attacked": (DeathCause.AGENT, DeathCause.NPC),
    "starved": (DeathCause.HUNGER, DeathCause.HUNGER_AND_THIRST),
    "dehydrated": (DeathCause.THIRST, DeathCause.HUNGER_AND_THIRST),
    "fog": (DeathCause.FOG,),
    "king_died": (DeathCause.KING_DIED,),
}
_SKILL_GROUPS = {
    "max_combat_level": COMBAT_SKILLS,
    "max_harvest_skill_ammo": (Skill.PROSPECTING, Skill.CARVING, Skill.ALCHEMY),
    "max_harvest_skill_consum": (Skill.FISHING, Skill.HERBALISM),
}
# For each of these, a life reports whether it ever happened.
_REPORTED_EVENTS = (
    Event.EAT_FOOD,
    Event.DRINK_WATER,
    Event.SCORE_HIT,
    Event.PLAYER_KILL,
    Event.CONSUME_ITEM,
    Event.HARVEST_ITEM,
    Event.LIST_ITEM,
    Event.BUY_ITEM,
)
_WAYS_TO_OBTAIN = EVENT_INDEX[[Event.HARVEST_ITEM, Event.LOOT_ITEM, Event.BUY_ITEM]]


@device_function
def _clear(tally: Record) -> None:
    tally["return"] = 0
    tally.earned_gold = 0
    tally.max_damage = 0
    tally.agent_kill_count = 0
    tally.npc_kill_count = 0
    tally.unique_events = 0
    for kind in range(_NUM_EVENT_KINDS):
        for event_type in range(ITEM_TYPES):
            tally.had[kind, event_type] = 0


@device_function
def tally_events(index: int, agents: np.ndarray, events: np.ndarray, tallies: np.ndarray) -> None:
    """Add one agent's events of this tick to its seat's tally, which is cleared first if the agent was just born."""
    agent = agents[index]
    tally = tallies[seat_of(agent)]
    if agent.born:
        _clear(tally)
    tally.unique_events += agent.new_events

    agent_id = agent.id
    for row in events_of(events, agent.world):
        event = events[row]
        if event.entity != agent_id:
            continue
        kind = EVENT_INDEX[event.event]
        tally.had[kind, event.type] = max(tally.had[kind, event.type], event.level + 1)
        if event.event == Event.SCORE_HIT.value:
            tally.max_damage = max(tally.max_damage, 1.0 * event.number)  # Both as floats
        elif event.event == Event.EARN_GOLD.value:
            tally.earned_gold += event.gold
        elif event.event == Event.PLAYER_KILL.value and event.target > 0:
            tally.agent_kill_count += 1
        elif event.event == Event.PLAYER_KILL.value and event.target < 0:  # NPCs have negative ids.
            tally.npc_kill_count += 1


TALLY_EVENTS = Kernel(tally_events)


def life_statistics(agents: np.ndarray, tallies: np.ndarray) -> Report:
    """Return the statistics of some lives, from each one's last `AGENT_DTYPE` record and its tally."""
    stats = {f"cod/{name}": agents["died"] & np.isin(agents["cause"], causes) for name, causes in _DEATHS.items()}
    stats |= {
        "task/completed": agents["progress"] >= 1,
        "task/max_progress": agents["max_progress"],
        "task/pcnt_2_reward_signal": agents["reward_ticks"] >= 2,
        "task/pcnt_0p2_max_progress": agents["max_progress"] >= 0.2,
        "achieved/max_progress_to_center": agents["exploration"],
    }
    for name in _TOTALS:
        stats[f"achieved/{name}"] = tallies[name]
    for name, skills in _SKILL_GROUPS.items():
        level_columns = [LEVEL_COLUMN[skill] for skill in skills]
        stats[f"achieved/{name}"] = agents["state"][:, level_columns].max(axis=1)
    stats |= _event_statistics(tallies["had"])

    report = {"length": agents["tick"], "return": tallies["return"]}
    return report | {f"stats/{name}": values for name, values in stats.items()}


def _event_statistics(had: np.ndarray) -> Report:
    """Return which events each life had, and the level of the best item of each group that it obtained."""
    stats: dict[str, Any] = {}
    for event in _REPORTED_EVENTS:
        stats[f"event/{event.name.lower()}"] = had[:, EVENT_INDEX[event]].any(axis=1)
    obtained = had[:, _WAYS_TO_OBTAIN].max(axis=1)
    for group, items in ITEM_GROUPS.items():
        best = obtained[:, items].max(axis=1)
        stats[f"achieved/max_{group}_level"] = np.where(best > 0, best - 1, np.nan)
        if group != "consumable":
            stats[f"event/equip_{group}"] = had[:, EVENT_INDEX[Event.EQUIP_ITEM], items].any(axis=1)
    stats["event/harvest_weapon"] = had[:, EVENT_INDEX[Event.HARVEST_ITEM], ITEM_GROUPS["weapon"]].any(axis=1)
    return stats


def game_statistics(worlds: np.ndarray, games: Sequence[Game]) -> Report:
    """Return the statistics of some episodes by game, from their last `WORLD_INFO_DTYPE` records."""
    report = {}
    for index, game in enumerate(games):
        episodes = worlds[worlds["setup"] == index]
        report[f"games/{game.name}/length"] = episodes["tick"]
        if game.difficulty:
            report[f"games/{game.name}/level"] = episodes["level"]
        if game.winners != Winners.NONE:
            is_decided = episodes["winners"].any(axis=1)
            report[f"games/{game.name}/decided"] = is_decided
            report[f"games/{game.name}/winning_score"] = episodes["score"][is_decided]
    return report


class EpisodeStatistics:
    """The tallies of some worlds' lives, for code that has NumPy frames and no collector."""

    def __init__(self, num_worlds: int, seats: int = MAX_AGENTS) -> None:
        self._tallies = np.zeros(num_worlds * seats, TALLY_DTYPE)

    def add_rewards(self, seats: np.ndarray, rewards: np.ndarray) -> None:
        self._tallies["return"][seats] += rewards

    def observe(self, frame: Frame) -> None:
        """Tally a frame's events. Call this once on every frame."""
        TALLY_EVENTS(len(frame), frame.agents, frame.events, self._tallies)

    def report(self, ended: Frame) -> Report:
        """Return the statistics of agents that ended on the frame that was last observed."""
        return life_statistics(ended.agents, self._tallies[ended.seats])


def join_reports(reports: list[Report]) -> Report:
    """Return each statistic's values from all the reports that have it, end to end."""
    names = dict.fromkeys(name for report in reports for name in report)
    return {name: np.concatenate([report[name] for report in reports if name in report]) for name in names}


def mean_of_report(report: Report) -> dict[str, float]:
    """Return the mean of each statistic over the lives that have it. One that no life has is left out."""
    means = {}
    for name, values in report.items():
        known = values[~np.isnan(values)]
        if len(known):
            means[name] = float(known.mean(dtype=float))
    return means


class TaskResults:
    """For each task, the results of the lives that have ended since the last `drain`.

    Attributes:
        sums: [tasks, 3] The number of lives, and the sums of their best progress and of their ticks with a reward.
    """

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self.sums = np.zeros((len(names), 3))

    def add(self, tasks: np.ndarray, max_progress: np.ndarray, reward_ticks: np.ndarray) -> None:
        """Add some lives, with a value for each in each argument."""
        np.add.at(self.sums, tasks, np.stack([np.ones(len(tasks)), max_progress, reward_ticks], axis=1))

    def drain(self) -> dict[str, dict[str, float]]:
        """Return the count and the means of each task that was played, and start again from nothing."""
        results = {
            f"curriculum/{name}": {"count": int(count), "max_progress": progress / count, "reward_ticks": ticks / count}
            for name, (count, progress, ticks) in zip(self._names, self.sums.tolist(), strict=True)
            if count
        }
        self.sums[:] = 0
        return results
