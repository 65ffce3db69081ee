"""From swift's last layer to its logits and value, in one pass on the CPU. `Swift.heads_of` is the plain version."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.slots import POINTING_HEADS
from agent_zoo.swift.observer import SwiftBatch
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.rows import STYLES
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU, launch_kernel
from nmmo_sim.game import PRICES

PRICE_CURVES = 8
_POINTING = len(POINTING_HEADS)
_STYLE_HEAD, _MOVE_HEAD = _POINTING, _POINTING + 1
_GRAIN = 256


def output_parts(row_width: int, move_width: int, style_width: int) -> tuple[int, ...]:
    """The last layer's: queries for the pointers, the moves and the styles; their biases; prices; the value."""
    return _POINTING * row_width, move_width, style_width, MOVES, STYLES, 2 * PRICE_CURVES, 1


class _Options(NamedTuple):
    short_legal: Any
    price_legal: Any
    first_pointer: Any  # by agent
    pointer_row: Any
    rows: Any
    moves: Any
    styles: Any
    price_curves: Any
    price_prior: Any


@register_jitable(_nrt=False, fastmath={"reassoc", "contract"})  # so that it sums eight at a time
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = np.float32(0)
    for i in range(count):
        total += left[i] * right[i]
    return total  # type: ignore[return-value]


@device_function
def _add(target: np.ndarray, weight: float, source: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] += weight * source[i]


@device_function
def _past_last_legal(allowed: np.ndarray) -> int:
    end = 0
    for price in range(PRICES):
        end = max(end, (price + 1) * allowed[price])
    return end


@device_function
def _starts(options: _Options) -> tuple[int, int, int, int, int]:
    """Of the second to the sixth of `output_parts`."""
    move_query = _POINTING * options.rows.shape[1]
    style_query = move_query + options.moves.shape[2]
    move = style_query + options.styles.shape[2]
    return move_query, style_query, move, move + MOVES, move + MOVES + STYLES


@device_function
def score(index: int, outputs: np.ndarray, options: _Options, short: np.ndarray, prices: np.ndarray) -> None:
    own, legal, logits, pointer = outputs[index], options.short_legal[index], short[index], options.first_pointer[index]
    move_query, style_query, move_bias, style_bias, curves = _starts(options)
    row_width, move_width, style_width = options.rows.shape[1], options.moves.shape[2], options.styles.shape[2]
    for head in range(len(logits)):
        for slot in range(logits.shape[1]):
            logits[head, slot] = 0 if legal[head, slot] else ILLEGAL
    for head in range(_POINTING):
        slot = 1
        while slot < legal.shape[1] and legal[head, slot]:
            logits[head, slot] = _dot(own[head * row_width :], options.rows[options.pointer_row[pointer]], row_width)
            slot, pointer = slot + 1, pointer + 1
    for move in range(MOVES):
        if legal[_MOVE_HEAD, move]:
            logits[_MOVE_HEAD, move] = own[move_bias + move] + _dot(
                own[move_query:], options.moves[index, move], move_width
            )
    for style in range(STYLES):
        if legal[_STYLE_HEAD, style]:
            product = _dot(own[style_query:], options.styles[index, style], style_width)
            logits[_STYLE_HEAD, style] = own[style_bias + style] + product
    for head in range(2):
        out, allowed = prices[index, head], options.price_legal[index, head]
        end = _past_last_legal(allowed)
        for price in range(end):
            out[price] = options.price_prior[price]
        for curve in range(PRICE_CURVES):
            _add(out, own[curves + head * PRICE_CURVES + curve], options.price_curves[curve], end)
        for price in range(PRICES):
            out[price] = out[price] if allowed[price] else ILLEGAL


@device_function
def unscore(
    index: int, options: _Options, short: np.ndarray, prices: np.ndarray, value: np.ndarray, outputs: np.ndarray
) -> None:
    """`score` backwards: these are gradients. Those of illegal slots are taken to be 0, as a softmax makes them."""
    own, legal, grads, pointer = outputs[index], options.short_legal[index], short[index], options.first_pointer[index]
    move_query, style_query, move_bias, style_bias, curves = _starts(options)
    row_width, move_width, style_width = options.rows.shape[1], options.moves.shape[2], options.styles.shape[2]
    for i in range(move_bias):
        own[i] = 0
    for head in range(_POINTING):
        slot = 1
        while slot < legal.shape[1] and legal[head, slot]:
            _add(own[head * row_width :], grads[head, slot], options.rows[options.pointer_row[pointer]], row_width)
            slot, pointer = slot + 1, pointer + 1
    for move in range(MOVES):
        own[move_bias + move] = grads[_MOVE_HEAD, move]
        _add(own[move_query:], grads[_MOVE_HEAD, move], options.moves[index, move], move_width)
    for style in range(STYLES):
        own[style_bias + style] = grads[_STYLE_HEAD, style]
        _add(own[style_query:], grads[_STYLE_HEAD, style], options.styles[index, style], style_width)
    for head in range(2):
        end = _past_last_legal(options.price_legal[index, head])
        for curve in range(PRICE_CURVES):
            own[curves + head * PRICE_CURVES + curve] = _dot(prices[index, head], options.price_curves[curve], end)
    own[-1] = value[index]


_SCORE, _UNSCORE = Kernel(score, _GRAIN), Kernel(unscore, _GRAIN)


class FusedHeads(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, batch: SwiftBatch, curves: Tensor, prior: Tensor) -> tuple[Tensor, ...]:
        legal = batch.short_legal, batch.price_legal
        first_pointer = torch.searchsorted(batch.pointer_slot, torch.arange(len(outputs)) * legal[0].stride(0))
        options = _Options(
            *legal, first_pointer, batch.pointer_row, batch.rows, batch.moves, batch.styles, curves, prior
        )
        context.options, context.shape = options, outputs.shape
        short, prices = (outputs.new_empty(flags.shape) for flags in legal)
        launch_kernel(_SCORE, CPU, len(outputs), outputs.detach(), options, short, prices)
        return short, prices, outputs[:, -1].clone()

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        outputs = grads[0].new_empty(context.shape)
        launch_kernel(_UNSCORE, CPU, len(outputs), context.options, *(grad.contiguous() for grad in grads), outputs)
        return outputs, None, None, None
