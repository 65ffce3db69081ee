"""swift's action filter. It leaves fewer options than nmmo's masks do, but also lets it stand still or hold fire."""

import numpy as np

from agent_zoo.core.inputs.frame_access import close_option, close_options, is_open, next_open, open_option
from agent_zoo.swift.stats import ITEM_LEVEL, ITEM_TYPE, PRICE, STYLES
from nmmo_common.compute.device_functions import Record, as_int64, device_function, inlined_device_function
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, ITEM_TYPES, MAX_LEVEL, PRICES, Direction

MAX_TARGETS = 15
MAX_RECIPIENTS = 2
MAX_OFFERS = 11
HOLD_FIRE = ENTITIES_IN_VIEW  # The option of Head.ATTACK_TARGET that attacks nobody.

_NONE = -1

# The filter's working space: for each product, which is an item type at a level, the cheapest listing so far.
OFFERS = np.dtype([("cheapest", "i2", (ITEM_TYPES * (MAX_LEVEL + 1),))], align=True)


@device_function
def _keep_first(masks: np.ndarray, head: int, end: int, max_kept: int) -> int:
    """Close all but the first `max_kept` of the open options below `end`, and return how many are left."""
    num_kept = 0
    option = next_open(masks, head, 0, end)
    while option < end and num_kept < max_kept:
        num_kept += 1
        option = next_open(masks, head, option + 1, end)
    close_options(masks, head, option, end)
    return num_kept


@device_function
def _keep_best_offers(masks: np.ndarray, market: np.ndarray, first: int, cheapest: np.ndarray) -> None:
    """Keep the cheapest listing of each of the first `MAX_OFFERS` products, going round the market from `first`."""
    for product in range(len(cheapest)):
        cheapest[product] = _NONE
    num_products = 0
    for turn in range(len(market)):
        option = first + turn
        if option >= len(market):
            option -= len(market)
        if not is_open(masks, Head.BUY_ITEM.value, option):
            continue

        product = market[option, ITEM_TYPE] * (MAX_LEVEL + 1) + min(market[option, ITEM_LEVEL], MAX_LEVEL)
        rival = cheapest[product]
        if rival == _NONE and num_products < MAX_OFFERS:
            cheapest[product] = option
            num_products += 1
        elif rival != _NONE and market[option, PRICE] < market[rival, PRICE]:
            cheapest[product] = option
            close_option(masks, Head.BUY_ITEM.value, rival)
        else:
            close_option(masks, Head.BUY_ITEM.value, option)


@inlined_device_function
def narrow_options(
    index: int, offers: Record, settings: np.ndarray, frame: FrameArrays, previous_actions: np.ndarray
) -> None:
    """Apply the filter to one agent's masks.

    A head whose choice could not matter is left one option, which keeps its noise out of the gradient.
    """
    agent = frame.agents[index]
    masks = agent.masks
    num_seen = as_int64(agent.seen_count)
    num_carried = as_int64(agent.inventory_count)
    open_option(masks, Head.ATTACK_TARGET.value, HOLD_FIRE)
    open_option(masks, Head.MOVE.value, Direction.STAY.value)

    if not _keep_first(masks, Head.ATTACK_TARGET.value, num_seen, MAX_TARGETS):
        close_options(masks, Head.ATTACK_STYLE.value, 1, STYLES)

    can_give = next_open(masks, Head.GIVE_ITEM.value, 0, num_carried) < num_carried
    if not _keep_first(masks, Head.GIVE_TARGET.value, num_seen, MAX_RECIPIENTS if can_give else 0):
        close_options(masks, Head.GIVE_ITEM.value, 0, num_carried)
    if not _keep_first(masks, Head.GOLD_TARGET.value, num_seen, MAX_RECIPIENTS):
        close_options(masks, Head.GOLD_AMOUNT.value, 1, PRICES)

    can_sell = next_open(masks, Head.SELL_ITEM.value, 0, num_carried) < num_carried
    if not can_sell:
        close_options(masks, Head.SELL_PRICE.value, 1, PRICES)
    if agent.market_count:
        # Agents start at scattered listings, so that they do not all want the same one.
        first = (37 * agent.id + 101 * agent.tick) % agent.market_count
        market = frame.items[agent.market_start : agent.market_start + agent.market_count]
        _keep_best_offers(masks, market, first, offers.cheapest)
