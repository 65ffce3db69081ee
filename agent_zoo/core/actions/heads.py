"""The action heads, and the distribution over their legal options. slots.py explains the layout."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.batch import Batch, PolicyInput
from agent_zoo.core.actions.cpu_heads import ILLEGAL, EvaluateHeads, sample_heads
from agent_zoo.core.actions.pointing import BagProducts, PairProducts
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS, SMALL_HEADS
from nmmo_common.errors import UserError
from nmmo_sim.actions import HEADS, TOKENS

FIXED_HEADS = SMALL_HEADS + PRICE_HEADS  # The heads that point at nothing.
_FIXED_SIZES = [HEADS[head].options for head in FIXED_HEADS]
_NO_TOKEN_LOGITS = (
    "The network sets sends_tokens, but it or its base class overrides `forward`, which gives no logits for the token. "
    "Extend Model and write only `encode`, or extend adept's network, which sends tokens already."
)


class ActionDistribution(NamedTuple):
    """An independent categorical distribution for each head, as logits by slot.

    The heads go in two blocks, so that the ten narrow ones are not padded to 99 prices.

    Attributes:
        short: [N, 10, slots].
        prices: [N, 2, 99]. A network that sends tokens adds a third row for them, and more columns if it has more
            than 99 tokens.
    """

    short: Tensor
    prices: Tensor

    def sample(self, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """Return slots [N, heads] and their joint log-probability [N], from uniform draws [N, heads]."""
        if uniforms.is_cpu:
            self._check_fit(uniforms)
            return sample_heads(self.short, self.prices, uniforms)
        (short_slots, short_log_prob), (price_slots, price_log_prob) = self._by_block(_plain_sample_block, uniforms)
        return torch.cat([short_slots, price_slots], dim=1), short_log_prob + price_log_prob

    def evaluate(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Return the joint log-probability of `slots` and the summed entropy of the heads, each [N]."""
        if slots.is_cpu:
            self._check_fit(slots)
            return EvaluateHeads.apply(self.short, self.prices, slots)
        of_short, of_prices = self._by_block(_plain_evaluate_block, slots)
        log_prob, entropy = (of_short + of_prices).unbind(1)
        return log_prob, entropy

    def best(self) -> Tensor:
        """Return each head's legal slot with the highest logit, [N, heads]."""
        return torch.cat([block.max(-1).indices for block in self], dim=1)

    def below_best(self, slots: Tensor) -> Tensor:
        """Return the logits of `slots` less those of `best`, summed over the heads. `slots` may lack the padding."""
        of_short, of_prices = self._by_block(_below_best_of_block, slots)
        return of_short + of_prices

    def epsilon_greedy(self, epsilon: Tensor) -> "ActionDistribution":
        """Return the distribution in which each head takes its best slot, or with probability `epsilon` any slot."""
        return ActionDistribution(*(_epsilon_greedy_block(block, epsilon) for block in self))

    def _by_block(self, function: Callable[[Tensor, Tensor], Any], per_head: Tensor) -> list[Any]:
        """Call `function` on each block's logits and on that block's columns of `per_head`."""
        self._check_heads(per_head)
        parts = per_head.split([block.shape[1] for block in self], 1)
        return [function(logits, part.contiguous()) for logits, part in zip(self, parts, strict=True)]

    def _check_heads(self, per_head: Tensor) -> None:
        if self.short.shape[1] + self.prices.shape[1] < per_head.shape[1]:
            raise UserError(_NO_TOKEN_LOGITS)

    def _check_fit(self, per_head: Tensor) -> None:
        """Raise an error unless `per_head` is [N, heads]. A kernel would read past the end of an array instead."""
        self._check_heads(per_head)
        num_steps, num_short, _ = self.short.shape
        expected = (num_steps, num_short + self.prices.shape[1])
        if per_head.shape != expected or len(self.prices) != num_steps:
            raise ValueError(f"The shape {tuple(per_head.shape)} does not fit the logits, which take {expected}.")


