"""adept's network: a residual trunk whose first layer the task scales and shifts, an LSTM, and swift's heads."""

import logging

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.adept import fields
from agent_zoo.adept.fields import FOR_CRITIC, HEARS, MOVE_WIDTH, OWN_WIDTH, ROW_WIDTH, STYLE_WIDTH, WORDS
from agent_zoo.adept.goals import GOAL_WIDTH, read_goals
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.matrix_products import Linear
from agent_zoo.core.steady_weights import derived_from
from agent_zoo.network import ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.cpu_heads import output_parts
from agent_zoo.swift.network import RELU_GAIN, TASK_AXES, Swift, start_orthogonal
from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH
from nmmo_sim.actions import Head

log = logging.getLogger(__name__)

_CRITIC_WIDTH = OWN_WIDTH - FOR_CRITIC

# An untrained network leans towards what serves its task, or it would seldom get far enough to be paid for that.
# These are the first biases of the queries, by the feature that they multiply.
_INITIAL_MOVE_LEANING = {"way": 2.0, "source": 1.0, "prey": 1.0, "deeper": 1.0}
_INITIAL_STYLE_LEANING = {"wanted": 2.0}
_INITIAL_POINTER_LEANING = {
    (Head.USE_ITEM, fields.USE_NOW): 3.0,
    (Head.DESTROY_ITEM, fields.JUNK): 4.0,
    (Head.SELL_ITEM, fields.WANTED): -3.0,
    (Head.SELL_ITEM, fields.GOOD_TOOL): -3.0,
    (Head.BUY_ITEM, fields.WANTED): 3.0,
    (Head.BUY_ITEM, fields.GOOD_TOOL): 3.0,
    (Head.ATTACK_TARGET, fields.PREY): 1.0,
}


class _ResidualBlock(nn.Module):
    """Two dense layers after a layer norm, whose output is added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.inner = Linear(width, width)
        self.outer = Linear(width, width)
        start_orthogonal({self.inner: RELU_GAIN, self.outer: 0.5})

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.outer(self.inner(self.norm(hidden)).relu_())


class Adept(Swift):
    """swift's network with a deeper trunk, a head for messages, and a value that is told the task's progress.

    The task conditions the first layer as in FiLM (Perez et al., 2018, "FiLM: Visual Reasoning with a General
    Conditioning Layer").
    """

    waits_for_device = False
    sends_tokens = True
    kept_bytes = 10_000
    working_bytes = 120_000
    scratch_bytes = 16_500
    parts = output_parts(ROW_WIDTH, MOVE_WIDTH, STYLE_WIDTH)

    def add_layers(self, shape: Shape) -> None:
        self.first = Linear(FOR_CRITIC, shape.width)  # It reads the features before those for the critic.
        self.task = Linear(TASK_AXES, 2 * shape.width, bias=False)
        self.blocks = nn.Sequential(*(_ResidualBlock(shape.width) for _ in range(shape.options["blocks"])))
        self.norm = nn.LayerNorm(shape.width)
        # The last layer gives swift's parts, the token's logits, and a weight for each of the critic's features.
        self.outputs = Linear(shape.width + shape.lstm_width, sum(self.parts) + WORDS + _CRITIC_WIDTH)
        start_orthogonal({self.first: RELU_GAIN, self.task: 0.25, self.outputs: 0.02})
        self._lean_towards_goal()

    def _lean_towards_goal(self) -> None:
        for (head, column), leaning in _INITIAL_POINTER_LEANING.items():
            self.query_bias(head)[column] = leaning
        _, move_query, style_query, *_ = self.outputs.bias.detach()[: sum(self.parts)].split(self.parts)
        for name, leaning in _INITIAL_MOVE_LEANING.items():
            move_query[fields.column_of(fields.MOVE_FACTS, name)] = leaning
        for name, leaning in _INITIAL_STYLE_LEANING.items():
            style_query[fields.column_of(fields.STYLE_FACTS, name)] = leaning

    def fit_task_projection(self, vectors: Tensor) -> None:
        """Do what swift does, and warn if no goal can be read from these tasks."""
        super().fit_task_projection(vectors)
        # The vector of a game's own task is mostly zeros, and is not meant to be read.
        is_encoded = (vectors != 0).float().mean(1) > 0.5
        encoded = vectors[is_encoded].numpy(force=True)
        if self.shape.options["reads_goal"] and len(encoded) and not read_goals(encoded).view("f4").any():
            log.warning(
                "adept can read no goal from these tasks' vectors, so policy.reads_goal and the shaping that follows "
                "from the task have no effect. They need the built-in encoder, and an env.task_size of %d or more.",
                MIN_READABLE_WIDTH,
            )

    def task_table(self, vectors: Tensor) -> Tensor:
        """Return swift's projection of each task, followed by its `GOAL`, which is blank without `reads_goal`."""
        goals = read_goals(vectors.numpy(force=True)).view("f4").reshape(-1, GOAL_WIDTH)
        if not self.shape.options["reads_goal"]:
            goals[:] = 0
        return torch.cat([super().task_table(vectors), torch.from_numpy(goals).to(vectors.device)], dim=1)

    def _encode_tasks(self, task_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scale [tasks, width] that each task gives the first layer, and the shift."""
        projections = task_vectors[:, :TASK_AXES] * self.shape.options["task_gain"]
        scale_changes, shifts = self.task(projections).chunk(2, dim=1)
        return 1 + scale_changes, shifts.contiguous()

    def forward(self, batch: SwiftBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        scales, shifts = derived_from(batch.task_vectors, self._encode_tasks)
        scale = functional.embedding(batch.task, scales)
        shift = functional.embedding(batch.task, shifts)
        hidden = torch.addcmul(shift, self.first(batch.own[:, :FOR_CRITIC]), scale).relu_()
        hidden = self.norm(self.blocks(hidden))
        hidden, state = self.with_memory(hidden, state, sequences)
        choices, value = self.read_outputs(self.outputs(hidden).float(), batch)
        return ModelOutput(choices, value, state, hidden)

    def read_outputs(self, outputs: Tensor, batch: SwiftBatch) -> tuple[ActionDistribution, Tensor]:
        """Return the action distribution with the token, and the value estimate, from the last layer's outputs."""
        choices, rest = self.choices_and_rest(outputs, batch, _legal_words(batch))
        value, _, critic_weights = rest.split([1, WORDS, _CRITIC_WIDTH], dim=1)
        return choices, value[:, 0] + (critic_weights * batch.own[:, FOR_CRITIC:]).sum(1)


def _legal_words(batch: SwiftBatch) -> Tensor:
    """Return the words [N, WORDS] that each agent may say."""
    # With nobody to hear it, an agent has only the first word, which keeps that choice's noise out of the gradient.
    is_heard = batch.own[:, HEARS, None] > 0
    is_first_word = torch.arange(WORDS, device=is_heard.device) == 0
    return is_heard | is_first_word
