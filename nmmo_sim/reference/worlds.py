"""Real nmmo worlds, read into frames."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.actions import NUM_HEADS, to_nmmo_action
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, EVENT, WORLD, Frame
from nmmo_sim.game import EntityColumn
from nmmo_sim.padded import pack_masks, used_rows
from nmmo_sim.reference.env import Env
from nmmo_sim.worlds import Rules, Snapshot, Start


class Output(NamedTuple):
    """What nmmo itself returned. It reuses the observations' arrays on the next tick."""

    observations: dict[int, Any]
    rewards: Mapping[int, float]
    terminated: dict[int, bool]
    truncated: dict[int, bool]


class NmmoWorld:
    def __init__(self, rules: Rules, number: int) -> None:
        self.env, self._rules, self._number = Env(rules), rules, number
        self.output = Output({}, {}, {}, {})
        self.acting: list[int] = []
        self._abandon_at = 0
        self._events_had: set[tuple[int, ...]] = set()

    def begin(self, start: Start) -> Frame:
        self._events_had.clear()
        self._abandon_at = start.abandon_at
        self.output = Output(self.env.begin(start), {}, {}, {})
        return self._read({})

    def step(self, actions: np.ndarray) -> Frame:
        *output, infos = self.env.step(dict(zip(self.acting, map(to_nmmo_action, actions), strict=True)))
        self.output = Output(*output)
        return self._read({agent: next(iter(info["task"].values()))["reward"] for agent, info in infos.items()})

    def _read_events(self) -> tuple[np.ndarray, Counter[int]]:
        rows = self.env.realm.event_log.get_data(tick=self.env.realm.tick).astype(int).tolist()
        events = np.array([(self._number, entity, *rest) for _, entity, _, *rest in rows], EVENT)
        new_events: Counter[int] = Counter()
        for kind in events[["entity", "event", "type", "level"]].tolist():
            new_events[kind[0]] += kind[1] in ALWAYS_NEW_EVENTS or kind not in self._events_had
            self._events_had.add(kind)
        return events, new_events

    def _read(self, task_rewards: Mapping[int, float]) -> Frame:
        realm, views = self.env.realm, self.output.observations
        living, present = sorted(realm.players), sorted(views)
        over = realm.tick > 0 and (
            realm.tick >= self._rules.env.max_episode_length or len(living) <= self._rules.early_stop
        )
        lost = not over and realm.tick == self._abandon_at > 0
        over |= lost
        self.acting = [] if over else living
        events, new_events = self._read_events()

        seen_ids = {agent: used_rows(views[agent]["Entity"])[:, EntityColumn.ID].tolist() for agent in present}
        all_seen = [entity for ids in seen_ids.values() for entity in ids]
        table = realm.datastore.table("Entity")
        entities = table.where_in(EntityColumn.ID, all_seen)
        index_of = {entity: index for index, entity in enumerate(entities[:, EntityColumn.ID].tolist())}
        market = self.env.obs[living[0]].market.values if living else used_rows(views[present[0]]["Market"])
        inventories = [used_rows(views[agent]["Inventory"]) for agent in present]

        agents = Frame.zeros(len(present)).agents
        agents["world"], agents["id"], agents["tick"], agents["born"] = (
            self._number,
            present,
            realm.tick,
            realm.tick == 0,
        )
        agents["died"] = [agent not in realm.players for agent in present]
        agents["cut_off"] = over & ~agents["died"]
        agents["task_reward"] = [task_rewards.get(agent, 0) for agent in present]
        agents["new_events"] = [new_events[agent] for agent in present]
        agents["tiles"] = [views[agent]["Tile"][:, 2] for agent in present]
        agents["masks"] = pack_masks([views[agent] for agent in present])
        agents["seen_count"] = [len(ids) for ids in seen_ids.values()]
        agents["seen_start"] = np.cumsum(agents["seen_count"]) - agents["seen_count"]
        agents["inventory_count"] = [len(rows) for rows in inventories]
        agents["inventory_start"] = len(market) + np.cumsum(agents["inventory_count"]) - agents["inventory_count"]
        agents["market_count"] = len(market) * ~agents["died"]
        players = realm.players.corporeal
        for record, agent in zip(agents, present, strict=True):
            self._read_player(record, players[agent])
        return Frame(
            agents,
            entities,
            np.array([index_of[entity] for entity in all_seen], np.int32),
            np.concatenate([market, *inventories]),
            events,
            np.array([(self._number, realm.tick, self.env.map_id, over, lost)], WORLD),
        )

    def _read_player(self, record: np.void, player: Any) -> None:
        task, gear = player.my_task, player.equipment
        record["task"] = self.env.task_indices[player.ent_id - 1]
        record["progress"], record["max_progress"] = task.progress, task.progress_info["max_progress"]
        record["reward_ticks"] = task.reward_signal_count
        record["state"] = [getattr(player, column).val for column in player.State.attr_name_to_col]
        record["damage_inflicted"], record["exploration"] = (
            player.history.damage_inflicted,
            player.history.exploration,
        )
        record["health_restore"] = player.resources.health_restore
        record["defense"] = gear.melee_defense + gear.range_defense + gear.mage_defense if player.alive else 0


class NmmoWorlds:
    takes_tensors = False

    def __init__(self, rules: Rules, numbers: range) -> None:
        self.worlds = {number: NmmoWorld(rules, number) for number in numbers}

    def step(self, actions: np.ndarray, starts: Mapping[int, Start]) -> Frame:
        ends = np.cumsum([len(world.acting) for world in self.worlds.values()])
        if actions.shape != (ends[-1], NUM_HEADS):
            raise ValueError(f"Expected actions of shape {(int(ends[-1]), NUM_HEADS)}, not {actions.shape}")
        return Frame.join(
            [
                world.begin(starts[number]) if number in starts else world.step(own_actions)
                for (number, world), own_actions in zip(self.worlds.items(), np.split(actions, ends[:-1]), strict=True)
                if number in starts or world.acting
            ]
        )

    def snapshot(self) -> None:
        return None

    def restore(self, snapshot: Snapshot) -> None:
        return None

    def close(self) -> None:
        self.worlds.clear()