def _plain_sample_block(logits: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Return slots [N, heads] and their joint log-probability [N], from one block's logits and uniform draws."""
    probs = logits.softmax(-1)
    numbers = torch.arange(logits.shape[-1], device=logits.device, dtype=logits.dtype)
    # This is a cumulative sum. A GPU's own is very slow on rows so short.
    prob_below = probs @ (numbers[:, None] < numbers).to(probs.dtype)
    # Take the last slot that has any probability and starts at or below the draw, so rounding cannot make it illegal.
    is_candidate = (probs > 0) & (prob_below <= draws[..., None])
    slots = (is_candidate * numbers).amax(-1, keepdim=True).long()
    log_prob = logits.log_softmax(-1).gather(-1, slots).sum((1, 2))
    return slots[..., 0], log_prob


def _plain_evaluate_block(logits: Tensor, slots: Tensor) -> Tensor:
    """Return the joint log-probability of `slots` and the summed entropy of one block's heads, as [N, 2]."""
    log_probs = logits.log_softmax(-1)
    log_prob = log_probs.gather(-1, slots[..., None]).sum((1, 2))
    entropy = -(log_probs.exp() * log_probs).sum((1, 2))
    return torch.stack([log_prob, entropy], dim=1)


def _below_best_of_block(logits: Tensor, slots: Tensor) -> Tensor:
    logits = logits[: len(slots)]
    best = logits.detach().max(-1).indices
    chosen_and_best = logits.gather(-1, torch.stack([slots, best], dim=-1))
    return (chosen_and_best[..., 0] - chosen_and_best[..., 1]).sum(1)


def _epsilon_greedy_block(logits: Tensor, epsilon: Tensor) -> Tensor:
    legal = logits > ILLEGAL / 2
    random_prob = epsilon / legal.sum(-1, keepdim=True).clamp(min=1)
    best = logits.max(-1, keepdim=True).indices
    log_probs = random_prob.log().clamp(min=ILLEGAL).where(legal, ILLEGAL)
    return log_probs.scatter(-1, best, (random_prob + 1 - epsilon).log())


class ActionHeads(nn.Module):
    """The layers that turn a hidden vector into an `ActionDistribution`.

    A pointing head scores each row by its dot product with a query, and "do nothing" scores 0. Each of the other
    heads is a linear layer.
    """

    def __init__(self, width: int, row_width: int) -> None:
        super().__init__()
        self.row_width = row_width
        self.queries = nn.Linear(width, len(POINTING_HEADS) * row_width)
        self.fixed = nn.Linear(width, sum(_FIXED_SIZES))

    def start_orthogonal(self, gain: float) -> None:
        """Initialize each head's part of the weights as an orthogonal matrix of its own, and the biases as zero."""
        for weight in (*self.queries.weight.split(self.row_width), *self.fixed.weight.split(_FIXED_SIZES)):
            nn.init.orthogonal_(weight.detach(), gain)
        nn.init.zeros_(self.queries.bias)
        nn.init.zeros_(self.fixed.bias)

    def forward(self, hidden: Tensor, rows: Tensor, batch: PolicyInput) -> ActionDistribution:
        """Return the distribution. `rows` has a vector for each row that `batch.pointer_row` can name."""
        scores = pointer_scores(self.queries(hidden).view(-1, self.row_width), rows, batch)
        style, move, *prices = self.fixed(hidden).float().split(_FIXED_SIZES, dim=1)
        return assemble_logits(scores, style, move, torch.stack(prices, dim=1), batch)


class TokenHead(nn.Module):
    """The thirteenth head: a linear layer that scores the first `num_tokens` of nmmo's tokens."""

    def __init__(self, width: int, num_tokens: int) -> None:
        super().__init__()
        if not isinstance(num_tokens, int) or not 1 <= num_tokens <= TOKENS:
            raise UserError(f"The network's num_tokens is {num_tokens!r}. Make it a whole number from 1 to {TOKENS}.")
        self.logits = nn.Linear(width, num_tokens)

    def forward(self, hidden: Tensor, choices: ActionDistribution, batch: Batch) -> ActionDistribution:
        """Return the other heads' distribution with the token's logits as a further row of its prices."""
        assert batch.heard is not None, "The input of a network that sends tokens is made by `default_input`."
        logits = self.logits(hidden).float()
        # An agent hears itself in any game with messages. In the others it has only the first token, which keeps
        # that choice's noise out of the gradient and the entropy.
        has_messages = batch.heard[:, 0, :1] != 0
        is_first_token = torch.arange(logits.shape[1], device=logits.device) == 0
        return with_tokens(choices, logits, legal=has_messages | is_first_token)


def with_tokens(choices: ActionDistribution, logits: Tensor, legal: Tensor) -> ActionDistribution:
    """Return the distribution with the tokens' logits [N, tokens] as a further row of its prices."""
    rows = (choices.prices, logits.where(legal, ILLEGAL)[:, None])
    width = max(row.shape[2] for row in rows)
    padded = [functional.pad(row, (0, width - row.shape[2]), value=ILLEGAL) for row in rows]
    return ActionDistribution(choices.short, torch.cat(padded, dim=1))


def pointer_scores(queries: Tensor, rows: Tensor, batch: PolicyInput) -> Tensor:
    """Return, for each pointer, the dot product of its head's query and its row. `queries` is [N * 8, width]."""
    if queries.device.type == "cpu":
        return PairProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row)
    is_real = batch.pointer_slot < batch.short_legal.numel()
    return BagProducts.apply(queries.float(), rows.float(), batch.pointer_query, batch.pointer_row, is_real)


def assemble_logits(
    scores: Tensor, style: Tensor, move: Tensor, prices: Tensor, batch: PolicyInput, nothing: Tensor | None = None
) -> ActionDistribution:
    """Put the heads' logits into their slots, and mask those that are illegal.

    Args:
        scores: [pointers]. The logit of each pointer.
        style: [N, 3].
        move: [N, 5].
        prices: [N, 2, 99].
        batch: Says which slots are legal, and where each pointer goes.
        nothing: [N, 8]. Each pointing head's logit for doing nothing, if that is not 0.
    """
    # The pointers that are only padding land in one extra element, which is then dropped.
    flat = scores.new_zeros(batch.short_legal.numel() + 1).scatter_(0, batch.pointer_slot, scores)
    short = flat[:-1].view(batch.short_legal.shape)
    if nothing is not None:
        short[:, : len(POINTING_HEADS), 0] = nothing
    for head_index, logits in enumerate((style, move), start=len(POINTING_HEADS)):
        short[:, head_index, : logits.shape[1]] = logits
    return ActionDistribution(short.where(batch.short_legal, ILLEGAL), prices.where(batch.price_legal, ILLEGAL))
