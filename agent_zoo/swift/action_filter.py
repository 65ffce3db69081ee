"""The options that swift chooses among: fewer than nmmo's masks allow, and also to stand still or hold fire."""

import numpy as np

from agent_zoo.core.inputs.frame_access import close_option, close_options, is_open, next_open, open_option
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, ITEM_TYPES, MAX_LEVEL, PRICES, Direction, ItemColumn

MOST_TARGETS, MOST_TAKERS, MOST_OFFERS = 15, 2, 11
_STYLE, _ATTACK, _BUY, _, _GIVE, _GIVE_TO, _AMOUNT, _PAY_TO, _MOVE, _SELL, _PRICE, _ = map(int, Head)
_KIND, _LEVEL, _COST = int(ItemColumn.TYPE_ID), int(ItemColumn.LEVEL), int(ItemColumn.LISTED_PRICE)

OFFERS = np.dtype([("cheapest", "i2", (ITEM_TYPES * (MAX_LEVEL + 1),))], align=True)  # by item and level: an option


@device_function
def _keep_first(masks: np.ndarray, head: int, count: int, most: int) -> int:
    """Of the open options below `count`. Returns how many are kept."""
    kept, option = 0, next_open(masks, head, 0, count)
    while option < count and kept < most:
        kept, option = kept + 1, next_open(masks, head, option + 1, count)
    close_options(masks, head, option, count)
    return kept


@device_function
def _keep_best_offers(masks: np.ndarray, market: np.ndarray, first: int, cheapest: np.ndarray) -> None:
    """The cheapest of each item and level. Agents start at different listings, so that they do not all want one."""
    for kind in range(len(cheapest)):
        cheapest[kind] = -1
    kinds = 0
    for turn in range(len(market)):
        option = first + turn - (len(market) if first + turn >= len(market) else 0)
        if not is_open(masks, _BUY, option):
            continue
        kind = market[option, _KIND] * (MAX_LEVEL + 1) + min(market[option, _LEVEL], MAX_LEVEL)
        rival = cheapest[kind]
        if (rival < 0 and kinds < MOST_OFFERS) or (rival >= 0 and market[option, _COST] < market[rival, _COST]):
            cheapest[kind] = option
            kinds += rival < 0
            option = rival
        if option >= 0:
            close_option(masks, _BUY, option)


@device_function
def narrow_options(index: int, offers: Record, settings: np.ndarray, frame: FrameArrays, previous: np.ndarray) -> None:
    """A head whose choice could not matter is left one option, which keeps its noise out of the gradient."""
    agent = frame.agents[index]
    masks, seen, carried = agent.masks, as_int64(agent.seen_count), as_int64(agent.inventory_count)
    open_option(masks, _ATTACK, ENTITIES_IN_VIEW)
    open_option(masks, _MOVE, Direction.STAY.value)
    if not _keep_first(masks, _ATTACK, seen, MOST_TARGETS):
        close_options(masks, _STYLE, 1, 3)
    can_give = next_open(masks, _GIVE, 0, carried) < carried
    if not _keep_first(masks, _GIVE_TO, seen, MOST_TAKERS * can_give):
        close_options(masks, _GIVE, 0, carried)
    if not _keep_first(masks, _PAY_TO, seen, MOST_TAKERS):
        close_options(masks, _AMOUNT, 1, PRICES)
    if next_open(masks, _SELL, 0, carried) == carried:
        close_options(masks, _PRICE, 1, PRICES)
    if agent.market_count:
        market = frame.items[agent.market_start : agent.market_start + agent.market_count]
        _keep_best_offers(masks, market, (37 * agent.id + 101 * agent.tick) % len(market), offers.cheapest)
