"""The input of a network: the observations of some agents, as tensors.

Many agents see the same entity, item, market or task. A batch for a CPU holds each of those once, so that a network
encodes it once. On a GPU, finding them would cost more than it saves, so only markets are held once.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from agent_zoo.core.actions.pointing import bag_sums


@dataclass(frozen=True)
class RaggedRows:
    """Lists of row numbers of unequal length. Each stands for one of nmmo's tables, whose other rows are empty.

    Attributes:
        rows: All the lists end to end, and then padding.
        counts: The length of each list.
        size: The number of rows in nmmo's padded table.
    """

    rows: Tensor
    counts: Tensor
    size: int

    @property
    def offsets(self) -> Tensor:
        """Where each list starts in `rows`, and then where the padding does."""
        return functional.pad(self.counts.cumsum(0), (1, 0))

    def mean(self, vectors: Tensor) -> Tensor:
        """Return each list's mean vector over all `size` rows, the empty ones included.

        Args:
            vectors: [rows, width]. `vectors[0]` is that of the empty row.

        Returns:
            [lists, width].
        """
        total = bag_sums(vectors.float(), self.rows, self.offsets)
        num_empty = self.size - self.counts
        return (total + num_empty[:, None] * vectors[0]) / self.size


@dataclass(frozen=True)
class PolicyInput:
    """What the input of every network holds for N agents: their tasks, their seats and their legal options.

    N and every other length are rounded up with padding, whose outputs are ignored. An encoder needs only the first
    two attributes. core/actions/slots.py explains slots and pointers.

    Attributes:
        task_vectors: float32 [tasks, task width].
        task: [N]. Each agent's row of `task_vectors`.
        short_legal: bool [N, 10, slots]. The legal slots of every head but the two that choose a price.
        price_legal: bool [N, 2, 99]. The legal prices.
        pointer_query: [pointers]. For each legal pointer, `agent * 8 + head`, counting only the pointing heads.
        pointer_row: [pointers]. The row that it points at.
        pointer_slot: [pointers]. Its index in the flattened `short_legal`. Padding goes one past the end.
        seat: [N]. Each agent's seat, counted from 1. It is negative at birth, and 0 for padding.
        extras: The caller's own arrays, which are uploaded with the rest.
    """

    task_vectors: Tensor
    task: Tensor
    short_legal: Tensor
    price_legal: Tensor
    pointer_query: Tensor
    pointer_row: Tensor
    pointer_slot: Tensor
    seat: Tensor
    extras: Mapping[str, Tensor]


@dataclass(frozen=True)
class Batch(PolicyInput):
    """What `Model.encode` is given: nmmo's unscaled observations of N agents, with shared rows held in tables.

    `pointer_row` numbers the rows of `targets` and `items` end to end.

    Attributes:
        tiles: uint8 [N, 225]. The materials in view, row by row.
        tick: [N]. The tick of each agent's episode.
        own: int16 [N, 31]. Each agent's own entity row, with the columns of `EntityColumn`.
        entities: int16 [rows, 31]. The entities that anybody sees. Row 0 is the empty row.
        in_view: For each agent, its rows of `entities`.
        targets: int16 [rows, 31]. The entities that a legal option points at.
        items: int16 [rows, 16], with the columns of `ItemColumn`. Row 0 is the empty row.
        inventories: [inventories, 12]. Each inventory as rows of `items`.
        inventory: [N]. Each agent's row of `inventories`.
        markets: For each market, its rows of `items`.
        market: [N]. Which of `markets` each agent sees.
        padded: nmmo's padded observation, if the network sets `wants_padded`.
        heard: int16 [N, 32, 4], if the network sets `sends_tokens`. The id, row, column and message of each living
            member of the agent's team, in view or not and with the agent itself, and then rows of zeros. A message
            is the member's latest token plus 1, or 0 if it has sent none. Without the Communication system, all is 0.

    Example:
        ```python
        seen = batch.in_view.mean(self.entity(batch.entities / 100))  # [N, width]
        task = blocks.spread(self.task(batch.task_vectors), batch.task)  # [N, width]
        ```
    """

    tiles: Tensor
    tick: Tensor
    own: Tensor
    entities: Tensor
    in_view: RaggedRows
    targets: Tensor
    items: Tensor
    inventories: Tensor
    inventory: Tensor
    markets: RaggedRows
    market: Tensor
    padded: Mapping[str, Tensor]
    heard: Tensor | None = None


Options = PolicyInput  # Its name in earlier releases.
