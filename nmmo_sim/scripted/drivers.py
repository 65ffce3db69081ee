"""Drivers: functions that choose actions without a network, as yardsticks and for checking and timing the engines.

A driver takes a frame of the agents that are to act, and a generator. It returns their actions, [agents, heads].
"""

from collections.abc import Callable

import numpy as np

from nmmo_sim.actions import LEFT_OUT, OPTION_COUNTS, TOKENS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import INVENTORY_SIZE, MAP_MIDDLE, VISION, EntityColumn, Item, ItemColumn, Material, System
from nmmo_sim.scripted.steering import (
    DO_NOTHING,
    beside,
    carried_items,
    forage,
    has_system,
    pick_at_random,
    pull_towards,
    tiles_in_view,
)
from nmmo_sim.scripted.tactician import tactician

Driver = Callable[[Frame, np.random.Generator], np.ndarray]

_AMMO_SOURCES = np.array([Material.ORE, Material.TREE, Material.CRYSTAL])  # by style of combat

# How many steps each of these is worth walking for.
_CROP_APPEAL = 12.0
_PREY_APPEAL = 13.0
_OWN_AMMO_APPEAL = 14.0

# An adventurer's id gives it one of four roles. All but the explorer also gather ammunition.
_NUM_ROLES = 4
_EXPLORER = 0
_GATHERER = 1  # The other two roles hunt NPCs.


def _sends_tokens(frame: Frame) -> bool:
    return bool(has_system(frame, System.COMMUNICATION).any())


