"""Turning the outputs of swift's last layer into logits and a value, in one pass on the CPU.

`Swift.plain_heads` computes the same with torch's operations, and is the one to read first.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.stats import STYLES
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU, launch_kernel
from nmmo_sim.game import PRICES

PRICE_CURVES = 8  # A price head's logits are a weighted sum of so many fixed curves.

_NUM_POINTING = len(POINTING_HEADS)
_NUM_PRICE_HEADS = len(PRICE_HEADS)
_STYLE_HEAD = _NUM_POINTING
_MOVE_HEAD = _NUM_POINTING + 1
_GRAIN = 256


class OutputParts(NamedTuple):
    """The widths of the parts of the last layer's output, in order."""

    pointer_queries: int
    move_query: int
    style_query: int
    move_biases: int
    style_biases: int
    price_weights: int
    value: int


def output_parts(row_width: int, move_width: int, style_width: int) -> OutputParts:
    """Return the parts of the last layer for options with so many features."""
    return OutputParts(
        pointer_queries=_NUM_POINTING * row_width,
        move_query=move_width,
        style_query=style_width,
        move_biases=MOVES,
        style_biases=STYLES,
        price_weights=_NUM_PRICE_HEADS * PRICE_CURVES,
        value=1,
    )


class _Options(NamedTuple):
    """What the kernels read: the legal options and their features from a `SwiftBatch`, and the price curves."""

    short_legal: Any
    price_legal: Any
    first_pointer: Any  # By agent.
    pointer_row: Any
    rows: Any
    moves: Any
    styles: Any
    price_curves: Any
    price_prior: Any


