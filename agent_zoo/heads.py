"""The twelve action heads, and the distribution over their legal options."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from agent_zoo.batch import PolicyInput
from agent_zoo.pointing import BagProducts, PairProducts
from agent_zoo.slots import POINTING_HEADS, PRICE_HEADS, SMALL_HEADS
from nmmo_sim.actions import HEADS

ILLEGAL = -1e9
FIXED_HEADS = SMALL_HEADS + PRICE_HEADS
_FIXED_SIZES = [HEADS[head].options for head in FIXED_HEADS]


class ActionDistribution(NamedTuple):
    """Logits by slot. The heads go in two blocks, so that ten narrow ones are not padded to 99 prices."""

    short: Tensor  # [N, 10, slots]
    prices: Tensor  # [N, 2, 99]

    def _by_block(self, per_head: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each block's probabilities, their logarithms, and its heads' part of `per_head`."""
        for logits, part in zip(self, per_head[..., None].split([block.shape[1] for block in self], 1), strict=True):
            yield logits.softmax(-1), logits.log_softmax(-1), part  # exp() of illegal logits is slow

    def sample(self, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """Slots [N, 12] and their joint log-probability [N], from uniform draws [N, 12]."""
        slots, log_probs = [], []
        for p, log_p, draws in self._by_block(uniforms):
            # The last slot that has a chance and starts at or below the draw: rounding cannot make it illegal.
            numbers = torch.arange(p.shape[-1], device=p.device, dtype=p.dtype)
            # A GPU's cumsum is very slow on rows so short.
            below = p @ (numbers[:, None] < numbers).to(p.dtype) if p.is_cuda else p.cumsum(-1) - p
            reached = (p > 0) & (below <= draws)
            slots.append((reached * numbers).amax(-1, keepdim=True).long())
            log_probs.append(log_p.gather(-1, slots[-1]))
        return torch.cat(slots, 1).squeeze(-1), torch.cat(log_probs, 1).sum((1, 2))

    def evaluate(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """The joint log-probability of `slots` and the summed entropy of the heads, each [N]."""
        log_probs, entropies = [], []
        for p, log_p, chosen in self._by_block(slots):
            log_probs.append(log_p.gather(-1, chosen).sum((1, 2)))
            entropies.append(-(p * log_p).sum((1, 2)))
        return log_probs[0] + log_probs[1], entropies[0] + entropies[1]


class ActionHeads(nn.Module):
    """A pointing head scores a row by its product with a query; "do nothing" scores 0."""

    def __init__(self, width: int, row_width: int) -> None:
        super().__init__()
        self.row_width = row_width
        self.queries = nn.Linear(width, len(POINTING_HEADS) * row_width)
        self.fixed = nn.Linear(width, sum(_FIXED_SIZES))

    def start_orthogonal(self, gain: float) -> None:
        for weight in (*self.queries.weight.split(self.row_width), *self.fixed.weight.split(_FIXED_SIZES)):
            nn.init.orthogonal_(weight.detach(), gain)
        nn.init.zeros_(self.queries.bias)
        nn.init.zeros_(self.fixed.bias)

    def forward(self, hidden: Tensor, rows: Tensor, batch: PolicyInput) -> ActionDistribution:
        scores = pointer_scores(self.queries(hidden).view(-1, self.row_width), rows, batch)
        style, move, *prices = self.fixed(hidden).float().split(_FIXED_SIZES, dim=1)
        return place_logits(scores, style, move, torch.stack(prices, dim=1), batch)


def pointer_scores(queries: Tensor, rows: Tensor, batch: PolicyInput) -> Tensor:
    """For each legal pointer, the product of its head's query [N * 8, width] and its row."""
    if queries.device.type == "cpu":
        return PairProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row)
    real = batch.pointer_slot < batch.short_legal.numel()
    return BagProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row, real)


def place_logits(
    scores: Tensor, style: Tensor, move: Tensor, prices: Tensor, batch: PolicyInput, nothing: Tensor | None = None
) -> ActionDistribution:
    """`nothing` is each pointing head's logit for doing nothing, if that is not 0."""
    short = scores.new_zeros(batch.short_legal.numel() + 1).scatter_(0, batch.pointer_slot, scores)
    short = short[:-1].view(batch.short_legal.shape)
    if nothing is not None:
        short[:, : len(POINTING_HEADS), 0] = nothing
    for place, logits in enumerate((style, move), len(POINTING_HEADS)):
        short[:, place, : logits.shape[1]] = logits
    return ActionDistribution(short.where(batch.short_legal, ILLEGAL), prices.where(batch.price_legal, ILLEGAL))
