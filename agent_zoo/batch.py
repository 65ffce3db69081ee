"""The one input of every network: some agents' observations, with each distinct row held once.

On a GPU, where that would cost more than it saves, only markets are held once.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from agent_zoo.core.actions.pointing import bag_sums


@dataclass(frozen=True)
class RaggedRows:
    """Lists of rows, each standing for a table of `size` rows whose other rows are empty."""

    rows: Tensor
    counts: Tensor
    size: int

    @property
    def offsets(self) -> Tensor:
        """Where each list starts in `rows`, and then where the padding does."""
        return functional.pad(self.counts.cumsum(0), (1, 0))

    def mean(self, vectors: Tensor) -> Tensor:
        """Over all `size` rows, the empty ones included. `vectors[0]` is the empty row's."""
        total = bag_sums(vectors.float(), self.rows, self.offsets)
        return (total + (self.size - self.counts)[:, None] * vectors[0]) / self.size


@dataclass(frozen=True)
class PolicyInput:
    """What every network's input has. Every length is rounded up with padding, whose outputs are ignored."""

    task_vectors: Tensor  # float32 [distinct, task width]
    task: Tensor  # [N]

    # For the heads: see slots.py
    short_legal: Tensor  # bool [N, 10, slots]
    price_legal: Tensor  # bool [N, 2, 99]
    pointer_query: Tensor  # for each legal pointer: agent * 8 + head
    pointer_row: Tensor  # the row that it points at
    pointer_slot: Tensor  # its flat place in [N, 10, slots]; padding goes one past the end

    seat: Tensor  # [N]: counted from 1, and negative at birth; 0 is padding

    extras: Mapping[str, Tensor]  # the caller's own arrays, uploaded with the rest


@dataclass(frozen=True)
class Batch(PolicyInput):
    """N agents. Pointers number the rows of `targets` and `items` end to end."""

    tiles: Tensor  # uint8 [N, 225]: materials
    tick: Tensor  # [N]
    own: Tensor  # int16 [N, EntityColumn]

    entities: Tensor  # int16 [rows, EntityColumn]: all that are in view; row 0 is the empty row
    in_view: RaggedRows  # for each agent, its rows of `entities`
    targets: Tensor  # int16 [rows, EntityColumn]: those that a legal option points at

    items: Tensor  # int16 [rows, ItemColumn]; row 0 is the empty row
    inventories: Tensor  # [distinct, 12]: rows of `items`
    inventory: Tensor  # [N]: which of them each agent has
    markets: RaggedRows  # for each distinct market, its rows of `items`
    market: Tensor  # [N]

    padded: Mapping[str, Tensor]  # nmmo's observation, if the network asks for it


Options = PolicyInput  # its name in earlier releases
