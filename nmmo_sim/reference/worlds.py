"""Real nmmo worlds, read into frames."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.actions import to_nmmo_action
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, EVENT_DTYPE, Frame
from nmmo_sim.game import (
    AGENT_CAPACITY,
    MAP_MIDDLE,
    MAX_AGENTS,
    VIEW_SIDE,
    VISION,
    CentreMark,
    DeathCause,
    EntityColumn,
    Event,
)
from nmmo_sim.games.definition import NMMO_GAMES, Centre, Winners
from nmmo_sim.padded import distance_from_edge, pack_masks, used_rows
from nmmo_sim.reference.env import Env
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, check_actions

_PRIVATIONS = {
    (True, False): DeathCause.HUNGER,
    (False, True): DeathCause.THIRST,
    (True, True): DeathCause.HUNGER_AND_THIRST,
}


class NmmoStepOutput(NamedTuple):
    """What nmmo itself returned. It reuses the observations' arrays on the next tick."""

    observations: dict[int, Any]
    rewards: Mapping[int, float]
    terminated: dict[int, bool]
    truncated: dict[int, bool]


def _set_spans(agents: np.ndarray, name: str, first: int, counts: list[int]) -> None:
    agents[f"{name}_start"], agents[f"{name}_count"] = first + np.cumsum(counts) - counts, counts


