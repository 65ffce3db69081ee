"""Conversion between frames and nmmo's padded observations.

`padded_arrays` and `observations` go one way, and `frame_from_observations` the other. They serve the adapters, the
scripted players and the tests. The built-in agents read frames directly, and never pad them.
"""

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

# The row and the column of each tile in view, relative to the agent.
_ROW_OFFSETS = (np.arange(VIEW_TILES) // VIEW_SIDE - VISION).astype(np.int16)
_COL_OFFSETS = (np.arange(VIEW_TILES) % VIEW_SIDE - VISION).astype(np.int16)

# The columns of the observation `Tile`. The last is there only if the fog is shown.
TILE_ROW, TILE_COL, TILE_MATERIAL, TILE_FOG = range(4)
SAFE = -MAP_SIDE  # what the fog's column shows where the fog never comes

# The observation `Game` is ours, not nmmo's. It holds these fields of an agent's record, and then its `fog`.
GAME_FACTS = ("game", "level", "systems", "map_size", "team", "leader", "team_size", "mark", "safe_side")
GAME_WIDTH = len(GAME_FACTS) + VIEW_SIDE

DEFAULT_MAP_SIZE: int = RULES["MAP_CENTER"].default
_DEFAULT_GAME = GAMES[DEFAULT_GAME]
_NOTHING_HEARD = np.zeros((0, len(HEARD_COLUMNS)), np.int16)


class Extras(NamedTuple):
    """The parts that observations have beyond those of the default game.

    In a mix, every game has the parts that any of them needs, so that observations keep their shapes.

    Attributes:
        fog: Whether `Tile` has a fourth column, which shows the fog.
        communication: Whether there is the observation `Communication`, and a mask for tokens.
        game: Whether there is the observation `Game`, which nmmo itself does not have.
        tokens: How many tokens the mask leaves open.
    """

    fog: bool = False
    communication: bool = False
    game: bool = False
    tokens: int = TOKENS

    @classmethod
    def of(cls, env: EnvSettings) -> "Extras":
        """Return the extras that nmmo itself shows under these settings."""
        setups = env.setups
        rules = setups[0].rules
        return cls(
            fog=rules["PROVIDE_DEATH_FOG_OBS"],
            communication=any(System.COMMUNICATION in setup.systems for setup in setups),
            tokens=rules["COMMUNICATION_NUM_TOKENS"],
        )

    @classmethod
    def with_game(cls, env: EnvSettings) -> "Extras":
        """Return nmmo's extras, and `Game` wherever `frame_from_observations` could not assume the default game."""
        extras = cls.of(env)
        is_default = all(setup.game is _DEFAULT_GAME and setup.systems == _DEFAULT_GAME.systems for setup in env.setups)
        return extras._replace(game=not is_default or extras.fog)


_NO_EXTRAS = Extras()


def distance_from_edge(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Return how far some tiles are from the edge of the whole map, whose border of void counts too."""
    from_top_or_left = np.minimum(rows, cols)
    from_bottom_or_right = MAP_SIDE - 1 - np.maximum(rows, cols)
    return np.minimum(from_top_or_left, from_bottom_or_right)


def is_safe(rows: np.ndarray, cols: np.ndarray, safe_side: np.ndarray) -> np.ndarray:
    """Return whether some tiles are in the square in the middle that the fog never reaches."""
    from_middle = np.maximum(abs(rows - MAP_MIDDLE), abs(cols - MAP_MIDDLE))
    return 2 * from_middle < safe_side


def fog_in_view(agents: np.ndarray) -> np.ndarray:
    """Return the fourth column of `Tile` for some agents' records, [agents, tiles].

    A value above 0 is the damage that the fog does there each tick. Any other says how far off the fog is.
    """
    row = agents["state"][:, EntityColumn.ROW, None]
    col = agents["state"][:, EntityColumn.COL, None]
    tile_rows = row + _ROW_OFFSETS
    tile_cols = col + _COL_OFFSETS
    # The fog depends only on the distance from the edge, so a record holds one value for each such ring in view.
    ring = distance_from_edge(tile_rows, tile_cols) - distance_from_edge(row, col) + VISION
    fog = np.take_along_axis(agents["fog"], ring, axis=1)
    return np.where(is_safe(tile_rows, tile_cols, agents["safe_side"][:, None]), np.int16(SAFE), fog)


def game_observation(agents: np.ndarray) -> np.ndarray:
    """Return the observation `Game` for some agents' records, [agents, GAME_WIDTH]."""
    facts = np.column_stack([agents[name] for name in (*GAME_FACTS, "fog")])
    facts[agents["died"]] = 0
    return facts


def _pad_spans(table: np.ndarray, starts: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Return each agent's span of a table's rows, followed by rows of zeros: [agents, size, columns]."""
    agent, row, index = expand_spans(starts, counts)
    padded = np.zeros((len(starts), size, table.shape[1]), np.int16)
    padded[agent, row] = table[index]
    return padded


def _tile_observation(agents: np.ndarray, with_fog: bool) -> np.ndarray:
    num_columns = 4 if with_fog else 3
    tiles = np.empty((len(agents), VIEW_TILES, num_columns), np.int16)
    tiles[..., TILE_ROW] = agents["state"][:, EntityColumn.ROW, None] + _ROW_OFFSETS
    tiles[..., TILE_COL] = agents["state"][:, EntityColumn.COL, None] + _COL_OFFSETS
    tiles[..., TILE_MATERIAL] = agents["tiles"]
    if with_fog:
        tiles[..., TILE_FOG] = fog_in_view(agents)
    tiles[agents["died"]] = 0
    return tiles


def _action_targets(frame: Frame, extras: Extras) -> dict[str, dict[str, np.ndarray]]:
    """Return the masks as nmmo gives them: int8 [agents, options], by action and then by argument."""
    legal = frame.legal()
    targets: dict[str, dict[str, np.ndarray]] = {}
    for head, spec in enumerate(HEADS):
        targets.setdefault(spec.action, {})[spec.argument] = legal[head].view(np.int8)
    if extras.communication:
        open_tokens = np.arange(TOKENS) < extras.tokens
        targets["Comm"] = {"Token": np.tile(open_tokens, (len(frame), 1)).view(np.int8)}
    return targets


def padded_arrays(frame: Frame, task_vectors: np.ndarray, extras: Extras = _NO_EXTRAS) -> dict[str, Any]:
    """Return nmmo's observation of all of a frame's agents at once. As in nmmo, the dead see only zeros.

    Args:
        frame: The agents and what they see.
        task_vectors: The vector of each task, [tasks, width].
        extras: The parts that the default game's observation lacks. `Extras.of(env)` gives those of any game.

    Returns:
        Arrays under nmmo's keys, each with a leading axis of agents. `ActionTargets` is a nested dict of such.

    Example:
            arrays = padded_arrays(frame, task_vectors)
            arrays["Entity"].shape  # (len(frame), 100, 31)
    """
    agents = frame.agents
    is_dead = agents["died"]
    tasks = task_vectors[agents["task"]].astype(np.float16, copy=False)
    tasks[is_dead] = 0

    arrays: dict[str, Any] = {}
    if extras.game:
        arrays["Game"] = game_observation(agents)
    if extras.communication:
        heard = frame.entities[:, HEARD_COLUMNS][frame.seen]
        arrays["Communication"] = _pad_spans(heard, agents["heard_start"], agents["heard_count"], TEAMMATES_HEARD)
    return arrays | {
        "CurrentTick": np.where(is_dead, 0, agents["tick"]).astype(np.int64),
        "AgentId": agents["id"].astype(np.int64),
        "Task": tasks,
        "Tile": _tile_observation(agents, extras.fog),
        "Entity": _pad_spans(frame.entities[frame.seen], agents["seen_start"], agents["seen_count"], ENTITIES_IN_VIEW),
        "Inventory": _pad_spans(frame.items, agents["inventory_start"], agents["inventory_count"], INVENTORY_SIZE),
        "Market": _pad_spans(frame.items, agents["market_start"], agents["market_count"], MARKET_SIZE),
        "ActionTargets": _action_targets(frame, extras),
    }


def scatter_to_seats(arrays: Any, places: tuple[np.ndarray, ...], seats: tuple[int, ...]) -> Any:
    """Spread the agents' rows over an array that has a row for every seat, with zeros for the empty seats.

    Args:
        arrays: An array with a row for each agent, or a dict of such, which may be nested.
        places: The index of each agent in an array of the shape `seats`.
        seats: The shape that replaces the axis of agents, such as (worlds, agents in a world).
    """
    if isinstance(arrays, dict):
        return {key: scatter_to_seats(value, places, seats) for key, value in arrays.items()}
    spread = np.zeros((*seats, *arrays.shape[1:]), arrays.dtype)
    spread[places] = arrays
    return spread


def observations(frame: Frame, task_vectors: np.ndarray, extras: Extras = _NO_EXTRAS) -> list[dict[str, Any]]:
    """Return one nmmo observation for each of a frame's agents."""
    arrays = padded_arrays(frame, task_vectors, extras)
    targets = arrays.pop("ActionTargets")
    for key in ("CurrentTick", "AgentId"):
        arrays[key] = arrays[key].tolist()

    def observation_of(row: int) -> dict[str, Any]:
        observation = {key: values[row] for key, values in arrays.items()}
        observation["ActionTargets"] = {
            action: {argument: mask[row] for argument, mask in masks.items()} for action, masks in targets.items()
        }
        return observation

    return [observation_of(row) for row in range(len(frame))]


def pack_masks(observations: Sequence[Observation]) -> np.ndarray:
    """Return the masks of some nmmo observations as a frame stores them, [agents, MASK_BYTES]."""
    legal = ActionMask(np.zeros((len(observations), NUM_OPTIONS), bool))
    for head, spec in enumerate(HEADS):
        masks = np.array([observation["ActionTargets"][spec.action][spec.argument] for observation in observations])
        # Rules can give a head fewer options than a frame has room for. "Do nothing" stays the last in both.
        if spec.points_at:
            legal[head][:, -1] = masks[:, -1]
            masks = masks[:, :-1]
        legal[head][:, : masks.shape[1]] = masks
    return legal.pack()


def used_rows(table: np.ndarray) -> np.ndarray:
    """Return a padded table without its empty rows, which have the id 0."""
    return table[table[:, 0] != 0]


def _materials_in_view(observation: Observation) -> np.ndarray:
    """Return the material of each tile in view, [VIEW_TILES]. A smaller view than usual is framed in void."""
    materials = observation["Tile"][:, TILE_MATERIAL]
    side = math.isqrt(len(materials))
    if side == VIEW_SIDE:
        return materials
    return np.pad(materials.reshape(side, side), (VIEW_SIDE - side) // 2).ravel()


def _frame_of_one(observation: Observation, task: int) -> Frame:
    """Return a frame of one agent, with all that it observes but for its game."""
    seen = used_rows(observation["Entity"])
    heard = used_rows(observation.get("Communication", _NOTHING_HEARD))
    market = used_rows(observation["Market"])
    inventory = used_rows(observation["Inventory"])

    num_entities = len(seen) + len(heard)
    frame = Frame.zeros(agents=1, entities=num_entities, seen=num_entities, items=len(market) + len(inventory))
    frame.entities[: len(seen)] = seen
    frame.entities[len(seen) :, HEARD_COLUMNS] = heard
    frame.seen[:] = np.arange(num_entities)
    frame.items[:] = np.concatenate([market, inventory])

    agent = frame.agents[0]
    agent["id"] = observation["AgentId"]
    agent["tick"] = observation["CurrentTick"]
    agent["task"] = task
    agent["seen_count"] = len(seen)
    agent["heard_start"] = len(seen)
    agent["heard_count"] = len(heard)
    agent["market_count"] = len(market)
    agent["inventory_start"] = len(market)
    agent["inventory_count"] = len(inventory)
    own_row = np.argmax(observation["Entity"][:, EntityColumn.ID] == observation["AgentId"])
    agent["state"] = observation["Entity"][own_row]
    agent["tiles"] = _materials_in_view(observation)
    agent["masks"] = pack_masks([observation])[0]
    return frame


def _set_game_facts(agents: np.ndarray, observations: Sequence[Observation]) -> None:
    """Fill in the agents' game from the observation `Game`. One without it is of the default game and map size."""
    agents["team"] = agents["id"] - 1
    agents["leader"] = agents["id"]
    agents["team_size"] = 1
    agents["game"] = NMMO_GAMES.index(_DEFAULT_GAME.nmmo_class)
    agents["systems"] = sum(1 << system for system in _DEFAULT_GAME.systems)
    agents["map_size"] = DEFAULT_MAP_SIZE

    rows = [row for row, observation in enumerate(observations) if "Game" in observation]
    if not rows:
        return
    facts = np.array([observations[row]["Game"] for row in rows])
    for column, name in enumerate(GAME_FACTS):
        agents[name][rows] = facts[:, column]
    agents["fog"][rows] = facts[:, len(GAME_FACTS) :]


def frame_from_observations(views: Sequence[Observation]) -> Frame:
    """Return a frame of what some agents observe, given one nmmo observation for each.

    Agent number i has task number i. The agents share no rows, and their counters are 0.
    """
    frame = Frame.join([_frame_of_one(observation, task) for task, observation in enumerate(views)])
    _set_game_facts(frame.agents, views)
    return frame
