"""The market, and gifts between agents. A listed item stays in its seller's inventory until somebody buys it."""

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import Head
from nmmo_sim.game import MARKET_SIZE, MAX_AGENTS, Event
from nmmo_sim.native.state.entities import pay
from nmmo_sim.native.state.events import log_event, log_item_event
from nmmo_sim.native.state.records import Entity, ItemRow, World
from nmmo_sim.native.state.rng import shuffle
from nmmo_sim.native.systems.action_targets import can_handle_items, chosen_item, chosen_own_item, chosen_price
from nmmo_sim.native.systems.items import can_part_with, has_room_for, receive, take_from_owner


@device_function
def can_buy(world: World, buyer: Entity, item: ItemRow) -> bool:
    """Return whether another agent has listed an item, and the buyer has both the gold and the room for it."""
    is_affordable = 0 < item.listed_price <= buyer.gold
    return is_affordable and item.owner_id != buyer.id and has_room_for(world, world.players[buyer.id - 1], item)


@device_function
def _buy(world: World, buyer: Entity) -> None:
    item = world.items[chosen_item(world, buyer, Head.BUY_ITEM.value)]
    if not can_buy(world, buyer, item):
        return
    seller = world.entities[item.owner_id - 1]
    price = item.listed_price
    take_from_owner(world, item)
    receive(world, buyer, item)
    pay(buyer, seller, price)
    purchase = log_item_event(world, buyer, Event.BUY_ITEM, item)
    purchase.gold = price
    sale = log_event(world, seller, Event.EARN_GOLD)
    sale.gold = price


@device_function
def buy_in_random_order(world: World) -> None:
    """Carry out every agent's Buy action, in a random order that decides who gets a contested item.

    As in nmmo, every agent that pointed at a listing is shuffled, whether or not it can buy.
    """
    buyers = world.deck
    num_buyers = 0
    for i in range(world.num_living):
        slot = world.living[i]
        if world.players[slot].chosen[Head.BUY_ITEM.value].row:
            buyers[num_buyers] = slot
            num_buyers += 1
    shuffle(world.rng, buyers, num_buyers)
    for i in range(num_buyers):
        _buy(world, world.entities[buyers[i]])


@device_function
def sell(world: World, seller: Entity) -> None:
    """Carry out an agent's Sell action, which lists an item at a price."""
    item = world.items[chosen_own_item(world, seller, Head.SELL_ITEM.value)]
    price = chosen_price(world, seller, Head.SELL_PRICE.value)
    if item.id and price > 0 and can_part_with(item) and world.rules.EXCHANGE_SYSTEM_ENABLED:
        item.listed_price = price
        item.listed_tick = world.tick
        event = log_item_event(world, seller, Event.LIST_ITEM, item)
        event.gold = price


@device_function
def refresh_market(world: World) -> None:
    """End the listings that have expired, and put the rest in `world.market` in the order of their rows.

    Listings beyond `MARKET_SIZE` are not shown. There can be so many only if the rules make them last longer.
    """
    world.num_listed = 0
    if not world.rules.EXCHANGE_SYSTEM_ENABLED:
        return
    for row in range(world.item_rows.table_size):
        item = world.items[row]
        if not item.listed_price:
            continue
        if world.tick - item.listed_tick > world.rules.EXCHANGE_LISTING_DURATION:
            item.listed_price = 0
        elif world.num_listed < MARKET_SIZE:
            world.market[world.num_listed] = row
            world.num_listed += 1


@device_function
def _can_give_to(world: World, giver: Entity, slot: int) -> bool:
    """Return whether gifts are allowed and a slot holds another living agent.

    The distance needs no check, because the giver saw that agent and nobody has moved since.
    """
    is_other_agent = 0 <= slot < MAX_AGENTS and slot != giver.id - 1
    return world.rules.ITEM_ALLOW_GIFT and is_other_agent and world.entities[slot].health > 0


@device_function
def give_item(world: World, giver: Entity) -> None:
    """Carry out an agent's Give action."""
    item = world.items[chosen_own_item(world, giver, Head.GIVE_ITEM.value)]
    receiver_slot = world.players[giver.id - 1].give_to
    if not (item.id and can_part_with(item) and _can_give_to(world, giver, receiver_slot)):
        return
    if has_room_for(world, world.players[receiver_slot], item):
        take_from_owner(world, item)
        receive(world, world.entities[receiver_slot], item)
        log_event(world, giver, Event.GIVE_ITEM)


@device_function
def give_gold(world: World, giver: Entity) -> None:
    """Carry out an agent's GiveGold action."""
    receiver_slot = world.players[giver.id - 1].pay_to
    amount = chosen_price(world, giver, Head.GOLD_AMOUNT.value)
    if _can_give_to(world, giver, receiver_slot) and 0 < amount <= giver.gold and can_handle_items(world, giver):
        pay(giver, world.entities[receiver_slot], amount)
        log_event(world, giver, Event.GIVE_GOLD)