class NmmoWorld:
    def __init__(self, rules: WorldConfig, number: int) -> None:
        self.env, self._rules, self._number = Env(rules), rules, number
        self.output = NmmoStepOutput({}, {}, {}, {})
        self.acting: list[int] = []
        self._abandon_at = self._events_read = 0
        self._events_had: set[tuple[int, ...]] = set()
        self._states = np.zeros((rules.env.num_agents + 1, len(EntityColumn)), int)  # by id, a tick ago

    def begin(self, start: EpisodeStart) -> Frame:
        self._events_had.clear()
        self._abandon_at, self._events_read = start.abandon_at, 0
        self.output = NmmoStepOutput(self.env.begin(start), {}, {}, {})
        return self._read({})

    def step(self, actions: np.ndarray) -> Frame:
        *output, infos = self.env.step(dict(zip(self.acting, map(to_nmmo_action, actions), strict=True)))
        self.output = NmmoStepOutput(*output)
        return self._read({agent: next(iter(info["task"].values()))["reward"] for agent, info in infos.items()})

    def _read_events(self) -> tuple[np.ndarray, Counter[int], set[int]]:
        """Also each agent's new kinds, and who fell with a king. nmmo stamps that, and a seizure, a tick late."""
        rows = self.env.realm.datastore.table("Event")._data[1 + self._events_read :]
        rows = rows[: np.count_nonzero(rows[:, 0])].astype(int).tolist()
        self._events_read += len(rows)
        events = np.array([(self._number, entity, *rest) for _, entity, _, *rest in rows], EVENT_DTYPE)
        late = {who for _, who, tick, kind, *_ in rows if kind == Event.AGENT_CULLED and tick > self.env.realm.tick}
        new_events: Counter[int] = Counter()
        for kind in events[["entity", "event", "type", "level"]].tolist():
            new_events[kind[0]] += kind[1] in ALWAYS_NEW_EVENTS or kind not in self._events_had
            self._events_had.add(kind)
        return events, new_events, late

    def _summary(self) -> np.ndarray:
        realm, game, summary = self.env.realm, self.env.game, Frame.zeros(worlds=1).worlds
        over, winners = game.is_over, game.winners or []
        if game.setup.game.winners == Winners.NONE:
            over, winners = realm.tick >= self.env.config.HORIZON or realm.num_players <= self._rules.early_stop, []
        summary["lost"] = not over and realm.tick == self._abandon_at > 0
        summary["over"] = (over and realm.tick > 0) | summary["lost"]
        summary["world"], summary["tick"], summary["map_id"] = self._number, realm.tick, self.env.map_id
        summary["setup"], summary["level"] = self.env.game_packs.index(game), game.level
        summary["score"] = game.winning_score if winners else 0
        summary["winners"] = np.packbits(np.isin(np.arange(AGENT_CAPACITY) + 1, winners), axis=0, bitorder="little")
        return summary

    def _read(self, task_rewards: Mapping[int, float]) -> Frame:
        realm, views, summary = self.env.realm, self.output.observations, self._summary()
        living, present, over = sorted(realm.players), sorted(views), summary["over"][0]
        self.acting = [] if over else living
        events, new_events, fell_with_king = self._read_events()

        agents = Frame.zeros(len(present)).agents
        agents["world"], agents["id"], agents["tick"] = self._number, present, realm.tick
        agents["born"], agents["died"] = realm.tick == 0, [agent not in realm.players for agent in present]
        agents["revived"] = [self.output.terminated.get(agent, False) for agent in present] & ~agents["died"]
        agents["cut_off"], agents["extra_seats"] = over & ~agents["died"], self._rules.env.seats - MAX_AGENTS
        agents["task_reward"] = [task_rewards.get(agent, 0) for agent in present]
        agents["new_events"] = [new_events[agent] for agent in present]
        agents["masks"] = pack_masks([views[agent] for agent in present])
        self._read_tiles(agents, np.array([views[agent]["Tile"] for agent in present]))
        players = realm.players.corporeal
        for record, agent in zip(agents, present, strict=True):
            self._read_player(record, players[agent])
        self.read_game(self.env, agents, summary[0])
        self._read_causes(agents, events, fell_with_king)

        heard = self._read_heard(agents)
        seen_ids = [used_rows(views[agent]["Entity"])[:, EntityColumn.ID].tolist() for agent in present]
        all_seen = heard + [entity for ids in seen_ids for entity in ids]
        entities = realm.datastore.table("Entity").where_in(EntityColumn.ID, all_seen)
        index_of = {entity: index for index, entity in enumerate(entities[:, EntityColumn.ID].tolist())}
        market = used_rows(views[(living or present)[0]]["Market"])
        inventories = [used_rows(views[agent]["Inventory"]) for agent in present]
        _set_spans(agents, "seen", len(heard), [len(ids) for ids in seen_ids])
        _set_spans(agents, "inventory", len(market), [len(rows) for rows in inventories])
        agents["market_count"] = len(market) * ~agents["died"]
        seen = np.array([index_of[entity] for entity in all_seen], np.int32)
        return Frame(agents, entities, seen, np.concatenate([market, *inventories]), events, summary)

    def _read_tiles(self, agents: np.ndarray, tiles: np.ndarray) -> None:
        """A smaller view is framed in void."""
        radius = self.env.config.PLAYER_VISION_RADIUS
        shown, side = slice(VISION - radius, VISION + radius + 1), 2 * radius + 1
        framed = np.zeros((len(agents), VIEW_SIDE, VIEW_SIDE), np.uint8)
        framed[:, shown, shown] = tiles[..., 2].reshape(-1, side, side)
        agents["tiles"] = framed.reshape(len(agents), -1)

    def _read_player(self, record: np.void, player: Any) -> None:
        task, gear, history = player.my_task, player.equipment, player.history
        record["task"] = self.env.task_indices[player.ent_id - 1]
        record["progress"], record["max_progress"] = task.progress, task.progress_info["max_progress"]
        record["reward_ticks"] = task.reward_signal_count
        if player.status.frozen:
            record["task_reward"] = 0
        record["state"] = [getattr(player, column).val for column in player.State.attr_name_to_col]
        record["damage_inflicted"], record["exploration"] = history.damage_inflicted, history.exploration
        record["health_restore"] = player.resources.health_restore
        record["defense"] = gear.melee_defense + gear.range_defense + gear.mage_defense if player.alive else 0

    @staticmethod
    def read_game(env: Env, agents: np.ndarray, summary: np.void) -> None:
        config, setup = env.config, env.game.setup
        leaders, sizes = np.array([(team[0], len(team)) for team in setup.teams]).T
        agents["team"] = team = leaders.searchsorted(agents["id"], "right") - 1
        agents["leader"], agents["team_size"] = leaders[team], sizes[team]
        agents["game"], agents["level"] = NMMO_GAMES.index(env.game.name), summary["level"]
        agents["systems"] = sum(on << system for system, on in enumerate(config.system_states))
        agents["map_size"] = config.MAP_CENTER
        if summary["winners"].any():
            agents["decided"] = True
            agents["outcome"] = np.where(np.isin(agents["id"], env.game.winners), summary["score"], -1)

        rows, cols = agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]].T
        living = ~agents["died"]
        if setup.game.centre != Centre.PLAIN:
            holder, _ = next(iter(env.realm.seize_status.values()), (0, 0))
            ours = leaders.searchsorted(holder, "right") - 1 == team
            gap = np.maximum(abs(rows - MAP_MIDDLE), abs(cols - MAP_MIDDLE))
            marks = np.where(ours, CentreMark.OURS, CentreMark.THEIRS if holder else CentreMark.FREE)
            agents["mark"] = marks * (living & (gap <= config.PLAYER_VISION_RADIUS))
        if config.PROVIDE_DEATH_FOG_OBS and config.DEATH_FOG_ONSET is not None:
            rings = distance_from_edge(rows, cols)[:, None] + np.arange(VIEW_SIDE) - VISION
            agents["safe_side"] = (2 * config.DEATH_FOG_FINAL_SIZE + 1) * living
            shown = rings < MAP_MIDDLE - config.DEATH_FOG_FINAL_SIZE
            agents["fog"] = env.realm.fog_map.diagonal()[rings].round() * (shown & living[:, None])

    def _read_causes(self, agents: np.ndarray, events: np.ndarray, fell_with_king: set[int]) -> None:
        killers = dict(events[events["event"] == Event.PLAYER_KILL][["target", "entity"]].tolist())
        for row in np.flatnonzero(agents["died"] | agents["revived"]):
            record, agent = agents[row], int(agents["id"][row])
            health, food, water = self._states[agent, EntityColumn.HEALTH : EntityColumn.WATER + 1].tolist()
            if agent in killers:
                record["killer"], record["cause"] = (
                    killers[agent],
                    DeathCause.AGENT if killers[agent] > 0 else DeathCause.NPC,
                )
            elif agent in fell_with_king:
                record["cause"] = DeathCause.KING_DIED
            else:  # the fog comes before all else in a tick
                in_fog = record["state"][EntityColumn.DAMAGE] >= health
                record["cause"] = DeathCause.FOG if in_fog else _PRIVATIONS[food == 0, water == 0]
        self._states[agents["id"]] = agents["state"]

    def _read_heard(self, agents: np.ndarray) -> list[int]:
        """The ids of each team's living, one team after another."""
        heard: list[int] = []
        if self.env.config.COMMUNICATION_SYSTEM_ENABLED:
            for team in np.unique(agents["team"][~agents["died"]]):
                own = (agents["team"] == team) & ~agents["died"]
                ids = self.env.obs[agents["id"][own][0]].comm.ids.tolist()
                agents["heard_start"][own] = len(heard)
                agents["heard_count"][own] = min(len(ids), self.env.config.COMMUNICATION_N_OBS)
                heard += ids
        return heard


class NmmoWorlds:
    takes_tensors = False

    def __init__(self, rules: WorldConfig, numbers: range) -> None:
        self.worlds = {number: NmmoWorld(rules, number) for number in numbers}

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        ends = np.cumsum([len(world.acting) for world in self.worlds.values()])
        check_actions(actions.shape, int(ends[-1]))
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
