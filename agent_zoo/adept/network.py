"""A residual trunk and an LSTM. The task scales and shifts the trunk's input, and adds to every head's query."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.adept.features import DESCRIBE, HEARS, MOVE_WIDTH, STEP, TRUNK_WIDTH, WORDS
from agent_zoo.cpu_heads import ILLEGAL
from agent_zoo.heads import ActionDistribution
from agent_zoo.network import Output, Sequences
from agent_zoo.settings import Shape
from agent_zoo.swift.cpu_heads import MOVE_BIASES, PARTS
from agent_zoo.swift.network import TASK_AXES, Swift, start_orthogonal
from agent_zoo.swift.observer import SwiftBatch, SwiftObserver
from agent_zoo.swift.routes import MOVES
from nmmo_sim.game import PRICES

_OUTPUTS = (sum(PARTS), MOVE_WIDTH, WORDS)  # swift's, a query for its own facts about moves, and the token's logits


class AdeptObserver(SwiftObserver):
    step, describe = STEP, DESCRIBE


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.inner, self.outer = nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width)
        start_orthogonal({self.inner: 2**0.5, self.outer: 0.5})

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.outer(self.inner(self.norm(hidden)).relu_())


class Adept(Swift):
    waits_for_device, sends_tokens = False, True
    kept_bytes, working_bytes = 9_000, 120_000

    def add_layers(self, shape: Shape) -> None:
        self.first = nn.Linear(TRUNK_WIDTH, shape.width)
        self.task = nn.Linear(TASK_AXES, shape.width)
        self.steering = nn.Linear(shape.width, 2 * shape.width + sum(_OUTPUTS), bias=False)
        self.blocks = nn.Sequential(*(_Block(shape.width) for _ in range(shape.options["blocks"])))
        self.norm = nn.LayerNorm(shape.width)
        self.outputs = nn.Linear(shape.width + shape.lstm_width, sum(_OUTPUTS))
        start_orthogonal({self.first: 2**0.5, self.task: 2**0.5, self.steering: 0.1, self.outputs: 0.02})

    def observer(self, task_table: Tensor, place: torch.device) -> AdeptObserver:
        return AdeptObserver(self, task_table, place)

    def forward(self, batch: SwiftBatch, state: Tensor, sequences: Sequences | None = None) -> Output:  # type: ignore[override]
        steering = functional.embedding(batch.task, self.steering(self.task(batch.task_vectors).relu_()))
        scale, shift, for_heads = steering.split([self.shape.width, self.shape.width, sum(_OUTPUTS)], dim=1)
        hidden = torch.addcmul(shift, self.first(batch.own[:, :TRUNK_WIDTH]), 1 + scale).relu_()
        hidden = self.norm(self.blocks(hidden))
        if self.state_size:
            memory, state = self._recur(hidden, state, sequences)
            hidden = torch.cat([hidden, memory.to(hidden.dtype)], dim=1)
        outputs, move_query, words = (self.outputs(hidden) + for_heads).float().split(_OUTPUTS, dim=1)

        moves = (batch.own[:, TRUNK_WIDTH:].view(-1, MOVES, MOVE_WIDTH) * move_query[:, None]).sum(-1)
        outputs = outputs + functional.pad(moves, (MOVE_BIASES, sum(PARTS) - MOVE_BIASES - MOVES))
        (short, prices), value = self.choices_of(outputs, batch)
        # With nobody to hear it, it has one token, which keeps that choice's noise out of the gradient.
        may_say = (batch.own[:, HEARS, None] > 0) | (torch.arange(WORDS, device=words.device) == 0)
        tokens = functional.pad(words.where(may_say, ILLEGAL), (0, PRICES - WORDS), value=ILLEGAL)
        return Output(ActionDistribution(short, torch.cat([prices, tokens[:, None]], dim=1)), value, state, hidden)
