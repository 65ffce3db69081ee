"""The twelve action heads, and the distribution over their legal options."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.cpu_heads import ILLEGAL, EvaluateBlock, sample_block
from agent_zoo.core.actions.pointing import BagProducts, PairProducts
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS, SMALL_HEADS
from nmmo_sim.actions import HEADS

FIXED_HEADS = SMALL_HEADS + PRICE_HEADS
_FIXED_SIZES = [HEADS[head].options for head in FIXED_HEADS]


def _sample_block(logits: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    p, numbers = logits.softmax(-1), torch.arange(logits.shape[-1], device=logits.device, dtype=logits.dtype)
    below = p @ (numbers[:, None] < numbers).to(p.dtype)  # a GPU's cumsum is very slow on rows so short
    # The last slot that has a chance and starts at or below the draw: rounding cannot make it illegal.
    slots = (((p > 0) & (below <= draws[..., None])) * numbers).amax(-1, keepdim=True).long()
    return slots[..., 0], logits.log_softmax(-1).gather(-1, slots).sum((1, 2))


def _evaluate_block(logits: Tensor, slots: Tensor) -> Tensor:
    log_p = logits.log_softmax(-1)
    return torch.stack([log_p.gather(-1, slots[..., None]).sum((1, 2)), -(log_p.exp() * log_p).sum((1, 2))], 1)


class ActionDistribution(NamedTuple):
    """Logits by slot. The heads go in two blocks, so that ten narrow ones are not padded to 99 prices."""

    short: Tensor  # [N, 10, slots]
    prices: Tensor  # [N, 2, 99]

    def _by_block(self, function: Callable[[Tensor, Tensor], Any], per_head: Tensor) -> list[Any]:
        parts = per_head.split([block.shape[1] for block in self], 1)
        return [function(logits, part.contiguous()) for logits, part in zip(self, parts, strict=True)]

    def sample(self, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """Slots [N, 12] and their joint log-probability [N], from uniform draws [N, 12]."""
        short, prices = self._by_block(sample_block if uniforms.is_cpu else _sample_block, uniforms)
        return torch.cat([short[0], prices[0]], 1), short[1] + prices[1]

    def evaluate(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """The joint log-probability of `slots` and the summed entropy of the heads, each [N]."""
        short, prices = self._by_block(EvaluateBlock.apply if slots.is_cpu else _evaluate_block, slots)
        log_prob, entropy = (short + prices).unbind(1)
        return log_prob, entropy

    def best(self) -> Tensor:
        """Each head's legal slot with the highest logit, [N, heads]."""
        return torch.cat([block.max(-1).indices for block in self], 1)

    def below_best(self, slots: Tensor) -> Tensor:
        """The logits of `slots` less those of `best`, summed over the heads. `slots` may leave out the padding."""

        def of_block(logits: Tensor, own: Tensor) -> Tensor:
            logits = logits[: len(own)]
            both = logits.gather(-1, torch.stack([own, logits.detach().max(-1).indices], -1))
            return (both[..., 0] - both[..., 1]).sum(1)

        return torch.add(*self._by_block(of_block, slots))

    def epsilon_greedy(self, epsilon: Tensor) -> "ActionDistribution":
        """Each head takes its best slot, or with the chance `epsilon` any legal one."""

        def of_block(logits: Tensor) -> Tensor:
            legal = logits > ILLEGAL / 2
            chance = epsilon / legal.sum(-1, keepdim=True).clamp(min=1)
            best = logits.max(-1, keepdim=True).indices
            return chance.log().clamp(min=ILLEGAL).where(legal, ILLEGAL).scatter(-1, best, (chance + 1 - epsilon).log())

        return ActionDistribution(*map(of_block, self))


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
        return assemble_logits(scores, style, move, torch.stack(prices, dim=1), batch)


def pointer_scores(queries: Tensor, rows: Tensor, batch: PolicyInput) -> Tensor:
    """For each legal pointer, the product of its head's query [N * 8, width] and its row."""
    if queries.device.type == "cpu":
        return PairProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row)
    real = batch.pointer_slot < batch.short_legal.numel()
    return BagProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row, real)


def assemble_logits(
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
