"""Episode statistics under upstream's names, reported once for each agent as it ends."""

from collections.abc import Sequence

import numpy as np

from agent_zoo.core.inputs.frame_access import events_of, seat_of
from nmmo_common.compute.device_functions import device_function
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

_FLAGGED_EVENTS = (
    Event.EAT_FOOD,
    Event.DRINK_WATER,
    Event.SCORE_HIT,
    Event.PLAYER_KILL,
    Event.CONSUME_ITEM,
    Event.HARVEST_ITEM,
    Event.LIST_ITEM,
    Event.BUY_ITEM,
)
_OBTAINING = EVENT_INDEX[[Event.HARVEST_ITEM, Event.LOOT_ITEM, Event.BUY_ITEM]]
_SKILL_GROUPS = {
    "max_combat_level": COMBAT_SKILLS,
    "max_harvest_skill_ammo": (Skill.PROSPECTING, Skill.CARVING, Skill.ALCHEMY),
    "max_harvest_skill_consum": (Skill.FISHING, Skill.HERBALISM),
}
_DEATHS = {
    "attacked": (DeathCause.AGENT, DeathCause.NPC),
    "starved": (DeathCause.HUNGER, DeathCause.HUNGER_AND_THIRST),
    "dehydrated": (DeathCause.THIRST, DeathCause.HUNGER_AND_THIRST),
    "fog": (DeathCause.FOG,),
    "king_died": (DeathCause.KING_DIED,),
}
_KINDS = len(Event)
_TOTALS = ("earned_gold", "max_damage", "agent_kill_count", "npc_kill_count", "unique_events")


# What is kept for each seat through a life. `had` is for each kind of event and each type: 1 + the highest level,
# or 0 if it never happened.
MEMORY = np.dtype([*((name, "f8") for name in ("return", *_TOTALS)), ("had", "i2", (_KINDS, ITEM_TYPES))], align=True)


@device_function
def note_events(index: int, agents: np.ndarray, events: np.ndarray, memories: np.ndarray) -> None:
    agent_id, world = agents[index].id, agents[index].world
    memory = memories[seat_of(agents[index])]
    if agents[index].born:
        memory["return"] = memory.earned_gold = memory.max_damage = memory.unique_events = 0
        memory.agent_kill_count = memory.npc_kill_count = 0
        for kind in range(_KINDS):
            for item in range(ITEM_TYPES):
                memory.had[kind, item] = 0
    memory.unique_events += agents[index].new_events
    for i in events_of(events, world):
        if events[i].entity != agent_id:
            continue
        event, kind = events[i], EVENT_INDEX[events[i].event]
        memory.had[kind, event.type] = max(memory.had[kind, event.type], event.level + 1)
        if event.event == Event.SCORE_HIT.value:
            memory.max_damage = max(memory.max_damage, 1.0 * event.number)
        elif event.event == Event.EARN_GOLD.value:
            memory.earned_gold += event.gold
        elif event.event == Event.PLAYER_KILL.value:
            memory.agent_kill_count += event.target > 0
            memory.npc_kill_count += event.target < 0


NOTE_EVENTS = Kernel(note_events)


def life_statistics(agents: np.ndarray, memory: np.ndarray) -> dict[str, np.ndarray]:
    """A value for each of these agents, from its last record and its memory. NaN stands for "absent"."""
    state, had = agents["state"], memory["had"]
    stats = {f"cod/{name}": agents["died"] & np.isin(agents["cause"], causes) for name, causes in _DEATHS.items()}
    stats |= {
        "task/completed": agents["progress"] >= 1,
        "task/max_progress": agents["max_progress"],
        "task/pcnt_2_reward_signal": agents["reward_ticks"] >= 2,
        "task/pcnt_0p2_max_progress": agents["max_progress"] >= 0.2,
        "achieved/max_progress_to_center": agents["exploration"],
    }
    stats |= {f"achieved/{name}": memory[name] for name in _TOTALS}
    for name, skills in _SKILL_GROUPS.items():
        stats[f"achieved/{name}"] = state[:, [LEVEL_COLUMN[skill] for skill in skills]].max(axis=1)
    for event in _FLAGGED_EVENTS:
        stats[f"event/{event.name.lower()}"] = had[:, EVENT_INDEX[event]].any(axis=1)
    obtained = had[:, _OBTAINING].max(axis=1)
    for group, items in ITEM_GROUPS.items():
        best = obtained[:, items].max(axis=1)
        stats[f"achieved/max_{group}_level"] = np.where(best > 0, best - 1, np.nan)
        if group != "consumable":
            stats[f"event/equip_{group}"] = had[:, EVENT_INDEX[Event.EQUIP_ITEM], items].any(axis=1)
    stats["event/harvest_weapon"] = had[:, EVENT_INDEX[Event.HARVEST_ITEM], ITEM_GROUPS["weapon"]].any(axis=1)
    totals = {"length": agents["tick"], "return": memory["return"]}
    return totals | {f"stats/{name}": values for name, values in stats.items()}


def game_statistics(worlds: np.ndarray, games: Sequence[Game]) -> dict[str, np.ndarray]:
    """A value for each of these episodes, under its game's name. They are over, and the games are those of the mix."""
    stats: dict[str, np.ndarray] = {}
    for place, game in enumerate(games):
        own = worlds[worlds["setup"] == place]
        decided = own["winners"].any(axis=1)
        facts = {"length": own["tick"]} | ({"level": own["level"]} if game.difficulty else {})
        if game.winners != Winners.NONE:
            facts |= {"decided": decided, "winning_score": own["score"][decided]}
        stats |= {f"games/{game.name}/{name}": values for name, values in facts.items()}
    return stats


class EpisodeStatistics:
    """For NumPy frames."""

    def __init__(self, num_worlds: int, seats: int = MAX_AGENTS) -> None:
        self._memory = np.zeros(num_worlds * seats, MEMORY)

    def add_rewards(self, seats: np.ndarray, rewards: np.ndarray) -> None:
        self._memory["return"][seats] += rewards

    def observe(self, frame: Frame) -> None:
        """To be called once on every frame."""
        NOTE_EVENTS(len(frame), frame.agents, frame.events, self._memory)

    def report(self, ended: Frame) -> dict[str, np.ndarray]:
        """For agents that ended on the last frame."""
        return life_statistics(ended.agents, self._memory[ended.seats])


def join_reports(reports: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for report in reports for name in report)
    return {name: np.concatenate([report[name] for report in reports if name in report]) for name in names}


def mean_of_reports(reports: list[dict[str, np.ndarray]]) -> dict[str, float]:
    """Each statistic over the agents that have it."""
    means = {}
    for name, values in join_reports(reports).items():
        if len(known := values[~np.isnan(values)]):
            means[name] = float(known.mean(dtype=float))
    return means


class TaskResults:
    """For each task, the results of the agents that have ended since the last `drain`."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self.sums = np.zeros((len(names), 3))

    def add(self, tasks: np.ndarray, max_progress: np.ndarray, reward_ticks: np.ndarray) -> None:
        np.add.at(self.sums, tasks, np.stack([np.ones(len(tasks)), max_progress, reward_ticks], axis=1))

    def drain(self) -> dict[str, dict[str, float]]:
        results = {
            f"curriculum/{name}": {"count": int(count), "max_progress": progress / count, "reward_ticks": ticks / count}
            for name, (count, progress, ticks) in zip(self._names, self.sums.tolist(), strict=True)
            if count
        }
        self.sums[:] = 0
        return results
