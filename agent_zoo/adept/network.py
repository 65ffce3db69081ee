"""A residual trunk and an LSTM. The task scales and shifts the trunk's first layer."""

import logging

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.adept import fields
from agent_zoo.adept.fields import FOR_CRITIC, HEARS, MOVE_WIDTH, ROW_WIDTH, STYLE_WIDTH, WORDS
from agent_zoo.adept.goals import GOAL_WIDTH, read_goals
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import POINTING_HEADS
from agent_zoo.network import ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.cpu_heads import output_parts
from agent_zoo.swift.network import TASK_AXES, Swift, start_orthogonal
from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH
from nmmo_sim.actions import Head
from nmmo_sim.game import PRICES

log = logging.getLogger(__name__)

# An untrained network leans towards what serves its task, or it would seldom get far enough to be paid for that.
_FIRST_LEANING_OF_MOVES = {"way": 2.0, "source": 1.0, "prey": 1.0, "deeper": 1.0}
_FIRST_LEANING_OF_POINTERS = {
    (Head.USE_ITEM, fields.USE_NOW): 3.0,
    (Head.DESTROY_ITEM, fields.JUNK): 4.0,
    (Head.SELL_ITEM, fields.WANTED): -3.0,
    (Head.SELL_ITEM, fields.GOOD_TOOL): -3.0,
    (Head.BUY_ITEM, fields.WANTED): 3.0,
    (Head.BUY_ITEM, fields.GOOD_TOOL): 3.0,
    (Head.ATTACK_TARGET, fields.PREY): 1.0,
}


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.inner, self.outer = nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width)
        start_orthogonal({self.inner: 2**0.5, self.outer: 0.5})

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.outer(self.inner(self.norm(hidden)).relu_())


class Adept(Swift):
    waits_for_device, sends_tokens = False, True
    kept_bytes, working_bytes = 10_000, 120_000
    parts = output_parts(ROW_WIDTH, MOVE_WIDTH, STYLE_WIDTH)

    def add_layers(self, shape: Shape) -> None:
        self.first = nn.Linear(FOR_CRITIC, shape.width)
        self.task = nn.Linear(TASK_AXES, 2 * shape.width, bias=False)
        self.blocks = nn.Sequential(*(_Block(shape.width) for _ in range(shape.options["blocks"])))
        self.norm = nn.LayerNorm(shape.width)
        # After swift's parts: the token's logits, and the value of what is left of the task
        self._outputs = (sum(self.parts), WORDS, 2)
        self.outputs = nn.Linear(shape.width + shape.lstm_width, sum(self._outputs))
        start_orthogonal({self.first: 2**0.5, self.task: 0.25, self.outputs: 0.02})
        pointers, moves, styles = self.outputs.bias.detach()[: sum(self.parts[:3])].split(self.parts[:3])
        for (head, column), leaning in _FIRST_LEANING_OF_POINTERS.items():
            pointers.view(-1, ROW_WIDTH)[POINTING_HEADS.index(head), column] = leaning
        for name, leaning in _FIRST_LEANING_OF_MOVES.items():
            moves[fields.column_of(fields.MOVE_FACTS, name)] = leaning
        styles[fields.column_of(fields.STYLE_FACTS, "wanted")] = 2.0

    def fit_task_projection(self, vectors: Tensor) -> None:
        super().fit_task_projection(vectors)
        encoded = vectors[(vectors != 0).float().mean(1) > 0.5].numpy(force=True)  # a game's own task is mostly zeros
        if self.shape.options["reads_goal"] and len(encoded) and not read_goals(encoded).view("f4").any():
            log.warning(
                "adept can read no goal from these tasks' vectors, so policy.reads_goal and the shaping that follows "
                "from the task have no effect. They need the built-in encoder, and an env.task_size of %d or more.",
                MIN_READABLE_WIDTH,
            )

    def task_table(self, vectors: Tensor) -> Tensor:
        """Swift's, and then each task's GOAL."""
        goals = torch.from_numpy(read_goals(vectors.numpy(force=True)).view("f4").reshape(-1, GOAL_WIDTH))
        return torch.cat([super().task_table(vectors), goals.to(vectors.device) * self.shape.options["reads_goal"]], 1)

    def forward(self, batch: SwiftBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        by_task = self.task(batch.task_vectors[:, :TASK_AXES]) * self.shape.options["task_gain"]
        scale, shift = functional.embedding(batch.task, by_task).chunk(2, dim=1)
        hidden = torch.addcmul(shift, self.first(batch.own[:, :FOR_CRITIC]), 1 + scale).relu_()
        hidden = self.norm(self.blocks(hidden))
        if self.state_size:
            memory, state = self._recur(hidden, state, sequences)
            hidden = torch.cat([hidden, memory.to(hidden.dtype)], dim=1)
        outputs, words, task_value = self.outputs(hidden).float().split(self._outputs, dim=1)
        (short, prices), value = self.choices_of(outputs.contiguous(), batch)
        value = value + (task_value * batch.own[:, FOR_CRITIC:]).sum(1)
        # With nobody to hear it, it has one token, which keeps that choice's noise out of the gradient.
        may_say = (batch.own[:, HEARS, None] > 0) | (torch.arange(WORDS, device=words.device) == 0)
        tokens = functional.pad(words.where(may_say, ILLEGAL), (0, PRICES - WORDS), value=ILLEGAL)
        return ModelOutput(ActionDistribution(short, torch.cat([prices, tokens[:, None]], dim=1)), value, state, hidden)
