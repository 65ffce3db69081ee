"""The options that swift chooses among: fewer than nmmo's masks allow, and also to stand still or hold fire."""

import numba
import numpy as np

from nmmo_sim.actions import OPTION_STARTS, Head
from nmmo_sim.game import ENTITIES_IN_VIEW, ITEM_TYPES, MAX_LEVEL, PRICES, Direction, ItemColumn

MOST_TARGETS, MOST_TAKERS, MOST_OFFERS = 15, 2, 11
_STYLE, _ATTACK, _BUY, _, _GIVE, _GIVE_TO, _AMOUNT, _PAY_TO, _MOVE, _SELL, _PRICE, _ = OPTION_STARTS[
    list(Head)
].tolist()
_KIND, _LEVEL, _COST = int(ItemColumn.TYPE_ID), int(ItemColumn.LEVEL), int(ItemColumn.LISTED_PRICE)


@numba.njit(cache=True, nogil=True)
def _keep_first(flags: np.ndarray, start: int, count: int, most: int) -> int:
    kept = 0
    for option in range(start, start + count):
        flags[option] &= kept < most
        kept += flags[option]
    return kept


@numba.njit(cache=True, nogil=True)
def _keep_best_offers(flags: np.ndarray, market: np.ndarray, first: int, cheapest: np.ndarray) -> None:
    """The cheapest of each item and level. Agents start at different listings, so that they do not all want one."""
    cheapest[:] = -1
    kinds = 0
    for turn in range(len(market)):
        option = first + turn - (len(market) if first + turn >= len(market) else 0)
        if not flags[_BUY + option]:
            continue
        kind = market[option, _KIND] * (MAX_LEVEL + 1) + market[option, _LEVEL]
        rival = cheapest[kind]
        if (rival < 0 and kinds < MOST_OFFERS) or (rival >= 0 and market[option, _COST] < market[rival, _COST]):
            cheapest[kind] = option
            kinds += rival < 0
            option = rival
        if option >= 0:
            flags[_BUY + option] = False


@numba.njit(cache=True, nogil=True)
def narrow_options(agents: np.ndarray, items: np.ndarray, legal: np.ndarray) -> None:
    """A head whose choice could not matter is left one option, which keeps its noise out of the gradient."""
    cheapest = np.empty(ITEM_TYPES * (MAX_LEVEL + 1), np.int16)
    for index in range(len(agents)):
        agent, flags = agents[index], legal[index]
        flags[_ATTACK + ENTITIES_IN_VIEW] = flags[_MOVE + Direction.STAY.value] = True
        if not _keep_first(flags, _ATTACK, agent.seen_count, MOST_TARGETS):
            flags[_STYLE + 1 : _ATTACK] = False
        can_give = _keep_first(flags, _GIVE, agent.inventory_count, agent.inventory_count) > 0
        if not _keep_first(flags, _GIVE_TO, agent.seen_count, MOST_TAKERS * can_give):
            flags[_GIVE : _GIVE + agent.inventory_count] = False
        if not _keep_first(flags, _PAY_TO, agent.seen_count, MOST_TAKERS):
            flags[_AMOUNT + 1 : _AMOUNT + PRICES] = False
        if not _keep_first(flags, _SELL, agent.inventory_count, agent.inventory_count):
            flags[_PRICE + 1 : _PRICE + PRICES] = False
        if agent.market_count:
            market = items[agent.market_start : agent.market_start + agent.market_count]
            _keep_best_offers(flags, market, (37 * agent.id + 101 * agent.tick) % len(market), cheapest)
