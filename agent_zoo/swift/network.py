"""Two dense layers and a small LSTM. Every choice, moves included, is a query against the options' features."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.core.actions.heads import ActionDistribution, assemble_logits, pointer_scores
from agent_zoo.core.actions.slots import POINTING_HEADS
from agent_zoo.network import Model, ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.cpu_heads import PRICE_CURVES, FusedHeads, output_parts
from agent_zoo.swift.features import MOVE_WIDTH, OWN_WIDTH, STYLE_WIDTH
from agent_zoo.swift.rows import ROW_WIDTH
from nmmo_sim.actions import Head
from nmmo_sim.game import PRICES

TASK_AXES = 128
# An agent that gave and threw things away at random would never hold anything long enough to learn its use.
_FIRST_RELUCTANCE = {Head.DESTROY_ITEM: 6, Head.GIVE_ITEM: 5, Head.GOLD_TARGET: 5, Head.SELL_ITEM: 4, Head.BUY_ITEM: 3}


def _price_curves() -> tuple[Tensor, Tensor]:
    """Bumps along the logarithm of the price, so that near prices are learned together, and a prior for low ones."""
    log_price = torch.arange(1, PRICES + 1).log()
    position = log_price / log_price[-1] * (PRICE_CURVES - 1)
    return torch.exp(-((position - torch.arange(PRICE_CURVES)[:, None]) ** 2)), -2 * log_price


def start_orthogonal(gains: Mapping[nn.Linear, float]) -> None:
    for layer, gain in gains.items():
        nn.init.orthogonal_(layer.weight, gain)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


class Swift(Model):
    waits_for_device = False
    kept_bytes, working_bytes = 8_000, 80_000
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
        row_width = self.parts[0] // len(POINTING_HEADS)
        for head, reluctance in _FIRST_RELUCTANCE.items():  # a row's first number is always 1
            self.outputs.bias.detach()[POINTING_HEADS.index(head) * row_width] = -reluctance

        self.register_buffer("task_mean", torch.zeros(shape.task_width))
        self.register_buffer("task_axes", torch.randn(shape.task_width, TASK_AXES) / shape.task_width**0.5)
        for name, constant in zip(("price_curves", "price_prior"), _price_curves(), strict=True):
            self.register_buffer(name, constant, persistent=False)

    def add_layers(self, shape: Shape) -> None:
        self.first = nn.Linear(OWN_WIDTH, shape.width)
        self.task = nn.Linear(TASK_AXES, 2 * shape.width, bias=False)
        self.second = nn.Linear(shape.width, shape.width)
        self.outputs = nn.Linear(shape.width + shape.lstm_width, sum(self.parts))
        start_orthogonal({self.first: 2**0.5, self.task: 0.5, self.second: 2**0.5, self.outputs: 0.02})

    def fit_task_projection(self, vectors: Tensor) -> None:
        """Keep the axes along which the training tasks differ most, so that any encoder's vectors are well scaled."""
        centred = vectors.double() - vectors.double().mean(0)
        _, spreads, axes = torch.linalg.svd(centred, full_matrices=False)
        kept = int((spreads[:TASK_AXES] > 1e-3 * spreads[0]).sum())
        self.task_mean.copy_(vectors.mean(0))
        if kept:
            typical_length = spreads[:kept].square().sum().div(len(vectors)).sqrt()
            self.task_axes[:, :kept] = axes[:kept].T
            self.task_axes *= 4 / float(typical_length)

    def task_table(self, vectors: Tensor) -> Tensor:
        return (vectors - self.task_mean) @ self.task_axes

    def forward(self, batch: SwiftBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        for_first, for_second = functional.embedding(batch.task, self.task(batch.task_vectors)).chunk(2, dim=1)
        hidden = self.first(batch.own).add_(for_first).relu_()
        hidden = self.second(hidden).add_(for_second).relu_()
        if self.state_size:
            memory, state = self._recur(hidden, state, sequences)
            hidden = torch.cat([hidden, memory.to(hidden.dtype)], dim=1)
        return ModelOutput(*self.choices_of(self.outputs(hidden).float(), batch), state, hidden)

    def choices_of(self, outputs: Tensor, batch: SwiftBatch) -> tuple[ActionDistribution, Tensor]:
        """Also the value."""
        if not outputs.is_cpu:
            return self.heads_of(outputs, batch)
        short, prices, value = FusedHeads.apply(outputs, batch, self.price_curves, self.price_prior)
        return ActionDistribution(short, prices), value

    def heads_of(self, outputs: Tensor, batch: SwiftBatch) -> tuple[ActionDistribution, Tensor]:
        queries, move_query, style_query, move, style, prices, value = outputs.split(self.parts, 1)
        with torch.autocast("cuda", enabled=False):
            move = move + (batch.moves * move_query[:, None]).sum(-1)
            style = style + (batch.styles * style_query[:, None]).sum(-1)
            prices = torch.addmm(self.price_prior, prices.reshape(-1, PRICE_CURVES), self.price_curves)
        scores = pointer_scores(queries.reshape(-1, batch.rows.shape[1]), batch.rows, batch)
        return assemble_logits(scores, style, move, prices.view(-1, 2, PRICES), batch), value.squeeze(1)
