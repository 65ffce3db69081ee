"""How the twelve heads are laid out for the network: only legal options get a slot.

A pointing head has "do nothing" in slot 0, and then its legal rows in order. For the other heads a
slot is an option. So a slot means the same in any batch, however wide.
"""

import functools
from typing import NamedTuple

import numba
import numpy as np

from nmmo_sim.actions import HEADS, NUM_HEADS, OPTION_COUNTS, OPTION_STARTS, Head, Legal, Rows
from nmmo_sim.frame import Frame

POINTING_HEADS = [head for head in Head if HEADS[head].points_at != Rows.NONE]
SMALL_HEADS = [Head.ATTACK_STYLE, Head.MOVE]
PRICE_HEADS = [Head.GOLD_AMOUNT, Head.SELL_PRICE]
SLOT_ORDER = POINTING_HEADS + SMALL_HEADS + PRICE_HEADS

_POINTERS = len(POINTING_HEADS)
_POINTS_AT = np.array([HEADS[head].points_at for head in POINTING_HEADS])
_FIRST_OPTION = OPTION_STARTS[POINTING_HEADS]
_DO_NOTHING = OPTION_COUNTS[POINTING_HEADS] - 1
_WIDTH_STEP = 8


class Pointers(NamedTuple):
    """One entry for each legal option that points at a row."""

    agent: np.ndarray
    head: np.ndarray  # an index of POINTING_HEADS
    option: np.ndarray
    slot: np.ndarray

    @property
    def points_at(self) -> np.ndarray:
        return _POINTS_AT[self.head]


@numba.njit(cache=True, nogil=True)
def _find_pointers(flags: np.ndarray, first_options: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    found = np.empty((4, row_counts.sum()), np.int64)
    count = 0
    for agent in range(len(flags)):
        for head in range(len(first_options)):
            slot = 0
            for option in range(row_counts[agent, head]):
                if flags[agent, first_options[head] + option]:
                    slot += 1
                    found[0, count], found[1, count], found[2, count], found[3, count] = agent, head, option, slot
                    count += 1
    return found[:, :count]


class Slots:
    def __init__(self, frame: Frame) -> None:
        legal, agents = frame.legal(), frame.agents
        counts = {Rows.ENTITIES: "seen_count", Rows.INVENTORY: "inventory_count", Rows.MARKET: "market_count"}
        row_counts = np.stack([agents[counts[rows]] for rows in _POINTS_AT], axis=1)
        self.pointers = pointers = Pointers(*_find_pointers(legal.flags, _FIRST_OPTION, row_counts))
        self.width = width = (int(pointers.slot.max(initial=0)) // _WIDTH_STEP + 1) * _WIDTH_STEP

        # Each pointer's flat place in `short_legal`
        self.places = (pointers.agent * (_POINTERS + len(SMALL_HEADS)) + pointers.head) * width + pointers.slot
        self.short_legal = self._short_legal(legal)  # the pointing heads, then the small ones
        self.price_legal = np.stack([legal[head] for head in PRICE_HEADS], axis=1)

    @functools.cached_property
    def options(self) -> np.ndarray:
        """[agents, pointing heads, slots]: nmmo's number for each slot."""
        options = np.empty(self.short_legal.shape, np.int16)
        options[:, :_POINTERS] = _DO_NOTHING[:, None]
        options.ravel()[self.places] = self.pointers.option
        return options[:, :_POINTERS]

    def _short_legal(self, legal: Legal) -> np.ndarray:
        short = np.zeros((len(legal.flags), _POINTERS + len(SMALL_HEADS), self.width), bool)
        short.ravel()[self.places] = True
        short[:, :_POINTERS, 0] = legal.flags[:, _FIRST_OPTION + _DO_NOTHING] | ~short[:, :_POINTERS, 1]
        for place, head in enumerate(SMALL_HEADS, _POINTERS):
            short[:, place, : OPTION_COUNTS[head]] = legal[head]
        return short

    def to_actions(self, slots: np.ndarray) -> np.ndarray:
        """From slots in SLOT_ORDER to options in the order of Head."""
        actions = np.empty((len(slots), NUM_HEADS), np.int32)
        actions[:, SLOT_ORDER] = slots
        actions[:, POINTING_HEADS] = np.take_along_axis(self.options, slots[:, :_POINTERS, None], axis=2)[..., 0]
        return actions

    def by_option(self, short: np.ndarray, prices: np.ndarray, illegal: float) -> dict[str, np.ndarray]:
        """Values for slots, spread out to nmmo's [agents, options] for each head."""
        spread = {}
        for place, head in enumerate(POINTING_HEADS):
            agent, slot = np.nonzero(self.short_legal[:, place])
            spread[head] = np.full((len(short), OPTION_COUNTS[head]), illegal, short.dtype)
            spread[head][agent, self.options[agent, place, slot]] = short[agent, place, slot]
        spread |= {head: short[:, i, : OPTION_COUNTS[head]] for i, head in enumerate(SMALL_HEADS, _POINTERS)}
        spread |= {head: prices[:, i] for i, head in enumerate(PRICE_HEADS)}
        return {HEADS[head].name: spread[head] for head in Head}
