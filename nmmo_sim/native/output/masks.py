"""The action masks, which hold a bit for each option that nmmo shows as legal.

They follow nmmo's Cython masks, which are close to what its actions allow, but not the same. The differences that are
kept on purpose are marked "as in nmmo".
"""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import MASK_BYTES, OPTION_STARTS, Head, idle_masks
from nmmo_sim.game import ENTITIES_IN_VIEW, PASSABLE, PRICES, Direction, NpcType
from nmmo_sim.native.state.entities import TILE_STEP, distance, in_combat, tile_of
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.systems.combat import is_immune
from nmmo_sim.native.systems.items import can_part_with, can_use
from nmmo_sim.native.systems.trade import can_buy

_IDLE_MASKS = idle_masks()
_NO_TARGET = ENTITIES_IN_VIEW  # the option of not attacking
_MIN_GOLD_TO_GIVE = 3  # As in nmmo, although the action itself needs only 1.
_LEVEL_FLOOR = 1  # As in nmmo, the masks take an agent's best level to be at least 1.


@device_function
def _allow_if(masks: np.ndarray, head: int, option: int, is_allowed: bool) -> None:
    """Set an option's bit if `is_allowed`, and otherwise leave it. The flag is shifted into place, to save a branch."""
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] |= is_allowed << (bit & 7)


@device_function
def _forbid(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] &= ~(1 << (bit & 7))


@device_function
def _mask_attacks(world: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    """Allow the targets in reach.

    As in nmmo, that is the reach of the range style, whichever style is chosen. And an agent is masked as immune for
    a tick longer than it is, since it ages between this mask and the attack.
    """
    for option in range(player.num_seen):
        other = world.entities[player.seen[option]]
        if distance(agent, other) > world.rules.COMBAT_RANGE_REACH:
            continue
        if other.id != agent.id and other.npc_type != NpcType.IMMORTAL and not is_immune(world, other):
            _allow_if(masks, Head.ATTACK_TARGET.value, option, True)
            _forbid(masks, Head.ATTACK_TARGET.value, _NO_TARGET)  # As in nmmo, an agent with a target must attack.


@device_function
def _mask_items(world: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    """Allow what an agent can do with each item in its inventory and on the market."""
    for option in range(player.num_shown_items):
        item = world.items[player.shown_items[option]]
        is_spare = can_part_with(item)
        _allow_if(masks, Head.USE_ITEM.value, option, can_use(agent, item, _LEVEL_FLOOR))
        _allow_if(masks, Head.DESTROY_ITEM.value, option, item.equipped == 0)
        _allow_if(masks, Head.GIVE_ITEM.value, option, is_spare)
        _allow_if(masks, Head.SELL_ITEM.value, option, is_spare and world.rules.EXCHANGE_SYSTEM_ENABLED)
    for option in range(world.num_listed):
        if can_buy(world, agent, world.items[world.market[option]]):
            _allow_if(masks, Head.BUY_ITEM.value, option, True)


@device_function
def _mask_gifts(world: World, agent: Entity, player: Player, masks: np.ndarray) -> None:
    """Allow gifts to the other mortal agents in view, and forbid giving more gold than the agent has."""
    has_gold = agent.gold >= _MIN_GOLD_TO_GIVE
    has_items = player.num_shown_items > 0
    if not has_gold and not has_items:
        return
    for option in range(player.num_seen):
        other = world.entities[player.seen[option]]
        if other.npc_type == NpcType.PLAYER and other.id != agent.id:
            _allow_if(masks, Head.GIVE_TARGET.value, option, has_items)
            _allow_if(masks, Head.GOLD_TARGET.value, option, has_gold)
    if has_gold:
        for option in range(agent.gold, PRICES):  # Option 0 is 1 gold.
            _forbid(masks, Head.GOLD_AMOUNT.value, option)


@device_function
def write_masks(world: World, agent: Entity, masks: np.ndarray) -> None:
    """Write an agent's masks as packed bits, beginning from those of an agent that can do nothing."""
    for byte in range(MASK_BYTES):
        masks[byte] = _IDLE_MASKS[byte]
    if agent.health == 0:
        return
    tile = tile_of(agent)
    for direction in range(Direction.STAY.value):
        _allow_if(masks, Head.MOVE.value, direction, PASSABLE[world.tiles[tile + TILE_STEP[direction]]])
    player = world.players[agent.id - 1]
    if world.rules.COMBAT_SYSTEM_ENABLED:
        _mask_attacks(world, agent, player, masks)
    if not in_combat(world, agent):
        _mask_items(world, agent, player, masks)
        _mask_gifts(world, agent, player, masks)
