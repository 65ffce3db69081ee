"""The market, and gifts between agents."""

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import Head
from nmmo_sim.game import MARKET_SIZE, MAX_AGENTS, Event
from nmmo_sim.native.state.entities import pay
from nmmo_sim.native.state.events import log, log_item
from nmmo_sim.native.state.records import Entity, ItemRow, World
from nmmo_sim.native.state.rng import shuffle
from nmmo_sim.native.systems.action_targets import can_handle_items, chosen_item, chosen_own_item, chosen_price
from nmmo_sim.native.systems.items import can_part_with, can_take, receive, take_away


@device_function
def can_buy(w: World, buyer: Entity, item: ItemRow) -> bool:
    affordable = 0 < item.listed_price <= buyer.gold
    return affordable and item.owner_id != buyer.id and can_take(w, w.players[buyer.id - 1], item)


@device_function
def _buy(w: World, buyer: Entity) -> None:
    item = w.items[chosen_item(w, buyer, Head.BUY_ITEM.value)]
    if not can_buy(w, buyer, item):
        return
    seller, price = w.entities[item.owner_id - 1], item.listed_price
    take_away(w, item)
    receive(w, buyer, item)
    pay(buyer, seller, price)
    log_item(w, buyer, Event.BUY_ITEM, item).gold = price
    log(w, seller, Event.EARN_GOLD).gold = price


@device_function
def buy_in_random_order(w: World) -> None:
    """Everyone who pointed at a listing is shuffled, whether or not they can buy it."""
    buyers = 0
    for i in range(w.num_living):
        if w.players[w.living[i]].chosen[Head.BUY_ITEM.value].row:
            w.deck[buyers] = w.living[i]
            buyers += 1
    shuffle(w.rng, w.deck, buyers)
    for i in range(buyers):
        _buy(w, w.entities[w.deck[i]])


@device_function
def sell(w: World, seller: Entity) -> None:
    item = w.items[chosen_own_item(w, seller, Head.SELL_ITEM.value)]
    price = chosen_price(w, seller, Head.SELL_PRICE.value)
    if item.id and price > 0 and can_part_with(item) and w.rules.EXCHANGE_SYSTEM_ENABLED:
        item.listed_price, item.listed_tick = price, w.tick
        log_item(w, seller, Event.LIST_ITEM, item).gold = price


@device_function
def refresh_market(w: World) -> None:
    """Drop the old listings and line up the rest. Only if listings last longer than usual can there be too many."""
    w.num_listed = 0
    for row in range(w.item_rows.table_size if w.rules.EXCHANGE_SYSTEM_ENABLED else 0):
        item = w.items[row]
        if item.listed_price and w.tick - item.listed_tick > w.rules.EXCHANGE_LISTING_DURATION:
            item.listed_price = 0
        if item.listed_price and w.num_listed < MARKET_SIZE:
            w.market[w.num_listed] = row
            w.num_listed += 1


@device_function
def _can_receive_gifts(w: World, giver: Entity, slot: int) -> bool:
    # No need to check the distance: the giver saw the taker, and nobody has moved since.
    return w.rules.ITEM_ALLOW_GIFT and 0 <= slot < MAX_AGENTS and slot != giver.id - 1 and w.entities[slot].health > 0


@device_function
def give_item(w: World, giver: Entity) -> None:
    item = w.items[chosen_own_item(w, giver, Head.GIVE_ITEM.value)]
    taker = w.players[giver.id - 1].give_to
    if not (item.id and can_part_with(item) and _can_receive_gifts(w, giver, taker)):
        return
    if can_take(w, w.players[taker], item):
        take_away(w, item)
        receive(w, w.entities[taker], item)
        log(w, giver, Event.GIVE_ITEM)


@device_function
def give_gold(w: World, giver: Entity) -> None:
    taker, amount = w.players[giver.id - 1].pay_to, chosen_price(w, giver, Head.GOLD_AMOUNT.value)
    if _can_receive_gifts(w, giver, taker) and 0 < amount <= giver.gold and can_handle_items(w, giver):
        pay(giver, w.entities[taker], amount)
        log(w, giver, Event.GIVE_GOLD)
