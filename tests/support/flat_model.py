"""A model and a store for observations that are plain vectors, as other environments than Neural MMO give."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.inputs.padding import bucket, pad_rows
from agent_zoo.core.inputs.store import ObservationStore
from agent_zoo.network import Model, ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from nmmo_common.compute.tensors import CPU, RecordTensor, RowBuffer

# All that a learner reads of an agent's record.
_AGENT_DTYPE = np.dtype([("team_size", "i2")])


@dataclass(frozen=True)
class FlatBatch:
    """The input of a `FlatModel`."""

    vector: Tensor  # [N, inputs]
    legal: Tensor  # bool [N, heads, options]
    seat: Tensor  # 0 for padding


class FlatModel(Model):
    """A dense layer, and then an LSTM or a second dense layer."""

    def __init__(self, inputs: int, heads: int, options: int, width: int, recurrent: bool) -> None:
        lstm_width = width if recurrent else 0
        super().__init__(Shape(width, row_width=1, task_width=1, lstm_width=lstm_width, lstm_layers=int(recurrent)))
        del self.heads  # Those are Neural MMO's.
        self.inputs = inputs
        self.choices = (heads, options)
        second = [] if recurrent else [nn.Linear(width, width), nn.ReLU()]
        self.trunk = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), *second)
        self.logits = nn.Linear(width, heads * options)
        for layer in (self.logits, self.value):
            nn.init.orthogonal_(layer.weight, 0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, batch: Any, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:
        hidden = self.trunk(batch.vector)
        if self.state_size:
            memory, state = self._recur(hidden, state, sequences)
            hidden = hidden + memory
        logits = self.logits(hidden).float().view(-1, *self.choices).where(batch.legal, ILLEGAL)
        no_price_heads = logits[:, :0]
        value = self.value(hidden).float()[:, 0]
        return ModelOutput(ActionDistribution(logits, no_price_heads), value, state)


class FlatStore(ObservationStore):
    """A store that is handed vectors by its collector, and never a frame."""

    def __init__(self, observer: Observer) -> None:
        super().__init__(observer)
        model: Any = observer.network
        self.buffers = {
            "agents": RowBuffer(RecordTensor.zeros(0, _AGENT_DTYPE, CPU)),
            "vectors": RowBuffer(torch.zeros(0, model.inputs)),
            "legal": RowBuffer(torch.zeros(0, *model.choices, dtype=torch.bool)),
        }

    def observe(self, frame: Any) -> Any:
        raise NotImplementedError

    def keep(self, vectors: Tensor, legal: Tensor, team_size: int) -> FlatBatch:
        """Keep each row as an observation, and return them as a batch without padding."""
        self.buffers["agents"].extend(len(vectors))["team_size"].fill_(team_size)
        parts = self.buffers["vectors"].append(vectors), self.buffers["legal"].append(legal), torch.ones(len(vectors))
        return FlatBatch(*(part.to(self.task_table.device) for part in parts))

    def append_from(self, source: Self, steps: Tensor) -> None:
        self.buffers["agents"].append(source.agents.take(steps))
        for name in ("vectors", "legal"):
            self.buffers[name].append(source.buffers[name].rows.index_select(0, steps))

    def batch(self, steps: Tensor) -> Any:
        device = self.task_table.device
        parts = self.buffers["vectors"].rows[steps], self.buffers["legal"].rows[steps], torch.ones(len(steps))
        return FlatBatch(*(pad_rows(part, bucket(len(steps), device)).to(device) for part in parts))
