"""Turning the outputs of swift's last layer into logits and a value, in one pass on the CPU.

`Swift.plain_heads` computes the same with torch's operations, and is the one to read first.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.stats import STYLES
from nmmo_common.compute import simd
from nmmo_common.compute.device_functions import as_index, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.simd import vector_starts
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
    token_legal: Any  # [N, tokens]. It has no columns if the network sends none.
    first_pointer: Any  # By agent, with one more entry for the end of the last agent's pointers.
    pointer_query: Any
    pointer_row: Any
    pointer_slot: Any
    rows: Any
    moves: Any
    styles: Any
    price_curves: Any
    price_prior: Any


@inlined_device_function
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    products = simd.filled(0)
    for start in vector_starts(len(right)):
        products += simd.load(left, start) * simd.load(right, start)
    return simd.sum_of(products)


@inlined_device_function
def _part_starts(options: _Options) -> tuple[int, int, int, int, int, int]:
    """Return where the parts of `OutputParts` start, from `move_query` to `value`."""
    move_query = _NUM_POINTING * options.rows.shape[1]
    style_query = move_query + options.moves.shape[2]
    move_biases = style_query + options.styles.shape[2]
    style_biases = move_biases + MOVES
    price_weights = style_biases + STYLES
    value = price_weights + _NUM_PRICE_HEADS * PRICE_CURVES
    return move_query, style_query, move_biases, style_biases, price_weights, value


@inlined_device_function
def _score_options(query: np.ndarray, biases: np.ndarray, features: np.ndarray, logits: np.ndarray) -> None:
    """Score the options of the move or the style, leaving the illegal ones as they are."""
    for option in range(len(features)):
        logit = biases[option] + _dot(query, features[option])
        logits[option] = logit if logits[option] == 0 else logits[option]


@inlined_device_function
def _score_prices(weights: np.ndarray, options: _Options, legal: np.ndarray, logits: np.ndarray) -> None:
    for start in vector_starts(PRICES):
        scores = simd.load(options.price_prior, start)
        for curve in range(PRICE_CURVES):
            scores += weights[curve] * simd.load(options.price_curves[curve], start)
        simd.store(logits, start, simd.where(simd.load_flags(legal, start), scores, ILLEGAL))


@inlined_device_function
def score(index: int, outputs: np.ndarray, options: _Options, short: np.ndarray, prices: np.ndarray) -> None:
    """Write one agent's logits into `short` and `prices`."""
    output = outputs[index]
    logits = short[index]
    move_query, style_query, move_biases, style_biases, price_weights, value = _part_starts(options)
    # Every legal slot begins with a logit of 0, and doing nothing keeps that.
    for head in range(len(logits)):
        for start in vector_starts(logits.shape[1]):
            is_legal = simd.load_flags(options.short_legal[index, head], start)
            simd.store(logits[head], start, simd.where(is_legal, 0, ILLEGAL))

    for pointer in range(options.first_pointer[index], options.first_pointer[index + 1]):
        row = options.rows[as_index(options.pointer_row[pointer])]
        query_start = as_index(options.pointer_query[pointer] % _NUM_POINTING * len(row))
        short.flat[options.pointer_slot[pointer]] = _dot(output[query_start:], row)

    _score_options(output[move_query:], output[move_biases:], options.moves[index], logits[_MOVE_HEAD])
    _score_options(output[style_query:], output[style_biases:], options.styles[index], logits[_STYLE_HEAD])
    for head in range(_NUM_PRICE_HEADS):
        weights = output[price_weights + head * PRICE_CURVES :]
        _score_prices(weights, options, options.price_legal[index, head], prices[index, head])

    if options.token_legal.shape[1]:
        for start in vector_starts(PRICES):
            is_legal = simd.load_flags(options.token_legal[index], start)
            token_logits = simd.where(is_legal, simd.load(output[value + 1 :], start), ILLEGAL)
            simd.store(prices[index, _NUM_PRICE_HEADS], start, token_logits)


