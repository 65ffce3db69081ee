"""Reading each tick of a real nmmo world into a `Frame`, exactly as the native engine would write it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.frame import ALWAYS_NEW_EVENTS, EVENT_DTYPE, Frame
from nmmo_sim.game import (
    AGENT_CAPACITY,
    ENTITY_COLUMNS,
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
from nmmo_sim.padded import TILE_MATERIAL, distance_from_edge, pack_masks, used_rows
from nmmo_sim.reference.env import Env
from nmmo_sim.worlds import WorldOverview

# The cause of a death from want, by whether the agent had no food and whether it had no water.
_CAUSE_OF_WANT = {
    (True, False): DeathCause.HUNGER,
    (False, True): DeathCause.THIRST,
    (True, True): DeathCause.HUNGER_AND_THIRST,
}


class NmmoStepOutput(NamedTuple):
    """What nmmo itself returned, by agent. It reuses the observations' arrays on the next tick."""

    observations: dict[int, Any]
    rewards: Mapping[int, float]
    terminated: dict[int, bool]
    truncated: dict[int, bool]


class FrameReader:
    """A reader of one environment's ticks. It must be shown every tick, because it remembers what nmmo does not.

    Args:
        env: The environment.
        number: The number of its world.
    """

    def __init__(self, env: Env, number: int) -> None:
        self._env = env
        self._number = number
        self._abandon_at = 0
        self._num_events_read = 0
        self._event_kinds_seen: set[tuple[int, ...]] = set()
        self._previous_states = np.zeros(
            (env.world_config.env.num_agents + 1, ENTITY_COLUMNS), int
        )  # entity rows, by id

    def begin_episode(self, abandon_at: int) -> None:
        """Forget the last episode. `abandon_at` is as in `EpisodeStart`."""
        self._abandon_at = abandon_at
        self._num_events_read = 0
        self._event_kinds_seen.clear()

    def read(self, output: NmmoStepOutput, task_rewards: Mapping[int, float]) -> Frame:
        """Return the frame of the tick on which nmmo returned `output`."""
        worlds = self._read_world_info()
        events, died_with_king = self._read_events()
        agents = self._read_agents(output, task_rewards, is_over=worlds["over"][0])
        read_game(self._env, agents, worlds[0])
        self._count_new_events(agents, events)
        self._read_causes_of_death(agents, events, died_with_king)

        observations = [output.observations[agent] for agent in agents["id"].tolist()]
        agents["masks"] = pack_masks(observations)
        agents["tiles"] = self._read_tiles(observations)
        entities, seen = self._read_entities(agents, observations)
        items = _read_items(agents, observations)
        return Frame(agents, entities, seen, items, events, worlds)

    def read_decision(self, frame: Frame) -> None:
        """Bring this tick's frame up to date, after winners have been declared."""
        frame.worlds[:] = self._read_world_info()
        frame.agents["cut_off"] = ~frame.agents["died"]
        read_game(self._env, frame.agents, frame.worlds[0])

    def _read_world_info(self) -> np.ndarray:
        """Return the frame's `worlds`, which holds one record."""
        env = self._env
        game = env.game
        tick = env.realm.tick
        has_ended = game.is_over
        winners = game.winners or []
        if game.setup.game.winners == Winners.NONE:
            has_ended = tick >= env.config.HORIZON or env.realm.num_players <= env.world_config.early_stop
            winners = []
        is_abandoned = not has_ended and self._abandon_at > 0 and tick == self._abandon_at
        has_won = np.isin(np.arange(AGENT_CAPACITY) + 1, winners)

        info = Frame.zeros(worlds=1).worlds
        info["world"] = self._number
        info["tick"] = tick
        info["map_id"] = env.map_id
        info["setup"] = env.game_packs.index(game)
        info["level"] = game.level
        info["over"] = (has_ended and tick > 0) or is_abandoned
        info["lost"] = is_abandoned
        info["score"] = game.winning_score if winners else 0
        info["winners"] = np.packbits(has_won, axis=0, bitorder="little")
        return info

    def _read_events(self) -> tuple[np.ndarray, set[int]]:
        """Return the events that have not been read yet, and the ids of the agents that died with their king."""
        # The log's first row is empty, and so are those after the last event.
        unread = self._env.realm.datastore.table("Event")._data[1 + self._num_events_read :]
        rows = unread[: np.count_nonzero(unread[:, 0])].astype(int).tolist()
        self._num_events_read += len(rows)

        events = []
        died_with_king = set()
        for _, entity, tick, event, *details in rows:
            events.append((self._number, entity, event, *details))
            # nmmo stamps such a death, and also a seizure of the hill, with the next tick.
            if event == Event.AGENT_CULLED and tick > self._env.realm.tick:
                died_with_king.add(entity)
        return np.array(events, EVENT_DTYPE), died_with_king

    def _read_agents(self, output: NmmoStepOutput, task_rewards: Mapping[int, float], is_over: bool) -> np.ndarray:
        """Return a record for each agent that has an observation, with its life, its task and its own state."""
        realm = self._env.realm
        ids = sorted(output.observations)
        is_dead = np.array([agent not in realm.players for agent in ids], bool)
        is_terminated = np.array([output.terminated.get(agent, False) for agent in ids], bool)

        agents = Frame.zeros(agents=len(ids)).agents
        agents["world"] = self._number
        agents["id"] = ids
        agents["tick"] = realm.tick
        agents["extra_seats"] = self._env.world_config.env.seats - MAX_AGENTS
        agents["born"] = realm.tick == 0
        agents["died"] = is_dead
        agents["revived"] = is_terminated & ~is_dead
        agents["cut_off"] = is_over & ~is_dead
        agents["task"] = [self._env.task_indices[agent - 1] for agent in ids]
        agents["task_reward"] = [task_rewards.get(agent, 0) for agent in ids]

        players = realm.players.corporeal  # This has those that just died, too.
        for record, agent in zip(agents, ids, strict=True):
            _read_player(record, players[agent])
        return agents

    def _count_new_events(self, agents: np.ndarray, events: np.ndarray) -> None:
        """Set `new_events`, which counts an agent's events of a kind, type and level that it has not had before."""
        counts: Counter[int] = Counter()
        for kind in events[["entity", "event", "type", "level"]].tolist():
            entity, event, _, _ = kind
            if event in ALWAYS_NEW_EVENTS or kind not in self._event_kinds_seen:
                counts[entity] += 1
            self._event_kinds_seen.add(kind)
        agents["new_events"] = [counts[agent] for agent in agents["id"].tolist()]

    def _read_causes_of_death(self, agents: np.ndarray, events: np.ndarray, died_with_king: set[int]) -> None:
        """Set `cause` and `killer`. nmmo records neither, so they are inferred from events and the previous tick."""
        kills = events[events["event"] == Event.PLAYER_KILL]
        killer_of = dict(kills[["target", "entity"]].tolist())
        for row in np.flatnonzero(agents["died"] | agents["revived"]):
            record = agents[row]
            agent = int(record["id"])
            previous = self._previous_states[agent].tolist()
            if agent in killer_of:
                record["killer"] = killer_of[agent]
                record["cause"] = DeathCause.AGENT if killer_of[agent] > 0 else DeathCause.NPC
            elif agent in died_with_king:
                record["cause"] = DeathCause.KING_DIED
            elif record["state"][EntityColumn.DAMAGE] >= previous[EntityColumn.HEALTH]:
                record["cause"] = DeathCause.FOG  # The fog does its damage before all else in a tick.
            else:
                record["cause"] = _CAUSE_OF_WANT[previous[EntityColumn.FOOD] == 0, previous[EntityColumn.WATER] == 0]
        self._previous_states[agents["id"]] = agents["state"]

    def _read_tiles(self, observations: list[Any]) -> np.ndarray:
        """Return the materials in view, [agents, VIEW_TILES]. A smaller view than usual is framed in void."""
        radius = self._env.config.PLAYER_VISION_RADIUS
        side = 2 * radius + 1
        shown = slice(VISION - radius, VISION + radius + 1)
        tiles = np.array([observation["Tile"] for observation in observations])
        framed = np.zeros((len(observations), VIEW_SIDE, VIEW_SIDE), np.uint8)
        framed[:, shown, shown] = tiles[..., TILE_MATERIAL].reshape(-1, side, side)
        return framed.reshape(len(observations), -1)

    def _read_entities(self, agents: np.ndarray, observations: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the frame's `entities` and `seen`, and set the agents' spans: first all that is heard, then seen."""
        heard_ids = self._read_heard(agents)
        ids_in_view = [used_rows(observation["Entity"])[:, EntityColumn.ID].tolist() for observation in observations]
        _set_spans(agents, "seen", first=len(heard_ids), counts=[len(ids) for ids in ids_in_view])

        all_ids = heard_ids + [entity for ids in ids_in_view for entity in ids]
        entities = self._env.realm.datastore.table("Entity").where_in(EntityColumn.ID, all_ids)
        row_of = {entity: row for row, entity in enumerate(entities[:, EntityColumn.ID].tolist())}
        return entities, np.array([row_of[entity] for entity in all_ids], np.int32)

    def _read_heard(self, agents: np.ndarray) -> list[int]:
        """Return the ids of each team's living members, one team after another, and set the spans that hear them."""
        config = self._env.config
        heard_ids: list[int] = []
        if not config.COMMUNICATION_SYSTEM_ENABLED:
            return heard_ids
        is_alive = ~agents["died"]
        for team in np.unique(agents["team"][is_alive]):
            members = (agents["team"] == team) & is_alive
            first_member = agents["id"][members][0]
            ids = self._env.obs[first_member].comm.ids.tolist()
            agents["heard_start"][members] = len(heard_ids)
            agents["heard_count"][members] = min(len(ids), config.COMMUNICATION_N_OBS)
            heard_ids += ids
        return heard_ids


def _set_spans(agents: np.ndarray, name: str, first: int, counts: list[int]) -> None:
    """Give the agents consecutive spans of these lengths, from the row `first` on."""
    agents[f"{name}_start"] = first + np.cumsum(counts) - counts
    agents[f"{name}_count"] = counts


def _read_items(agents: np.ndarray, observations: list[Any]) -> np.ndarray:
    """Return the frame's `items`, which are the market and then each inventory, and set the agents' spans."""
    is_alive = ~agents["died"]
    # All the living see the same market. If there are none, this is a dead agent, whose market is empty.
    first_alive = np.argmax(is_alive)
    market = used_rows(observations[first_alive]["Market"])
    inventories = [used_rows(observation["Inventory"]) for observation in observations]
    agents["market_count"][is_alive] = len(market)
    _set_spans(agents, "inventory", first=len(market), counts=[len(inventory) for inventory in inventories])
    return np.concatenate([market, *inventories])


def _read_player(record: np.void, player: Any) -> None:
    """Fill in what an agent's record takes from nmmo's object for that agent."""
    task = player.my_task
    record["progress"] = task.progress
    record["max_progress"] = task.progress_info["max_progress"]
    record["reward_ticks"] = task.reward_signal_count
    if player.status.frozen:
        record["task_reward"] = 0
    record["state"] = [getattr(player, column).val for column in player.State.attr_name_to_col]
    record["damage_inflicted"] = player.history.damage_inflicted
    record["exploration"] = player.history.exploration
    record["health_restore"] = player.resources.health_restore
    if player.alive:
        equipment = player.equipment
        record["defense"] = equipment.melee_defense + equipment.range_defense + equipment.mage_defense


def hill_status(realm: Any) -> tuple[int, int]:
    """Return the id of the agent that last seized the hill and the tick on which it did, or zeros if none has."""
    return next(iter(realm.seize_status.values()), (0, 0))


def read_overview(realm: Any) -> WorldOverview:
    """Return the tiles, the living entities and the fog of a real world."""
    tiles = np.array([[tile.state.index for tile in row] for row in realm.map.tiles], np.uint8)
    entities = realm.datastore.table("Entity").where_neq(EntityColumn.ID, 0)
    npcs_first = np.argsort(entities[:, EntityColumn.ID] > 0, kind="stable")
    fog = None if realm.config.DEATH_FOG_ONSET is None else realm.fog_map.round().astype(np.int16)
    holder, _ = hill_status(realm)
    return WorldOverview(tiles, entities[npcs_first].astype(np.int16), fog, holder)


def read_game(env: Env, agents: np.ndarray, world_info: np.void) -> None:
    """Fill in the agents' teams, game, outcome, mark and fog.

    The records must already have `id`, `died`, and the row and the column in `state`.
    """
    config = env.config
    setup = env.game.setup
    leaders, team_sizes = np.array([(team[0], len(team)) for team in setup.teams]).T
    team = _team_of(agents["id"], leaders)
    agents["team"] = team
    agents["leader"] = leaders[team]
    agents["team_size"] = team_sizes[team]
    agents["game"] = NMMO_GAMES.index(env.game.name)
    agents["level"] = world_info["level"]
    agents["systems"] = sum(1 << system for system, is_on in enumerate(config.system_states) if is_on)
    agents["map_size"] = config.MAP_CENTER

    if world_info["winners"].any():
        has_won = np.isin(agents["id"], env.game.winners)
        agents["decided"] = True
        agents["outcome"] = np.where(has_won, world_info["score"], -1)
    if setup.game.centre != Centre.PLAIN:
        _read_centre_mark(env, agents, leaders)
    if config.PROVIDE_DEATH_FOG_OBS and config.DEATH_FOG_ONSET is not None:
        _read_fog(env, agents)


def _team_of(ids: np.ndarray | int, leaders: np.ndarray) -> Any:
    """Return the teams of some agents, given each team's first id. The id 0 is in the team -1."""
    return leaders.searchsorted(ids, side="right") - 1


def _read_centre_mark(env: Env, agents: np.ndarray, leaders: np.ndarray) -> None:
    """Set `mark`, which tells the living agents that see the centre who holds it."""
    holder, _ = hill_status(env.realm)
    is_ours = agents["team"] == _team_of(holder, leaders)
    mark_for_others = CentreMark.THEIRS if holder else CentreMark.FREE
    marks = np.where(is_ours, CentreMark.OURS, mark_for_others)

    from_centre = abs(agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]] - MAP_MIDDLE).max(axis=1)
    sees_centre = ~agents["died"] & (from_centre <= env.config.PLAYER_VISION_RADIUS)
    agents["mark"] = np.where(sees_centre, marks, CentreMark.NONE)


def _read_fog(env: Env, agents: np.ndarray) -> None:
    """Set `safe_side` and `fog` for the living agents."""
    safe_radius = env.config.DEATH_FOG_FINAL_SIZE
    is_alive = ~agents["died"]
    agents["safe_side"] = np.where(is_alive, 2 * safe_radius + 1, 0)

    # The fog is the same all around each ring of tiles, so the map's diagonal holds the value of every ring.
    own_ring = distance_from_edge(agents["state"][:, EntityColumn.ROW], agents["state"][:, EntityColumn.COL])
    rings = own_ring[:, None] + np.arange(VIEW_SIDE) - VISION
    is_shown = is_alive[:, None] & (rings < MAP_MIDDLE - safe_radius)
    agents["fog"] = np.where(is_shown, env.realm.fog_map.diagonal()[rings].round(), 0)
