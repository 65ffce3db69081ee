"""An action's numbers are bound to entities and items before the tick, by what the agent saw."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import HEADS, NUM_HEADS, TOKEN, TOKENS, Head, PointerTarget
from nmmo_sim.game import PRICES, Direction
from nmmo_sim.native.state.entities import can_act, in_combat
from nmmo_sim.native.state.layout import NONE, STYLES
from nmmo_sim.native.state.records import Entity, Player, World

_POINTS_AT = np.array([head.points_at for head in HEADS])


@device_function
def _seen_slot(player: Player, head: int) -> int:
    option = player.action[head]
    return player.seen[option] if 0 <= option < player.num_seen else NONE


@device_function
def bind_action(w: World, agent: Entity, action: np.ndarray) -> None:
    player = w.players[agent.id - 1]
    for head in range(NUM_HEADS):
        option = player.action[head] = action[head]
        row = 0
        if _POINTS_AT[head] == PointerTarget.INVENTORY and 0 <= option < player.num_shown_items:
            row = player.shown_items[option]
        elif _POINTS_AT[head] == PointerTarget.MARKET and 0 <= option < w.num_listed:
            row = w.market[option]
        player.chosen[head].row, player.chosen[head].serial = row, w.items[row].serial
    move, style = action[Head.MOVE.value], action[Head.ATTACK_STYLE.value]
    agent.move = max(min(move, Direction.STAY.value), NONE)
    agent.style = min(style, STYLES - 1)
    agent.victim = (
        _seen_slot(player, Head.ATTACK_TARGET.value) if style >= 0 and w.rules.COMBAT_SYSTEM_ENABLED else NONE
    )
    player.give_to = _seen_slot(player, Head.GIVE_TARGET.value)
    player.pay_to = _seen_slot(player, Head.GOLD_TARGET.value)
    player.token = max(min(action[TOKEN], TOKENS - 1), NONE) if len(action) > TOKEN else NONE
    player.killer = player.cause = 0
    player.revived = player.moved = False


@device_function
def can_handle_items(w: World, agent: Entity) -> bool:
    return can_act(agent) and not in_combat(w, agent)


@device_function
def chosen_item(w: World, agent: Entity, head: int) -> int:
    """The row of the item that a head chose, or 0 if it is gone or the agent cannot act on items."""
    chosen = w.players[agent.id - 1].chosen[head]
    if chosen.row and w.items[chosen.row].serial == chosen.serial and can_handle_items(w, agent):
        return chosen.row
    return 0


@device_function
def chosen_own_item(w: World, agent: Entity, head: int) -> int:
    row = chosen_item(w, agent, head)
    return row if w.items[row].owner_id == agent.id else 0


@device_function
def chosen_price(w: World, agent: Entity, head: int) -> int:
    """From 1 gold. It is 0 or less if the action was left out."""
    return min(w.players[agent.id - 1].action[head], PRICES - 1) + 1