@inlined_device_function
def _score_pointers_backward(index: int, options: _Options, logit_grads: np.ndarray, out: np.ndarray) -> None:
    """Write the gradient of each pointing head's query: its pointers' rows, weighted by their logits' gradients."""
    row_width = options.rows.shape[1]
    end = options.first_pointer[index]
    for head in range(_NUM_POINTING):
        # An agent's pointers are in order of head and then of slot, and they begin in slot 1.
        first = end
        while end < options.first_pointer[index + 1] and options.pointer_query[end] % _NUM_POINTING == head:
            end += 1
        query_grad = out[head * row_width : (head + 1) * row_width]
        for start in vector_starts(row_width):
            total = simd.filled(0)
            for pointer in range(first, end):
                row = options.rows[as_index(options.pointer_row[pointer])]
                total += logit_grads[head, 1 + pointer - first] * simd.load(row, start)
            simd.store(query_grad, start, total)


@inlined_device_function
def _score_options_backward(
    features: np.ndarray, logit_grads: np.ndarray, query_grad: np.ndarray, bias_grads: np.ndarray
) -> None:
    num_options, width = features.shape
    for start in vector_starts(width):
        total = simd.filled(0)
        for option in range(num_options):
            total += logit_grads[option] * simd.load(features[option], start)
        simd.store(query_grad[:width], start, total)
    for option in range(num_options):
        bias_grads[option] = logit_grads[option]


@inlined_device_function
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
    logit_grads = short_grad[index]
    move_query, style_query, move_biases, style_biases, price_weights, value = _part_starts(options)
    _score_pointers_backward(index, options, logit_grads, out)
    _score_options_backward(options.moves[index], logit_grads[_MOVE_HEAD], out[move_query:], out[move_biases:])
    _score_options_backward(options.styles[index], logit_grads[_STYLE_HEAD], out[style_query:], out[style_biases:])
    for head in range(_NUM_PRICE_HEADS):
        for curve in range(PRICE_CURVES):
            column = price_weights + head * PRICE_CURVES + curve
            out[column] = _dot(price_grad[index, head], options.price_curves[curve])

    for column in range(rest_grad.shape[1]):
        out[value + column] = rest_grad[index, column]
    for token in range(options.token_legal.shape[1]):
        if options.token_legal[index, token]:
            out[value + 1 + token] += price_grad[index, _NUM_PRICE_HEADS, token]


_SCORE = Kernel(score, _GRAIN)
_SCORE_BACKWARD = Kernel(score_backward, _GRAIN)


class FusedHeads(torch.autograd.Function):
    """The two blocks of logits from the last layer's outputs, and the rest of those, from `value_column` on.

    Only the outputs get a gradient. Passing the rest through here saves splitting them and joining their gradients.
    If `token_legal` [N, tokens] is given, the outputs that follow the value are the logits of those tokens.
    """

    @staticmethod
    def forward(
        context: Any,
        outputs: Tensor,
        batch: SwiftBatch,
        curves: Tensor,
        prior: Tensor,
        value_column: int,
        token_legal: Tensor | None,
    ) -> tuple[Tensor, ...]:
        num_agents, num_short_heads, num_slots = batch.short_legal.shape
        pointer_slot = batch.pointer_slot.numpy()
        first_slots = np.arange(num_agents + 1) * (num_short_heads * num_slots)
        options = _Options(
            short_legal=batch.short_legal.numpy(),
            price_legal=batch.price_legal.numpy(),
            token_legal=np.zeros((num_agents, 0), bool) if token_legal is None else token_legal.numpy(),
            first_pointer=pointer_slot.searchsorted(first_slots),
            pointer_query=batch.pointer_query.numpy(),
            pointer_row=batch.pointer_row.numpy(),
            pointer_slot=pointer_slot,
            rows=batch.rows.contiguous().numpy(),
            moves=batch.moves.contiguous().numpy(),
            styles=batch.styles.contiguous().numpy(),
            price_curves=curves.numpy(),
            price_prior=prior.numpy(),
        )
        context.options = options
        context.shape = outputs.shape

        output_values = outputs.contiguous().numpy()
        num_long_heads = _NUM_PRICE_HEADS if token_legal is None else _NUM_PRICE_HEADS + 1
        short = np.empty(options.short_legal.shape, np.float32)
        prices = np.empty((num_agents, num_long_heads, PRICES), np.float32)
        _SCORE(num_agents, output_values, options, short, prices)
        rest = output_values[:, value_column:].copy()
        return tuple(map(torch.from_numpy, (short, prices, rest)))

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        short_grad, price_grad, rest_grad = (grad.contiguous().numpy() for grad in grads)
        out = np.empty(context.shape, np.float32)
        _SCORE_BACKWARD(len(out), context.options, short_grad, price_grad, rest_grad, out)
        return torch.from_numpy(out), None, None, None, None, None
