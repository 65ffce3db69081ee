"""Ways to choose actions without a network, for yardsticks and for checking and timing the engines."""

from collections.abc import Callable

import numpy as np

from nmmo_sim.actions import OPTION_COUNTS, TOKENS, Head
from nmmo_sim.frame import Frame, expand_spans
from nmmo_sim.game import INVENTORY_SIZE, MAP_MIDDLE, VISION, EntityColumn, Item, ItemColumn, Material, System
from nmmo_sim.scripted.steering import DO_NOTHING, beside, forage, has_system, pick, pull_towards, views
from nmmo_sim.scripted.tactician import tactician

Driver = Callable[[Frame, np.random.Generator], np.ndarray]

_AMMO_SOURCES = np.array([Material.ORE, Material.TREE, Material.CRYSTAL])  # by combat style


def random_legal(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    legal = frame.legal()
    columns = [pick(legal[head], rng) for head in Head]
    if has_system(frame, System.COMMUNICATION).any():
        columns.append(rng.integers(0, TOKENS, len(frame)))
    return np.stack(columns, axis=1).astype(np.int32)


def forager(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Eats, drinks and gathers, and uses an item when it can. It fights only when the masks insist."""
    tiles, legal = views(frame), frame.legal()
    actions = np.tile(DO_NOTHING, (len(frame), 1))
    actions[:, Head.MOVE] = forage(frame, 12.0 * np.isin(tiles, [*_AMMO_SOURCES, Material.HERB]), rng)
    agent, option, index = expand_spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    legal[Head.USE_ITEM][agent, option] &= frame.items[index, ItemColumn.EQUIPPED] == 0
    legal[Head.USE_ITEM][:, -1] = False
    for head in (Head.USE_ITEM, Head.ATTACK_TARGET, Head.ATTACK_STYLE):
        actions[:, head] = pick(legal[head], rng)
    return actions


def _ambitions(frame: Frame) -> np.ndarray:
    """By id: make for the middle, gather, or hunt."""
    tiles, ids = views(frame), frame.agents["id"][:, None, None]
    appeal = (ids % 4 == 0) * pull_towards(frame, MAP_MIDDLE, MAP_MIDDLE)
    appeal += (ids % 4 > 0) * 14 * (tiles == _AMMO_SOURCES[ids % 3])
    appeal += (ids % 4 == 1) * 12 * ((tiles == Material.HERB) | beside(tiles == Material.FISH))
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
    actions[:, Head.MOVE] = forage(frame, _ambitions(frame), rng)
    actions[:, Head.ATTACK_STYLE] = np.where(rng.random(count) < 0.9, style, actions[:, Head.ATTACK_STYLE])
    for head in (Head.SELL_PRICE, Head.GOLD_AMOUNT):
        actions[:, head] = rng.integers(0, 3, count)

    # Leave the strong alone, and other agents too unless a bully.
    agent, option, others = frame.in_view()
    bully = frame.agents["id"][agent] % 16 == 3
    spared = np.where(others[:, EntityColumn.ID] > 0, ~bully, others[:, EntityColumn.GOLD] > 3 + 3 * bully)
    legal[Head.ATTACK_TARGET][agent[spared], option[spared]] = False

    # Keep on what is equipped, and favour the own style's weapon and ammunition.
    agent, option, index = expand_spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    kind, equipped = frame.items[index, ItemColumn.TYPE_ID], frame.items[index, ItemColumn.EQUIPPED] > 0
    prized = (kind <= Item.BOTTOM) | (kind == Item.SPEAR + style[agent]) | (kind == Item.WHETSTONE + style[agent])
    armed = np.bincount(agent[equipped & (kind == Item.SPEAR + style[agent])], minlength=count) > 0
    unwanted = equipped | (armed[agent] & ~prized & (kind < Item.RATION))
    legal[Head.USE_ITEM][agent, option] &= ~unwanted | (rng.random(len(agent)) < 0.01)
    for head in (Head.ATTACK_TARGET, Head.USE_ITEM):
        legal[head][:, -1] = False
        actions[:, head] = pick(legal[head], rng)

    nearly_full = frame.agents["inventory_count"] >= INVENTORY_SIZE - 1
    chances: dict[Head, float | np.ndarray] = {
        Head.BUY_ITEM: 0.3,
        Head.SELL_ITEM: 0.1,
        Head.GIVE_ITEM: 0.02,
        Head.GOLD_TARGET: 0.02,
        Head.DESTROY_ITEM: 0.1 * nearly_full,
    }
    for head, chance in chances.items():
        actions[rng.random(count) >= chance, head] = DO_NOTHING[head]
    return actions


def outlaw(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """An adventurer that often ignores the masks, leaves an action out, or names no option at all."""
    counts = np.append(OPTION_COUNTS, TOKENS) if has_system(frame, System.COMMUNICATION).any() else OPTION_COUNTS
    shape = (len(frame), len(counts))
    any_option = rng.integers(-1, counts + 3, shape)
    early_option = rng.integers(0, 6, shape)  # these mostly point at something
    roll = rng.random(shape)
    roll[:, Head.MOVE] *= 4
    return np.select([roll < 0.1, roll < 0.3], [any_option, early_option], adventurer(frame, rng)).astype(np.int32)


def rowdy(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """A tactician that now and then acts as an outlaw, and so still wins games."""
    actions, wild = tactician(frame, rng), outlaw(frame, rng)
    slips = rng.random(wild.shape) < np.where(np.arange(wild.shape[1]) == Head.MOVE, 0.05, 0.25)
    np.copyto(actions[:, : wild.shape[1]], wild, where=slips)
    return actions


DRIVERS: dict[str, Driver] = {
    "random": random_legal,
    "adventurer": adventurer,
    "outlaw": outlaw,
    "tactician": tactician,
    "rowdy": rowdy,
}
