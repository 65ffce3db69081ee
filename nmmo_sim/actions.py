"""The twelve heads of an action, and the masks of their legal options.

An agent's action is twelve integers, one for each head. Each numbers an option as nmmo does, and a negative number
leaves that part of the action out. An agent that sends messages adds a thirteenth integer, its token. Tokens have no
mask, because every token is always legal.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE, PRICES, Direction

LEFT_OUT = -1  # in place of an option


class Head(IntEnum):
    """The column of each head in an array of actions, and its index in `HEADS` and in an `ActionMask`."""

    ATTACK_STYLE = 0
    ATTACK_TARGET = 1
    BUY_ITEM = 2
    DESTROY_ITEM = 3
    GIVE_ITEM = 4
    GIVE_TARGET = 5
    GOLD_AMOUNT = 6
    GOLD_TARGET = 7
    MOVE = 8
    SELL_ITEM = 9
    SELL_PRICE = 10
    USE_ITEM = 11


class PointerTarget(IntEnum):
    """What a head's options point at. The last option of a pointing head is "do nothing"."""

    NONE = 0
    ENTITIES = 1
    INVENTORY = 2
    MARKET = 3


class HeadSpec(NamedTuple):
    """One head: nmmo's names for its action and argument, how many options it has, and what they point at."""

    action: str
    argument: str
    options: int
    points_at: PointerTarget

    @property
    def name(self) -> str:
        return f"{self.action}.{self.argument}"


HEADS = (
    HeadSpec("Attack", "Style", 3, PointerTarget.NONE),
    HeadSpec("Attack", "Target", ENTITIES_IN_VIEW + 1, PointerTarget.ENTITIES),
    HeadSpec("Buy", "MarketItem", MARKET_SIZE + 1, PointerTarget.MARKET),
    HeadSpec("Destroy", "InventoryItem", INVENTORY_SIZE + 1, PointerTarget.INVENTORY),
    HeadSpec("Give", "InventoryItem", INVENTORY_SIZE + 1, PointerTarget.INVENTORY),
    HeadSpec("Give", "Target", ENTITIES_IN_VIEW + 1, PointerTarget.ENTITIES),
    HeadSpec("GiveGold", "Price", PRICES, PointerTarget.NONE),
    HeadSpec("GiveGold", "Target", ENTITIES_IN_VIEW + 1, PointerTarget.ENTITIES),
    HeadSpec("Move", "Direction", len(Direction), PointerTarget.NONE),
    HeadSpec("Sell", "InventoryItem", INVENTORY_SIZE + 1, PointerTarget.INVENTORY),
    HeadSpec("Sell", "Price", PRICES, PointerTarget.NONE),
    HeadSpec("Use", "InventoryItem", INVENTORY_SIZE + 1, PointerTarget.INVENTORY),
)
NUM_HEADS = len(HEADS)
TOKEN = NUM_HEADS  # the token's column in an array of actions
TOKENS = 127  # how many tokens there are to choose from

# A mask holds the options of all heads end to end.
OPTION_COUNTS = np.array([head.options for head in HEADS])
OPTION_STARTS = np.cumsum(OPTION_COUNTS) - OPTION_COUNTS
NUM_OPTIONS = int(OPTION_COUNTS.sum())
MASK_BYTES = math.ceil(NUM_OPTIONS / 8)

_HEADS_OF_ACTION = {spec.action: [head for head in Head if HEADS[head].action == spec.action] for spec in HEADS}


class ActionMask:
    """The options that each of some agents may take.

    `mask[head]` is a writable view of one head's options, of shape [agents, options].

    Args:
        flags: Booleans of shape [agents, NUM_OPTIONS], with the options of all heads end to end.

    Example:
        Forbid every agent to stand still:

            legal = frame.legal()
            legal[Head.MOVE][:, Direction.STAY] = False
    """

    def __init__(self, flags: np.ndarray) -> None:
        self.flags = flags

    @classmethod
    def unpack(cls, masks: np.ndarray) -> "ActionMask":
        """Return a new mask from bits, as a frame stores them: uint8 of shape [agents, MASK_BYTES]."""
        flags = np.unpackbits(masks, axis=1, count=NUM_OPTIONS, bitorder="little")
        return cls(flags.view(bool))

    def pack(self) -> np.ndarray:
        """Return the mask as bits, as a frame stores them: uint8 of shape [agents, MASK_BYTES]."""
        return np.packbits(self.flags, axis=1, bitorder="little")

    def __getitem__(self, head: int) -> np.ndarray:
        start = OPTION_STARTS[head]
        return self.flags[:, start : start + OPTION_COUNTS[head]]

    def reopen_empty_heads(self) -> None:
        """Open the last option of each head that has no legal option. In a pointing head, that is "do nothing"."""
        has_option = np.logical_or.reduceat(self.flags, OPTION_STARTS, axis=1)
        last_options = OPTION_STARTS + OPTION_COUNTS - 1
        self.flags[:, last_options] |= ~has_option


Legal = ActionMask  # its name in earlier releases


def idle_masks() -> np.ndarray:
    """Return the packed mask of an agent that has nothing to point at and nowhere to go."""
    legal = ActionMask(np.zeros((1, NUM_OPTIONS), bool))
    for head in (Head.ATTACK_STYLE, Head.GOLD_AMOUNT, Head.SELL_PRICE):
        legal[head][:] = True
    legal.reopen_empty_heads()
    return legal.pack()[0]


def to_nmmo_action(action: np.ndarray) -> dict[str, dict[str, int]]:
    """Return one agent's action as nmmo takes it, such as `{"Move": {"Direction": 2}}`.

    One of nmmo's actions, such as Attack, is left out if any of its heads is.
    """
    options = action.tolist()
    nmmo_action = {}
    if len(options) > TOKEN and options[TOKEN] >= 0:
        nmmo_action["Comm"] = {"Token": options[TOKEN]}
    for name, heads in _HEADS_OF_ACTION.items():
        if all(options[head] >= 0 for head in heads):
            nmmo_action[name] = {HEADS[head].argument: options[head] for head in heads}
    return nmmo_action
