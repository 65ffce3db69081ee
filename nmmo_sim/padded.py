"""Between frames and nmmo's padded observations. Adapters and tests use this; training never does."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.actions import HEADS, NUM_OPTIONS, TOKENS, ActionMask
from nmmo_sim.frame import HEARD_COLUMNS, Frame, expand_spans
from nmmo_sim.game import (
    ENTITIES_IN_VIEW,
    INVENTORY_SIZE,
    MAP_MIDDLE,
    MAP_SIDE,
    MARKET_SIZE,
    TEAMMATES_HEARD,
    VIEW_SIDE,
    VIEW_TILES,
    VISION,
    EntityColumn,
    System,
)
from nmmo_sim.games import DEFAULT_GAME, GAMES
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.settings import EnvSettings

Observation = Mapping[str, Any]

_ROW_OFFSETS, _COL_OFFSETS = (np.array(np.divmod(np.arange(VIEW_TILES), VIEW_SIDE)) - VISION).astype(np.int16)
SAFE = -MAP_SIDE  # what the fog shows where it never comes

# The observation `Game` is ours, not nmmo's. It holds these fields of an agent's record, and then its `fog`.
GAME_FACTS = ("game", "level", "systems", "map_size", "team", "leader", "team_size", "mark", "safe_side")
GAME_WIDTH = len(GAME_FACTS) + VIEW_SIDE
DEFAULT_MAP_SIZE: int = RULES["MAP_CENTER"].default
_DEFAULT, _NOTHING_HEARD = GAMES[DEFAULT_GAME], np.zeros((0, len(HEARD_COLUMNS)), np.int16)


class Extras(NamedTuple):
    """What observations have beyond those of the default game. They keep their shapes through a mix of games."""

    fog: bool = False
    communication: bool = False
    game: bool = False
    tokens: int = TOKENS  # those that the mask leaves open

    @classmethod
    def of(cls, env: EnvSettings) -> "Extras":
        """Those that nmmo itself shows."""
        setups = env.setups
        rules, communication = setups[0].rules, any(System.COMMUNICATION in setup.systems for setup in setups)
        return cls(rules["PROVIDE_DEATH_FOG_OBS"], communication, tokens=rules["COMMUNICATION_NUM_TOKENS"])

    @classmethod
    def with_game(cls, env: EnvSettings) -> "Extras":
        """Also `Game`, wherever `frame_from_observations` would be wrong to assume the default game."""
        extras = cls.of(env)
        differs = any(setup.game is not _DEFAULT or setup.systems != _DEFAULT.systems for setup in env.setups)
        return extras._replace(game=differs or extras.fog)


_NO_EXTRAS = Extras()


def _pad(table: np.ndarray, starts: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    agent, place, index = expand_spans(starts, counts)
    padded = np.zeros((len(starts), size, table.shape[1]), np.int16)
    padded[agent, place] = table[index]
    return padded


def distance_from_edge(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Of the whole array, void included."""
    return np.minimum(np.minimum(rows, cols), MAP_SIDE - 1 - np.maximum(rows, cols))


def is_safe(rows: np.ndarray, cols: np.ndarray, safe_side: np.ndarray) -> np.ndarray:
    return 2 * np.maximum(abs(rows - MAP_MIDDLE), abs(cols - MAP_MIDDLE)) < safe_side


def fog_in_view(agents: np.ndarray) -> np.ndarray:
    """Tile's fourth column, [agents, tiles]: the damage a tick where it is above 0, and otherwise how far off it is."""
    row, col = (agents["state"][:, axis, None] for axis in (EntityColumn.ROW, EntityColumn.COL))
    rows, cols = row + _ROW_OFFSETS, col + _COL_OFFSETS
    fog = np.take_along_axis(
        agents["fog"], distance_from_edge(rows, cols) - distance_from_edge(row, col) + VISION, axis=1
    )
    return np.where(is_safe(rows, cols, agents["safe_side"][:, None]), np.int16(SAFE), fog)


def game_observation(agents: np.ndarray) -> np.ndarray:
    """The observation `Game`, [agents, GAME_WIDTH]."""
    facts = np.column_stack([agents[name] for name in (*GAME_FACTS, "fog")])
    facts[agents["died"]] = 0
    return facts


def padded_arrays(frame: Frame, task_vectors: np.ndarray, extras: Extras = _NO_EXTRAS) -> dict[str, Any]:
    """nmmo's observation with a leading axis of agents. As in nmmo, the dead see only zeros."""
    agents = frame.agents
    state, dead = agents["state"], agents["died"]
    tiles = np.empty((len(frame), VIEW_TILES, 3 + extras.fog), np.int16)
    tiles[..., 0] = state[:, EntityColumn.ROW, None] + _ROW_OFFSETS
    tiles[..., 1] = state[:, EntityColumn.COL, None] + _COL_OFFSETS
    tiles[..., 2] = agents["tiles"]
    if extras.fog:
        tiles[..., 3] = fog_in_view(agents)
    tasks = task_vectors[agents["task"]].astype(np.float16, copy=False)
    tiles[dead] = tasks[dead] = 0
    legal = frame.legal()
    targets: dict[str, dict[str, np.ndarray]] = {}
    for head, spec in enumerate(HEADS):
        targets.setdefault(spec.action, {})[spec.argument] = legal[head].view(np.int8)
    more = {"Game": game_observation(agents)} if extras.game else {}
    if extras.communication:
        targets["Comm"] = {"Token": np.tile(np.arange(TOKENS) < extras.tokens, (len(frame), 1)).view(np.int8)}
        rows = frame.entities[:, HEARD_COLUMNS][frame.seen]
        more["Communication"] = _pad(rows, agents["heard_start"], agents["heard_count"], TEAMMATES_HEARD)
    return more | {
        "CurrentTick": np.where(dead, 0, agents["tick"]).astype(np.int64),
        "AgentId": agents["id"].astype(np.int64),
        "Task": tasks,
        "Tile": tiles,
        "Entity": _pad(frame.entities[frame.seen], agents["seen_start"], agents["seen_count"], ENTITIES_IN_VIEW),
        "Inventory": _pad(frame.items, agents["inventory_start"], agents["inventory_count"], INVENTORY_SIZE),
        "Market": _pad(frame.items, agents["market_start"], agents["market_count"], MARKET_SIZE),
        "ActionTargets": targets,
    }


