"""Between frames and nmmo's padded observations. Adapters and tests use this; training never does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nmmo_sim.actions import HEADS, Legal
from nmmo_sim.frame import Frame, spans
from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE, VIEW_SIDE, VIEW_TILES, VISION, EntityColumn

Observation = Mapping[str, Any]

_ROW_OFFSETS, _COL_OFFSETS = (np.array(np.divmod(np.arange(VIEW_TILES), VIEW_SIDE)) - VISION).astype(np.int16)


def _pad(table: np.ndarray, starts: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    agent, place, index = spans(starts, counts)
    padded = np.zeros((len(starts), size, table.shape[1]), np.int16)
    padded[agent, place] = table[index]
    return padded


def padded_arrays(frame: Frame, task_vectors: np.ndarray) -> dict[str, Any]:
    """nmmo's observation with a leading axis of agents. As in nmmo, the dead see only zeros."""
    agents = frame.agents
    state, dead = agents["state"], agents["died"]
    tiles = np.empty((len(frame), VIEW_TILES, 3), np.int16)
    tiles[..., 0] = state[:, EntityColumn.ROW, None] + _ROW_OFFSETS
    tiles[..., 1] = state[:, EntityColumn.COL, None] + _COL_OFFSETS
    tiles[..., 2] = agents["tiles"]
    tasks = task_vectors[agents["task"]].astype(np.float16, copy=False)
    tiles[dead] = tasks[dead] = 0
    legal = frame.legal()
    targets: dict[str, dict[str, np.ndarray]] = {}
    for head, spec in enumerate(HEADS):
        targets.setdefault(spec.action, {})[spec.argument] = legal[head].view(np.int8)
    return {
        "CurrentTick": np.where(dead, 0, agents["tick"]).astype(np.int64),
        "AgentId": agents["id"].astype(np.int64),
        "Task": tasks,
        "Tile": tiles,
        "Entity": _pad(frame.entities[frame.seen], agents["seen_start"], agents["seen_count"], ENTITIES_IN_VIEW),
        "Inventory": _pad(frame.items, agents["inventory_start"], agents["inventory_count"], INVENTORY_SIZE),
        "Market": _pad(frame.items, agents["market_start"], agents["market_count"], MARKET_SIZE),
        "ActionTargets": targets,
    }


def by_seat(arrays: Any, places: tuple[np.ndarray, ...], seats: tuple[int, ...]) -> Any:
    """An array with a row for each agent, or a dict of such, spread over all the seats. Empty seats are zero."""
    if isinstance(arrays, dict):
        return {key: by_seat(value, places, seats) for key, value in arrays.items()}
    spread = np.zeros((*seats, *arrays.shape[1:]), arrays.dtype)
    spread[places] = arrays
    return spread


def observations(frame: Frame, task_vectors: np.ndarray) -> list[dict[str, Any]]:
    """One nmmo observation for each agent of the frame."""
    arrays = padded_arrays(frame, task_vectors)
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
    flags = [np.concatenate([view["ActionTargets"][h.action][h.argument] for h in HEADS]) for view in views]
    return Legal(np.array(flags, bool)).pack()


def used_rows(table: np.ndarray) -> np.ndarray:
    """A padded table without its empty rows, which have id 0."""
    return table[table[:, 0] != 0]


def frame_of(views: Sequence[Observation]) -> Frame:
    """A frame of what these agents observe. Agent i has task i; nothing is shared, and counters are 0."""
    frames = []
    for task, view in enumerate(views):
        entities, inventory, market = (used_rows(view[key]) for key in ("Entity", "Inventory", "Market"))
        frame = Frame.zeros(1, len(entities), len(entities), len(market) + len(inventory))
        frame.entities[:] = entities
        frame.seen[:] = np.arange(len(entities))
        frame.items[:] = np.concatenate([market, inventory])
        agent = frame.agents[0]
        agent["id"], agent["tick"], agent["task"] = view["AgentId"], view["CurrentTick"], task
        agent["seen_count"], agent["market_count"] = len(entities), len(market)
        agent["inventory_start"], agent["inventory_count"] = len(market), len(inventory)
        agent["state"] = view["Entity"][np.argmax(view["Entity"][:, EntityColumn.ID] == view["AgentId"])]
        agent["tiles"] = view["Tile"][:, 2]
        agent["masks"] = pack_masks([view])[0]
        frames.append(frame)
    return Frame.join(frames)