def random_legal(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Choose a legal option at random in every head."""
    legal = frame.legal()
    columns = [pick_at_random(legal[head], rng) for head in Head]
    if _sends_tokens(frame):
        columns.append(rng.integers(0, TOKENS, len(frame)))
    return np.stack(columns, axis=1).astype(np.int32)


def forager(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Eat, drink and gather, and use an item whenever one can be used. Fight only when the masks insist."""
    actions = np.tile(DO_NOTHING, (len(frame), 1))
    is_crop = np.isin(tiles_in_view(frame), [*_AMMO_SOURCES, Material.HERB])
    actions[:, Head.MOVE] = forage(frame, np.where(is_crop, _CROP_APPEAL, 0.0), rng)

    # Using an equipped item would take it off.
    legal = frame.legal()
    agent, option, items = carried_items(frame)
    legal[Head.USE_ITEM][agent, option] &= items[:, ItemColumn.EQUIPPED] == 0
    legal[Head.USE_ITEM][:, -1] = False
    for head in (Head.USE_ITEM, Head.ATTACK_TARGET, Head.ATTACK_STYLE):
        actions[:, head] = pick_at_random(legal[head], rng)
    return actions


def _own_style(frame: Frame) -> np.ndarray:
    """Return the style of combat that each adventurer favours, from 0 to 2."""
    return frame.agents["id"] % 3


def _appeal_by_role(frame: Frame) -> np.ndarray:
    """Return the appeal of each tile in view to an adventurer, which makes for the middle, gathers or hunts."""
    tiles = tiles_in_view(frame)
    roles = frame.agents["id"] % _NUM_ROLES
    is_explorer = (roles == _EXPLORER)[:, None, None]
    is_gatherer = (roles == _GATHERER)[:, None, None]
    is_hunter = roles > _GATHERER

    appeal = np.where(is_explorer, pull_towards(frame, MAP_MIDDLE, MAP_MIDDLE), 0.0)
    has_own_ammo = tiles == _AMMO_SOURCES[_own_style(frame)][:, None, None]
    appeal[~is_explorer & has_own_ammo] += _OWN_AMMO_APPEAL
    has_consumable = (tiles == Material.HERB) | beside(tiles == Material.FISH)
    appeal[is_gatherer & has_consumable] += _CROP_APPEAL

    agent, _, others = frame.in_view()
    is_prey = (others[:, EntityColumn.ID] < 0) & is_hunter[agent]
    hunter = agent[is_prey]
    offsets = others[is_prey] - frame.agents["state"][hunter]
    appeal[hunter, offsets[:, EntityColumn.ROW] + VISION, offsets[:, EntityColumn.COL] + VISION] += _PREY_APPEAL
    return appeal


def _close_unwise_targets(frame: Frame, targets: np.ndarray) -> None:
    """Close the options that would attack a strong NPC or another agent. One agent in 16 is a bully, and dares more."""
    agent, option, others = frame.in_view()
    is_bully = frame.agents["id"][agent] % 16 == 3
    is_agent = others[:, EntityColumn.ID] > 0
    # An NPC's gold is its level.
    is_too_strong = others[:, EntityColumn.GOLD] > np.where(is_bully, 6, 3)
    is_spared = np.where(is_agent, ~is_bully, is_too_strong)
    targets[agent[is_spared], option[is_spared]] = False


def _close_unwanted_items(frame: Frame, usable: np.ndarray, rng: np.random.Generator) -> None:
    """Close nearly all options that would take an item off, or replace the weapon of the agent's own style."""
    agent, option, items = carried_items(frame)
    item_type = items[:, ItemColumn.TYPE_ID]
    is_equipped = items[:, ItemColumn.EQUIPPED] > 0
    style = _own_style(frame)[agent]
    is_own_weapon = item_type == Item.SPEAR + style
    is_own_ammo = item_type == Item.WHETSTONE + style
    is_armor = item_type <= Item.BOTTOM
    is_consumable = item_type >= Item.RATION

    is_armed = np.bincount(agent[is_equipped & is_own_weapon], minlength=len(frame)) > 0
    is_prized = is_own_weapon | is_own_ammo | is_armor | is_consumable
    is_unwanted = is_equipped | (is_armed[agent] & ~is_prized)
    is_whim = rng.random(len(agent)) < 0.01
    usable[agent, option] &= ~is_unwanted | is_whim


def _trade_seldom(frame: Frame, actions: np.ndarray, rng: np.random.Generator) -> None:
    """Cancel most of the random actions that buy, sell, give or destroy."""
    is_nearly_full = frame.agents["inventory_count"] >= INVENTORY_SIZE - 1
    probs: dict[Head, float | np.ndarray] = {
        Head.BUY_ITEM: 0.3,
        Head.SELL_ITEM: 0.1,
        Head.GIVE_ITEM: 0.02,
        Head.GOLD_TARGET: 0.02,
        Head.DESTROY_ITEM: np.where(is_nearly_full, 0.1, 0.0),
    }
    for head, prob in probs.items():
        is_cancelled = rng.random(len(frame)) >= prob
        actions[is_cancelled, head] = DO_NOTHING[head]


def adventurer(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Live long enough to level up, loot, equip, trade and meet the aggressive NPCs, and so exercise every system."""
    actions = random_legal(frame, rng)
    actions[:, Head.MOVE] = forage(frame, _appeal_by_role(frame), rng)
    keeps_to_style = rng.random(len(frame)) < 0.9
    actions[:, Head.ATTACK_STYLE] = np.where(keeps_to_style, _own_style(frame), actions[:, Head.ATTACK_STYLE])
    for head in (Head.SELL_PRICE, Head.GOLD_AMOUNT):
        actions[:, head] = rng.integers(0, 3, len(frame))  # These are sums that agents can afford.

    legal = frame.legal()
    _close_unwise_targets(frame, legal[Head.ATTACK_TARGET])
    _close_unwanted_items(frame, legal[Head.USE_ITEM], rng)
    for head in (Head.ATTACK_TARGET, Head.USE_ITEM):
        legal[head][:, -1] = False  # It does nothing only if nothing else is open.
        actions[:, head] = pick_at_random(legal[head], rng)

    _trade_seldom(frame, actions, rng)
    return actions


def outlaw(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Act as an adventurer that often ignores the masks, leaves an action out, or names an option that is not there."""
    option_counts = np.append(OPTION_COUNTS, TOKENS) if _sends_tokens(frame) else OPTION_COUNTS
    shape = (len(frame), len(option_counts))
    any_option = rng.integers(LEFT_OUT, option_counts + 3, shape)
    early_option = rng.integers(0, 6, shape)  # The first few options mostly point at something.
    roll = rng.random(shape)
    roll[:, Head.MOVE] *= 4  # Its moves go wrong a quarter as often, so that it lives longer.
    lawful = adventurer(frame, rng)
    return np.select([roll < 0.1, roll < 0.3], [any_option, early_option], default=lawful).astype(np.int32)


def rowdy(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Act as a tactician, and now and then as an outlaw, but seldom enough that games are still won."""
    actions = tactician(frame, rng)
    unlawful = outlaw(frame, rng)
    num_columns = unlawful.shape[1]
    slip_probs = np.full(num_columns, 0.25)
    slip_probs[Head.MOVE] = 0.05
    np.copyto(actions[:, :num_columns], unlawful, where=rng.random(unlawful.shape) < slip_probs)
    return actions


DRIVERS: dict[str, Driver] = {
    "random": random_legal,
    "adventurer": adventurer,
    "outlaw": outlaw,
    "tactician": tactician,
    "rowdy": rowdy,
}
