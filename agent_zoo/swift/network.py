"""swift's network: two dense layers and a small LSTM, whose last layer gives queries for the options' features."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.core.actions.heads import ActionDistribution, assemble_logits, pointer_scores, with_tokens
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS
from agent_zoo.core.cpu_lstm import run_lstm, suits_cpu_lstm
from agent_zoo.core.matrix_products import Linear
from agent_zoo.core.steady_weights import derived_from
from agent_zoo.network import Model, ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.cpu_heads import PRICE_CURVES, FusedHeads, output_parts
from agent_zoo.swift.fields import MOVE_WIDTH, OWN_WIDTH, ROW_WIDTH, STYLE_WIDTH
from nmmo_sim.actions import Head
from nmmo_sim.game import PRICES

TASK_AXES = 128  # A task's vector is projected onto so many principal components.
RELU_GAIN = 2**0.5

_MIN_RELATIVE_SPREAD = 1e-3  # A component with less of the first one's singular value is only noise.
_TASK_LENGTH = 4  # The root mean square length of a projected training task.
# How far below doing nothing these heads' logits start. An agent that gave and threw things away at random would never
# hold anything long enough to learn its use.
_INITIAL_RELUCTANCE = {
    Head.DESTROY_ITEM: 6,
    Head.GIVE_ITEM: 5,
    Head.GOLD_TARGET: 5,
    Head.SELL_ITEM: 4,
    Head.BUY_ITEM: 3,
}


def start_orthogonal(gains: Mapping[nn.Linear, float]) -> None:
    """Initialize each layer with an orthogonal matrix times its gain, and a bias of zero."""
    for layer, gain in gains.items():
        nn.init.orthogonal_(layer.weight, gain)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def _price_curves_and_prior() -> tuple[Tensor, Tensor]:
    """Return the curves [curves, prices] that a price head mixes, and logits [prices] that favour low prices.

    The curves are bumps along the logarithm of the price, so that near prices are learned together.
    """
    log_price = torch.arange(1, PRICES + 1).log()
    position = log_price / log_price[-1] * (PRICE_CURVES - 1)
    centres = torch.arange(PRICE_CURVES)[:, None]
    return torch.exp(-((position - centres) ** 2)), -2 * log_price


class Swift(Model):
    """A network that scores every option, moves included, by the dot product of a query with the option's features.

    So what it learns about one direction or item holds for all. One last layer gives all the queries and the value,
    in place of `Model`'s heads.
    """

    waits_for_device = False
    kept_bytes = 8_000
    working_bytes = 80_000
    parts = output_parts(ROW_WIDTH, MOVE_WIDTH, STYLE_WIDTH)

    outputs: nn.Linear
    task_mean: Tensor
    task_axes: Tensor
    price_curves: Tensor
    price_prior: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        del self.heads, self.value
        self.add_layers(shape)
        # A row's first feature is always 1, so that entry of a query is added to all of its head's pointers.
        for head, reluctance in _INITIAL_RELUCTANCE.items():
            self.query_bias(head)[0] = -reluctance

        self.register_buffer("task_mean", torch.zeros(shape.task_width))
        self.register_buffer("task_axes", torch.randn(shape.task_width, TASK_AXES) / shape.task_width**0.5)
        curves, prior = _price_curves_and_prior()
        self.register_buffer("price_curves", curves, persistent=False)
        self.register_buffer("price_prior", prior, persistent=False)

    def add_layers(self, shape: Shape) -> None:
        """Create the trunk's layers, and the last layer `outputs`."""
        self.first = Linear(OWN_WIDTH, shape.width)
        self.task = Linear(TASK_AXES, 2 * shape.width, bias=False)
        self.second = Linear(shape.width, shape.width)
        self.outputs = Linear(shape.width + shape.lstm_width, sum(self.parts))
        start_orthogonal({self.first: RELU_GAIN, self.task: 0.5, self.second: RELU_GAIN, self.outputs: 0.02})

    def query_bias(self, head: Head) -> Tensor:
        """Return the last layer's bias for a pointing head's query, as a view in which to set first preferences."""
        biases = self.outputs.bias.detach()[: self.parts.pointer_queries]
        return biases.view(len(POINTING_HEADS), -1)[POINTING_HEADS.index(head)]

    def fit_task_projection(self, vectors: Tensor) -> None:
        """Find the principal components of the training tasks, so that any encoder's vectors come out well scaled."""
        centred = vectors.double() - vectors.double().mean(0)
        _, spreads, axes = torch.linalg.svd(centred, full_matrices=False)
        num_axes = int((spreads[:TASK_AXES] > _MIN_RELATIVE_SPREAD * spreads[0]).sum())
        self.task_mean.copy_(vectors.mean(0))
        if num_axes:
            typical_length = spreads[:num_axes].square().sum().div(len(vectors)).sqrt()
            self.task_axes[:, :num_axes] = axes[:num_axes].T  # Any further axes stay random.
            self.task_axes *= _TASK_LENGTH / float(typical_length)

    def task_table(self, vectors: Tensor) -> Tensor:
        return (vectors - self.task_mean) @ self.task_axes

    def _encode_tasks(self, task_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the bias [tasks, width] that each task adds to the first layer, and that for the second."""
        first_biases, second_biases = self.task(task_vectors).chunk(2, dim=1)
        return first_biases.contiguous(), second_biases.contiguous()

    def forward(self, batch: SwiftBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        first_biases, second_biases = derived_from(batch.task_vectors, self._encode_tasks)
        hidden = self.first(batch.own).add_(functional.embedding(batch.task, first_biases)).relu_()
        hidden = self.second(hidden).add_(functional.embedding(batch.task, second_biases)).relu_()
        hidden, state = self.with_memory(hidden, state, sequences)
        choices, value = self.choices_of(self.outputs(hidden).float(), batch)
        return ModelOutput(choices, value, state, hidden)

    def with_memory(self, trunk: Tensor, state: Tensor, sequences: SequenceLayout | None) -> tuple[Tensor, Tensor]:
        """Return the trunk with the LSTM's output beside it, if there is an LSTM, and the next recurrent state."""
        if not self.state_size:
            return trunk, state
        memory, state = self._recur(trunk, state, sequences)
        return torch.cat([trunk, memory.to(trunk.dtype)], dim=1), state

    def _recur(self, trunk: Tensor, state: Tensor, sequences: SequenceLayout | None) -> tuple[Tensor, Tensor]:
        if not suits_cpu_lstm(self.lstm, state):
            return super()._recur(trunk, state, sequences)
        if not sequences:
            return run_lstm(self.lstm, trunk, state)
        outputs, state = run_lstm(self.lstm, functional.embedding(sequences.grid.flatten(), trunk), state)
        return functional.embedding(sequences.cell, outputs), state

    def choices_of(self, outputs: Tensor, batch: SwiftBatch) -> tuple[ActionDistribution, Tensor]:
        """Return the action distribution and the value estimate, from the last layer's outputs."""
        choices, rest = self.choices_and_rest(outputs, batch)
        return choices, rest[:, 0]

    def choices_and_rest(
        self, outputs: Tensor, batch: SwiftBatch, token_legal: Tensor | None = None
    ) -> tuple[ActionDistribution, Tensor]:
        """Return the action distribution, and the other outputs: the value, and any that a subclass puts after it.

        A network that sends tokens gives `token_legal` [N, tokens], and puts their logits just after the value.
        """
        value_column = sum(self.parts) - 1
        if outputs.is_cpu:
            curves = self.price_curves
            short, prices, rest = FusedHeads.apply(outputs, batch, curves, self.price_prior, value_column, token_legal)
            return ActionDistribution(short, prices), rest

        choices, _ = self.plain_heads(outputs[:, : value_column + 1], batch)
        rest = outputs[:, value_column:]
        if token_legal is not None:
            choices = with_tokens(choices, rest[:, 1 : 1 + token_legal.shape[1]], token_legal)
        return choices, rest

    def plain_heads(self, outputs: Tensor, batch: SwiftBatch) -> tuple[ActionDistribution, Tensor]:
        """Do what `choices_of` does with torch's operations, which run on any device."""
        queries, move_query, style_query, move_bias, style_bias, price_weights, value = outputs.split(self.parts, 1)
        with torch.autocast("cuda", enabled=False):
            move = move_bias + (batch.moves * move_query[:, None]).sum(-1)
            style = style_bias + (batch.styles * style_query[:, None]).sum(-1)
            prices = torch.addmm(self.price_prior, price_weights.reshape(-1, PRICE_CURVES), self.price_curves)
        scores = pointer_scores(queries.reshape(-1, batch.rows.shape[1]), batch.rows, batch)
        choices = assemble_logits(scores, style, move, prices.view(-1, len(PRICE_HEADS), PRICES), batch)
        return choices, value.squeeze(1)
