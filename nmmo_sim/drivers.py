"""Ways to choose actions without a network, for yardsticks and for checking and timing the engines."""

from collections.abc import Callable

import numpy as np

from nmmo_common.compile_cache import compiled
from nmmo_sim.actions import HEADS, NUM_HEADS, OPTION_COUNTS, Head
from nmmo_sim.frame import Frame, spans
from nmmo_sim.game import (
    COL_STEP,
    INVENTORY_SIZE,
    MAP_MIDDLE,
    PASSABLE,
    ROW_STEP,
    VIEW_SIDE,
    VISION,
    Direction,
    EntityColumn,
    Item,
    ItemColumn,
    Material,
)

Driver = Callable[[Frame, np.random.Generator], np.ndarray]

_STAY = Direction.STAY.value
_DO_NOTHING = np.array([head.options - 1 if head.points_at else 0 for head in HEADS], np.int32)
_AMMO_SOURCES = np.array([Material.ORE, Material.TREE, Material.CRYSTAL])  # by combat style


def _pick(allowed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random allowed option in each row, or the last option if there is none."""
    choice = (rng.random(allowed.shape, np.float32) + allowed).argmax(axis=1)
    return np.where(allowed.any(axis=1), choice, allowed.shape[1] - 1)


def random_legal(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    legal = frame.legal()
    return np.stack([_pick(legal[head], rng) for head in Head], axis=1).astype(np.int32)


@compiled
def _step_towards(passable: np.ndarray, appeal: np.ndarray) -> np.ndarray:
    """For each view, the first step to the reachable tile whose appeal less its distance is highest."""
    moves = np.full(len(passable), _STAY)
    for agent in range(len(passable)):
        unvisited = passable[agent].copy()
        unvisited[VISION, VISION] = False
        queue = [(VISION, VISION, 0, _STAY)]
        best = -np.inf
        for row, col, steps, first_move in queue:
            if appeal[agent, row, col] - steps > best:
                best, moves[agent] = appeal[agent, row, col] - steps, first_move
            for move in range(_STAY):
                r, c = row + ROW_STEP[move], col + COL_STEP[move]
                if 0 <= r < VIEW_SIDE and 0 <= c < VIEW_SIDE and unvisited[r, c]:
                    unvisited[r, c] = False
                    queue.append((r, c, steps + 1, first_move if steps else move))
    return moves


def _beside(tiles: np.ndarray) -> np.ndarray:
    wide = np.pad(tiles, ((0, 0), (1, 1), (1, 1)))
    return wide[:, :-2, 1:-1] | wide[:, 2:, 1:-1] | wide[:, 1:-1, :-2] | wide[:, 1:-1, 2:]


def _views(frame: Frame) -> np.ndarray:
    return frame.agents["tiles"].reshape(-1, VIEW_SIDE, VIEW_SIDE)


def _pull_of_middle(frame: Frame) -> np.ndarray:
    state, offsets = frame.agents["state"][:, :, None, None], np.arange(VIEW_SIDE) - VISION - MAP_MIDDLE
    return -1.5 * (abs(state[:, EntityColumn.ROW] + offsets[:, None]) + abs(state[:, EntityColumn.COL] + offsets))


def _forage(frame: Frame, appeal: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Moves to food or water when in need, and otherwise to what appeals."""
    tiles = _views(frame)
    appeal = appeal + 2 * rng.random(tiles.shape)
    for column, sources in (
        (EntityColumn.FOOD, tiles == Material.FOILAGE),
        (EntityColumn.WATER, _beside(tiles == Material.WATER)),
    ):
        level = frame.agents["state"][:, column, None, None]
        appeal += (level < 65) * (200 - level) * sources
    return _step_towards(PASSABLE[tiles], appeal)


def forager(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Eats, drinks and gathers, and uses an item when it can. It fights only when the masks insist."""
    tiles, legal = _views(frame), frame.legal()
    actions = np.tile(_DO_NOTHING, (len(frame), 1))
    actions[:, Head.MOVE] = _forage(frame, 12.0 * np.isin(tiles, [*_AMMO_SOURCES, Material.HERB]), rng)
    agent, option, index = spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    legal[Head.USE_ITEM][agent, option] &= frame.items[index, ItemColumn.EQUIPPED] == 0
    legal[Head.USE_ITEM][:, -1] = False
    for head in (Head.USE_ITEM, Head.ATTACK_TARGET, Head.ATTACK_STYLE):
        actions[:, head] = _pick(legal[head], rng)
    return actions


def _ambitions(frame: Frame) -> np.ndarray:
    """By id: make for the middle, gather, or hunt."""
    tiles, ids = _views(frame), frame.agents["id"][:, None, None]
    appeal = (ids % 4 == 0) * _pull_of_middle(frame)
    appeal += (ids % 4 > 0) * 14 * (tiles == _AMMO_SOURCES[ids % 3])
    appeal += (ids % 4 == 1) * 12 * ((tiles == Material.HERB) | _beside(tiles == Material.FISH))
    agent, _, others = frame.in_view()
    here = frame.agents["state"][agent]
    prey = (others[:, EntityColumn.ID] < 0) & (frame.agents["id"][agent] % 4 >= 2)
    row, col = (others[prey, axis] - here[prey, axis] + VISION for axis in (EntityColumn.ROW, EntityColumn.COL))
    appeal[agent[prey], row, col] += 13
    return appeal


def adventurer(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Lives long enough to level up, loot, equip, trade and meet the aggressive NPCs."""
    actions, legal, count = random_legal(frame, rng), frame.legal(), len(frame)
    style = frame.agents["id"] % 3
    actions[:, Head.MOVE] = _forage(frame, _ambitions(frame), rng)
    actions[:, Head.ATTACK_STYLE] = np.where(rng.random(count) < 0.9, style, actions[:, Head.ATTACK_STYLE])
    for head in (Head.SELL_PRICE, Head.GOLD_AMOUNT):
        actions[:, head] = rng.integers(0, 3, count)

    # Leave the strong alone, and other agents too unless a bully.
    agent, option, others = frame.in_view()
    bully = frame.agents["id"][agent] % 16 == 3
    spared = np.where(others[:, EntityColumn.ID] > 0, ~bully, others[:, EntityColumn.GOLD] > 3 + 3 * bully)
    legal[Head.ATTACK_TARGET][agent[spared], option[spared]] = False

    # Keep on what is equipped, and favour the own style's weapon and ammunition.
    agent, option, index = spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    kind, equipped = frame.items[index, ItemColumn.TYPE_ID], frame.items[index, ItemColumn.EQUIPPED] > 0
    prized = (kind <= Item.BOTTOM) | (kind == Item.SPEAR + style[agent]) | (kind == Item.WHETSTONE + style[agent])
    armed = np.bincount(agent[equipped & (kind == Item.SPEAR + style[agent])], minlength=count) > 0
    unwanted = equipped | (armed[agent] & ~prized & (kind < Item.RATION))
    legal[Head.USE_ITEM][agent, option] &= ~unwanted | (rng.random(len(agent)) < 0.01)
    for head in (Head.ATTACK_TARGET, Head.USE_ITEM):
        legal[head][:, -1] = False
        actions[:, head] = _pick(legal[head], rng)

    nearly_full = frame.agents["inventory_count"] >= INVENTORY_SIZE - 1
    chances: dict[Head, float | np.ndarray] = {
        Head.BUY_ITEM: 0.3,
        Head.SELL_ITEM: 0.1,
        Head.GIVE_ITEM: 0.02,
        Head.GOLD_TARGET: 0.02,
        Head.DESTROY_ITEM: 0.1 * nearly_full,
    }
    for head, chance in chances.items():
        actions[rng.random(count) >= chance, head] = _DO_NOTHING[head]
    return actions


def outlaw(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """An adventurer that often ignores the masks, leaves an action out, or names no option at all."""
    shape = (len(frame), NUM_HEADS)
    any_option = rng.integers(-1, OPTION_COUNTS + 3, shape)
    early_option = rng.integers(0, 6, shape)  # these mostly point at something
    roll = rng.random(shape)
    roll[:, Head.MOVE] *= 4
    return np.select([roll < 0.1, roll < 0.3], [any_option, early_option], adventurer(frame, rng)).astype(np.int32)


DRIVERS: dict[str, Driver] = {"random": random_legal, "adventurer": adventurer, "outlaw": outlaw}
