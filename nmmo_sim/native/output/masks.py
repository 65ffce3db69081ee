"""The options that nmmo shows as legal. They are close to the rules, but not the same."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import MASK_BYTES, OPTION_STARTS, Head, idle_masks
from nmmo_sim.game import ENTITIES_IN_VIEW, PASSABLE, PRICES, Direction
from nmmo_sim.native.state.entities import TILE_STEP, distance, in_combat, tile_of
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.systems.combat import is_immune
from nmmo_sim.native.systems.items import can_part_with, can_use
from nmmo_sim.native.systems.trade import can_buy

_IDLE = idle_masks()
_LEAST_GOLD_TO_GIVE = 3


@device_function
def _allow(masks: np.ndarray, head: int, option: int, allowed: bool) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] |= allowed << (bit & 7)


@device_function
def _forbid(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] &= ~(1 << (bit & 7))


@device_function
def _mask_attacks(w: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    for option in range(player.num_seen):
        other = w.entities[player.seen[option]]
        if distance(agent, other) > w.rules.COMBAT_RANGE_REACH:
            continue
        if other.id != agent.id and other.npc_type >= 0 and not is_immune(w, other):
            _allow(masks, Head.ATTACK_TARGET.value, option, True)
            _forbid(masks, Head.ATTACK_TARGET.value, ENTITIES_IN_VIEW)  # with a target, it must attack


@device_function
def _mask_items(w: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    for option in range(player.num_shown_items):
        item = w.items[player.shown_items[option]]
        _allow(masks, Head.USE_ITEM.value, option, can_use(agent, item, 1))
        _allow(masks, Head.DESTROY_ITEM.value, option, item.equipped == 0)
        _allow(masks, Head.GIVE_ITEM.value, option, can_part_with(item))
        _allow(masks, Head.SELL_ITEM.value, option, can_part_with(item) and w.rules.EXCHANGE_SYSTEM_ENABLED)
    for option in range(w.num_listed):
        if can_buy(w, agent, w.items[w.market[option]]):
            _allow(masks, Head.BUY_ITEM.value, option, True)


@device_function
def _mask_gifts(w: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    has_gold = agent.gold >= _LEAST_GOLD_TO_GIVE
    if not has_gold and not player.num_shown_items:
        return
    for option in range(player.num_seen):
        other = w.entities[player.seen[option]]
        if other.npc_type == 0 and other.id != agent.id:
            _allow(masks, Head.GIVE_TARGET.value, option, player.num_shown_items > 0)
            _allow(masks, Head.GOLD_TARGET.value, option, has_gold)
    if has_gold:
        for option in range(agent.gold, PRICES):
            _forbid(masks, Head.GOLD_AMOUNT.value, option)


@device_function
def write_masks(w: World, agent: Entity, masks: np.ndarray) -> None:
    for byte in range(MASK_BYTES):
        masks[byte] = _IDLE[byte]
    if agent.health == 0:
        return
    for direction in range(Direction.STAY.value):
        _allow(masks, Head.MOVE.value, direction, PASSABLE[w.tiles[tile_of(agent) + TILE_STEP[direction]]])
    player = w.players[agent.id - 1]
    if w.rules.COMBAT_SYSTEM_ENABLED:
        _mask_attacks(w, agent, player, masks)
    if not in_combat(w, agent):
        _mask_items(w, agent, player, masks)
        _mask_gifts(w, agent, player, masks)
