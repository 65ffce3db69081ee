"""Finding the entities and items that an action's numbers point at.

A number is a position in what the agent last saw. All actions are bound to their targets before the tick, and by the
time that one is carried out its target may be gone.
"""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import HEADS, NUM_HEADS, TOKEN, TOKENS, Head, PointerTarget
from nmmo_sim.game import PRICES, Direction
from nmmo_sim.native.state.entities import can_act, in_combat
from nmmo_sim.native.state.layout import NONE, NUM_STYLES
from nmmo_sim.native.state.records import Entity, Player, World

_POINTS_AT = np.array([head.points_at for head in HEADS])  # by Head


@device_function
def _seen_slot(player: Player, head: int) -> int:
    """Return the slot of the entity that a head points at, or NONE."""
    option = player.action[head]
    return player.seen[option] if 0 <= option < player.num_seen else NONE


@device_function
def bind_action(world: World, agent: Entity, action: np.ndarray) -> None:
    """Store an agent's action with its targets, and clear what the last tick recorded of the agent.

    Any integers are safe. A negative one leaves its action out, and one that is too large takes the last option.
    """
    player = world.players[agent.id - 1]
    for head in range(NUM_HEADS):
        option = action[head]
        player.action[head] = option
        item_row = 0
        if _POINTS_AT[head] == PointerTarget.INVENTORY and 0 <= option < player.num_shown_items:
            item_row = player.shown_items[option]
        elif _POINTS_AT[head] == PointerTarget.MARKET and 0 <= option < world.num_listed:
            item_row = world.market[option]
        player.chosen[head].row = item_row
        player.chosen[head].serial = world.items[item_row].serial

    agent.move = max(min(action[Head.MOVE.value], Direction.STAY.value), NONE)

    style = action[Head.ATTACK_STYLE.value]
    attacks = style >= 0 and world.rules.COMBAT_SYSTEM_ENABLED
    agent.style = min(style, NUM_STYLES - 1)
    agent.victim = _seen_slot(player, Head.ATTACK_TARGET.value) if attacks else NONE

    player.give_to = _seen_slot(player, Head.GIVE_TARGET.value)
    player.pay_to = _seen_slot(player, Head.GOLD_TARGET.value)

    has_token = len(action) > TOKEN
    player.token = max(min(action[TOKEN], TOKENS - 1), NONE) if has_token else NONE

    player.killer = 0
    player.cause = 0
    player.revived = False
    player.moved = False


@device_function
def can_handle_items(world: World, agent: Entity) -> bool:
    """Return whether an agent may use, trade or give anything, which it may not in combat."""
    return can_act(agent) and not in_combat(world, agent)


@device_function
def chosen_item(world: World, agent: Entity, head: int) -> int:
    """Return the row of the item that a head points at, or 0 if the item is gone or the agent cannot handle items."""
    chosen = world.players[agent.id - 1].chosen[head]
    # The serial number shows whether the row was freed, and perhaps given to another item, earlier in this tick.
    if chosen.row and world.items[chosen.row].serial == chosen.serial and can_handle_items(world, agent):
        return chosen.row
    return 0


@device_function
def chosen_own_item(world: World, agent: Entity, head: int) -> int:
    """Return the same as `chosen_item`, but 0 if the item no longer belongs to the agent."""
    row = chosen_item(world, agent, head)
    return row if world.items[row].owner_id == agent.id else 0


@device_function
def chosen_price(world: World, agent: Entity, head: int) -> int:
    """Return the amount of gold that a head names, from 1 up. It is 0 or less if the action was left out."""
    option = world.players[agent.id - 1].action[head]
    return min(option, PRICES - 1) + 1