# The compiler may reorder this sum, so that it can add eight products at a time.
@register_jitable(_nrt=False, fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = np.float32(0)
    for i in range(count):
        total += left[i] * right[i]
    return total  # type: ignore[return-value]


@device_function
def _add_scaled(target: np.ndarray, weight: float, source: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] += weight * source[i]


@device_function
def _past_last_legal(legal_prices: np.ndarray) -> int:
    end = 0
    for price in range(PRICES):
        end = max(end, (price + 1) * legal_prices[price])  # Without a branch, so that it becomes vector code.
    return end


@device_function
def _part_starts(options: _Options) -> tuple[int, int, int, int, int]:
    """Return where the parts of `OutputParts` start, from `move_query` to `price_weights`."""
    move_query = _NUM_POINTING * options.rows.shape[1]
    style_query = move_query + options.moves.shape[2]
    move_biases = style_query + options.styles.shape[2]
    style_biases = move_biases + MOVES
    price_weights = style_biases + STYLES
    return move_query, style_query, move_biases, style_biases, price_weights


@device_function
def score(index: int, outputs: np.ndarray, options: _Options, short: np.ndarray, prices: np.ndarray) -> None:
    """Write one agent's logits into `short` and `prices`."""
    output = outputs[index]
    legal = options.short_legal[index]
    logits = short[index]
    move_query, style_query, move_biases, style_biases, price_weights = _part_starts(options)
    for head in range(len(logits)):
        for slot in range(logits.shape[1]):
            logits[head, slot] = np.float32(0) if legal[head, slot] else np.float32(ILLEGAL)

    # An agent's pointers are in order of head and then of slot, and a head's legal slots have no gaps.
    row_width = options.rows.shape[1]
    pointer = options.first_pointer[index]
    for head in range(_NUM_POINTING):
        slot = 1
        while slot < legal.shape[1] and legal[head, slot]:
            row = options.rows[options.pointer_row[pointer]]
            logits[head, slot] = _dot(output[head * row_width :], row, row_width)
            slot += 1
            pointer += 1

    for move in range(MOVES):
        if legal[_MOVE_HEAD, move]:
            product = _dot(output[move_query:], options.moves[index, move], options.moves.shape[2])
            logits[_MOVE_HEAD, move] = output[move_biases + move] + product
    for style in range(STYLES):
        if legal[_STYLE_HEAD, style]:
            product = _dot(output[style_query:], options.styles[index, style], options.styles.shape[2])
            logits[_STYLE_HEAD, style] = output[style_biases + style] + product

    for head in range(_NUM_PRICE_HEADS):
        price_logits = prices[index, head]
        legal_prices = options.price_legal[index, head]
        weights = output[price_weights + head * PRICE_CURVES :]
        # Every price is scored, legal or not, since a loop of a fixed length becomes vector code.
        for price in range(PRICES):
            logit = options.price_prior[price]
            for curve in range(PRICE_CURVES):
                logit += weights[curve] * options.price_curves[curve, price]
            price_logits[price] = logit if legal_prices[price] else np.float32(ILLEGAL)


@device_function
def score_backward(
    index: int,
    options: _Options,
    short_grad: np.ndarray,
    price_grad: np.ndarray,
    rest_grad: np.ndarray,
    output_grad: np.ndarray,
) -> None:
    """Write the gradient of one agent's outputs. That of an illegal slot is taken to be 0, as a softmax makes it."""
    out = output_grad[index]
    legal = options.short_legal[index]
    logit_grad = short_grad[index]
    move_query, style_query, move_biases, style_biases, price_weights = _part_starts(options)
    for column in range(move_biases):  # The queries' gradients are sums.
        out[column] = 0

    row_width = options.rows.shape[1]
    pointer = options.first_pointer[index]
    for head in range(_NUM_POINTING):
        slot = 1
        while slot < legal.shape[1] and legal[head, slot]:
            row = options.rows[options.pointer_row[pointer]]
            _add_scaled(out[head * row_width :], logit_grad[head, slot], row, row_width)
            slot += 1
            pointer += 1

    for move in range(MOVES):
        grad = logit_grad[_MOVE_HEAD, move]
        out[move_biases + move] = grad
        _add_scaled(out[move_query:], grad, options.moves[index, move], options.moves.shape[2])
    for style in range(STYLES):
        grad = logit_grad[_STYLE_HEAD, style]
        out[style_biases + style] = grad
        _add_scaled(out[style_query:], grad, options.styles[index, style], options.styles.shape[2])

    for head in range(_NUM_PRICE_HEADS):
        end = _past_last_legal(options.price_legal[index, head])
        for curve in range(PRICE_CURVES):
            column = price_weights + head * PRICE_CURVES + curve
            out[column] = _dot(price_grad[index, head], options.price_curves[curve], end)
    rest = out[len(out) - rest_grad.shape[1] :]
    for column in range(len(rest)):
        rest[column] = rest_grad[index, column]


_SCORE = Kernel(score, _GRAIN)
_SCORE_BACKWARD = Kernel(score_backward, _GRAIN)


class FusedHeads(torch.autograd.Function):
    """The two blocks of logits from the last layer's outputs, and the rest of those, from `value_column` on.

    Only the outputs get a gradient. Passing the rest through here saves splitting them and joining their gradients.
    """

    @staticmethod
    def forward(
        context: Any, outputs: Tensor, batch: SwiftBatch, curves: Tensor, prior: Tensor, value_column: int
    ) -> tuple[Tensor, ...]:
        first_slots = torch.arange(len(outputs)) * batch.short_legal.stride(0)
        options = _Options(
            short_legal=batch.short_legal,
            price_legal=batch.price_legal,
            first_pointer=torch.searchsorted(batch.pointer_slot, first_slots),
            pointer_row=batch.pointer_row,
            rows=batch.rows,
            moves=batch.moves,
            styles=batch.styles,
            price_curves=curves,
            price_prior=prior,
        )
        context.options = options
        context.shape = outputs.shape

        short = outputs.new_empty(batch.short_legal.shape)
        prices = outputs.new_empty(batch.price_legal.shape)
        launch_kernel(_SCORE, CPU, len(outputs), outputs.detach(), options, short, prices)
        return short, prices, outputs[:, value_column:].clone()

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        short_grad, price_grad, rest_grad = (grad.contiguous() for grad in grads)
        out = short_grad.new_empty(context.shape)
        launch_kernel(_SCORE_BACKWARD, CPU, len(out), context.options, short_grad, price_grad, rest_grad, out)
        return out, None, None, None, None