def scatter_to_seats(arrays: Any, places: tuple[np.ndarray, ...], seats: tuple[int, ...]) -> Any:
    """An array with a row for each agent, or a dict of such, spread over all the seats. Empty seats are zero."""
    if isinstance(arrays, dict):
        return {key: scatter_to_seats(value, places, seats) for key, value in arrays.items()}
    spread = np.zeros((*seats, *arrays.shape[1:]), arrays.dtype)
    spread[places] = arrays
    return spread


def observations(frame: Frame, task_vectors: np.ndarray, extras: Extras = _NO_EXTRAS) -> list[dict[str, Any]]:
    """One nmmo observation for each agent of the frame."""
    arrays = padded_arrays(frame, task_vectors, extras)
    targets = arrays.pop("ActionTargets")
    for key in ("CurrentTick", "AgentId"):
        arrays[key] = arrays[key].tolist()
    return [
        {key: values[row] for key, values in arrays.items()}
        | {
            "ActionTargets": {
                action: {argument: mask[row] for argument, mask in masks.items()} for action, masks in targets.items()
            }
        }
        for row in range(len(frame))
    ]


def pack_masks(views: Sequence[Observation]) -> np.ndarray:
    """Rules can give a head fewer options. "Do nothing" is still its last."""
    legal = ActionMask(np.zeros((len(views), NUM_OPTIONS), bool))
    for head, spec in enumerate(HEADS):
        masks = np.array([view["ActionTargets"][spec.action][spec.argument] for view in views])
        count = masks.shape[1] - bool(spec.points_at)
        legal[head][:, :count] = masks[:, :count]
        if spec.points_at:
            legal[head][:, -1] = masks[:, -1]
    return legal.pack()


def used_rows(table: np.ndarray) -> np.ndarray:
    """A padded table without its empty rows, which have id 0."""
    return table[table[:, 0] != 0]


def _tiles_of(view: Observation) -> np.ndarray:
    """A smaller view is framed in void."""
    side = math.isqrt(len(view["Tile"]))
    tiles = view["Tile"][:, 2]
    return tiles if side == VIEW_SIDE else np.pad(tiles.reshape(side, side), (VIEW_SIDE - side) // 2).ravel()


def _read_game(agents: np.ndarray, views: Sequence[Observation]) -> None:
    """An observation without `Game` is taken to be of the default game, on a map of the default size."""
    agents["team"], agents["leader"], agents["team_size"] = agents["id"] - 1, agents["id"], 1
    agents["game"], agents["systems"] = NMMO_GAMES.index(_DEFAULT.nmmo_class), sum(1 << on for on in _DEFAULT.systems)
    agents["map_size"] = DEFAULT_MAP_SIZE
    if rows := [row for row, view in enumerate(views) if "Game" in view]:
        facts = np.array([views[row]["Game"] for row in rows])
        for column, name in enumerate(GAME_FACTS):
            agents[name][rows] = facts[:, column]
        agents["fog"][rows] = facts[:, len(GAME_FACTS) :]


def frame_from_observations(views: Sequence[Observation]) -> Frame:
    """A frame of what these agents observe. Agent i has task i; nothing is shared, and counters are 0."""
    frames = []
    for task, view in enumerate(views):
        seen, inventory, market = (used_rows(view[key]) for key in ("Entity", "Inventory", "Market"))
        heard = used_rows(view.get("Communication", _NOTHING_HEARD))
        rows = len(seen) + len(heard)
        frame = Frame.zeros(1, rows, rows, len(market) + len(inventory))
        frame.entities[: len(seen)], frame.entities[len(seen) :, HEARD_COLUMNS] = seen, heard
        frame.seen[:] = np.arange(rows)
        frame.items[:] = np.concatenate([market, inventory])
        agent = frame.agents[0]
        agent["id"], agent["tick"], agent["task"] = view["AgentId"], view["CurrentTick"], task
        agent["seen_count"], agent["market_count"] = len(seen), len(market)
        agent["heard_start"], agent["heard_count"] = len(seen), len(heard)
        agent["inventory_start"], agent["inventory_count"] = len(market), len(inventory)
        agent["state"] = view["Entity"][np.argmax(view["Entity"][:, EntityColumn.ID] == view["AgentId"])]
        agent["tiles"] = _tiles_of(view)
        agent["masks"] = pack_masks([view])[0]
        frames.append(frame)
    joined = Frame.join(frames)
    _read_game(joined.agents, views)
    return joined
