"""The twelve action heads, and the masks of their legal options.

An agent's action is twelve integers, each numbering an option as nmmo does. A negative number
leaves the action out. A thirteenth, where there is one, is the token that it sends. Every token is always legal.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE, PRICES, Direction

LEFT_OUT = -1


class Head(IntEnum):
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
TOKEN, TOKENS = NUM_HEADS, 127  # its column, and its options
OPTION_COUNTS = np.array([head.options for head in HEADS])
OPTION_STARTS = np.cumsum(OPTION_COUNTS) - OPTION_COUNTS
NUM_OPTIONS = int(OPTION_COUNTS.sum())
MASK_BYTES = (NUM_OPTIONS + 7) // 8
_ACTION_HEADS = {spec.action: [head for head in Head if HEADS[head].action == spec.action] for spec in HEADS}


class ActionMask:
    """Which options some agents may take. `legal[head]` is a writable [agents, options] view."""

    def __init__(self, flags: np.ndarray) -> None:
        self.flags = flags

    @classmethod
    def unpack(cls, masks: np.ndarray) -> "ActionMask":
        return cls(np.unpackbits(masks, axis=1, count=NUM_OPTIONS, bitorder="little").view(bool))

    def pack(self) -> np.ndarray:
        return np.packbits(self.flags, axis=1, bitorder="little")

    def __getitem__(self, head: int) -> np.ndarray:
        start = OPTION_STARTS[head]
        return self.flags[:, start : start + OPTION_COUNTS[head]]

    def reopen_empty_heads(self) -> None:
        """Open the last option ("do nothing", where there is one) of each head that has none."""
        any_open = np.logical_or.reduceat(self.flags, OPTION_STARTS, axis=1)
        self.flags[:, OPTION_STARTS + OPTION_COUNTS - 1] |= ~any_open


Legal = ActionMask  # its name in earlier releases


def idle_masks() -> np.ndarray:
    """The packed masks of an agent with nothing to point at and nowhere to go."""
    legal = ActionMask(np.zeros((1, NUM_OPTIONS), bool))
    for head in (Head.ATTACK_STYLE, Head.GOLD_AMOUNT, Head.SELL_PRICE):
        legal[head][:] = True
    legal.reopen_empty_heads()
    return legal.pack()[0]


def to_nmmo_action(action: np.ndarray) -> dict[str, dict[str, int]]:
    options = action.tolist()
    token = {"Comm": {"Token": options[TOKEN]}} if len(options) > TOKEN and options[TOKEN] >= 0 else {}
    return token | {
        name: {HEADS[head].argument: options[head] for head in heads}
        for name, heads in _ACTION_HEADS.items()
        if all(options[head] >= 0 for head in heads)
    }
