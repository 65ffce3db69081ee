"""Episode statistics under upstream's names, reported once for each agent as it ends."""

from typing import Any

import numpy as np

from nmmo_sim.frame import Frame, seat_of
from nmmo_sim.game import (
    COMBAT_SKILLS,
    EVENT_INDEX,
    ITEM_GROUPS,
    ITEM_TYPES,
    LEVEL_COLUMN,
    MAX_AGENTS,
    EntityColumn,
    Event,
    Skill,
)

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
_TOTALS = ("earned_gold", "max_damage", "agent_kill_count", "npc_kill_count", "unique_events")


class EpisodeStatistics:
    def __init__(self, num_worlds: int) -> None:
        seats = num_worlds * MAX_AGENTS
        self._memory = {name: np.zeros(seats) for name in ("return", *_TOTALS)}
        # For each kind of event and each type: 1 + the highest level, or 0 if it never happened
        self._memory["had"] = np.zeros((seats, len(Event), ITEM_TYPES), np.int16)

    def add_rewards(self, seats: np.ndarray, rewards: np.ndarray) -> None:
        self._memory["return"][seats] += rewards

    def observe(self, frame: Frame) -> None:
        """To be called once on every frame."""
        memory, seats = self._memory, frame.seats
        if len(born := seats[frame.agents["born"]]):
            for array in memory.values():
                array[born] = 0
        memory["unique_events"][seats] += frame.agents["new_events"]

        events = frame.events.compress(frame.events["entity"] > 0)
        seats, kind = seat_of(events["world"], events["entity"]), events["event"]
        np.maximum.at(memory["had"], (seats, EVENT_INDEX[kind], events["type"]), events["level"] + 1)
        np.maximum.at(memory["max_damage"], seats, np.where(kind == Event.SCORE_HIT, events["number"], 0.0))
        np.add.at(memory["earned_gold"], seats, np.where(kind == Event.EARN_GOLD, events["gold"], 0.0))
        for name, sign_of_id in (("agent_kill_count", 1), ("npc_kill_count", -1)):
            np.add.at(memory[name], seats[(kind == Event.PLAYER_KILL) & (events["target"] * sign_of_id > 0)], 1.0)

    def report(self, ended: Frame) -> dict[str, np.ndarray]:
        """A value for each of these agents, which ended on the last frame. NaN stands for "absent"."""
        agents, seats = ended.agents, ended.seats
        state, died, had = agents["state"], agents["died"], self._memory["had"][seats]
        stats = {
            "cod/attacked": died & (state[:, EntityColumn.DAMAGE] > 0),
            "cod/starved": died & (state[:, EntityColumn.FOOD] == 0),
            "cod/dehydrated": died & (state[:, EntityColumn.WATER] == 0),
            "task/completed": agents["progress"] >= 1,
            "task/max_progress": agents["max_progress"],
            "task/pcnt_2_reward_signal": agents["reward_ticks"] >= 2,
            "task/pcnt_0p2_max_progress": agents["max_progress"] >= 0.2,
            "achieved/max_progress_to_center": agents["exploration"],
        }
        stats |= {f"achieved/{name}": self._memory[name][seats] for name in _TOTALS}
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
        totals = {"length": agents["tick"], "return": self._memory["return"][seats]}
        return totals | {f"stats/{name}": values for name, values in stats.items()}

    def state_dict(self) -> dict[str, Any]:
        import torch  # here, since the adapters use this module without it

        return {name: torch.tensor(array) for name, array in self._memory.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._memory = {name: state[name].numpy() for name in self._memory}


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
