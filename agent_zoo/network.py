"""What all networks share: encoder -> LSTM -> twelve heads and a value."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.batch import Batch, PolicyInput
from agent_zoo.core.actions.heads import ActionDistribution, ActionHeads
from agent_zoo.core.actions.slots import Slots
from agent_zoo.settings import Shape


class Encoding(NamedTuple):
    trunk: Tensor  # [N, width]
    targets: Tensor  # a vector of row_width for each of `batch.targets`
    items: Tensor  # the same for each of `batch.items`

    @classmethod
    def of_padded(cls, trunk: Tensor, entities: Tensor, inventory: Tensor, market: Tensor) -> "Encoding":
        """For a network with `wants_padded`: vectors [N, rows, row_width] for nmmo's three tables."""
        return cls(trunk, entities.flatten(0, 1), torch.cat([inventory, market], dim=1).flatten(0, 1))


class SequenceLayout(NamedTuple):
    """How a batch's agents line up in time."""

    grid: Tensor  # [ticks, sequences]: an agent's index. Past a sequence's end it is any.
    cell: Tensor  # [N]: each agent's flat place in the grid


class ModelOutput(NamedTuple):
    choices: ActionDistribution
    value: Tensor  # [N]
    state: Tensor  # [sequences, state_size]
    hidden: Tensor | None = None  # [N, width]: what the heads and the value were read from


class Transitions(NamedTuple):
    """A minibatch of N steps, for auxiliary losses."""

    inputs: Any  # the model's own kind of input, such as a Batch
    output: ModelOutput  # under the present weights, with its gradient
    actions: Tensor  # [N, heads]: what was played, as nmmo's options in the order of Head
    reward: Tensor  # [N]: with the wrapper's bonus
    terminated: Tensor  # [N]: the agent died, or its game was decided
    next_inputs: Any  # the same agents' a tick later. Where `terminated`, the step's own.


class AuxiliaryLoss(NamedTuple):
    per_step: Tensor  # [N]: its mean is logged, without the padding
    weight: float = 1.0  # of that mean in the total loss


class Model(nn.Module):
    """Subclasses add their layers and define `encode`."""

    wants_padded: ClassVar[bool] = False  # fill in `batch.padded`, at a cost in speed
    sends_tokens: ClassVar[bool] = False  # its choices have a third row beside the prices, and so a thirteenth head
    # A class may set these two to False for itself. Its subclasses do not inherit that.
    waits_for_device: ClassVar[bool] = True  # it reads tensors' values into Python, so cannot run as CUDA graphs
    reads_entities: ClassVar[bool] = True  # `batch.entities` and `batch.in_view`
    # Roughly, for each step: what its observer keeps, and what learning from it takes on a GPU
    kept_bytes: ClassVar[int] = 3_000
    working_bytes: ClassVar[int] = 400_000

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.state_size = 2 * shape.lstm_layers * shape.lstm_width
        hidden_width = shape.lstm_width if shape.lstm_layers else shape.width
        self.heads = ActionHeads(hidden_width, shape.row_width)
        self.value = nn.Linear(hidden_width, 1)
        if shape.lstm_layers:
            self.lstm = nn.LSTM(shape.width, shape.lstm_width, shape.lstm_layers)
            for name, parameter in self.lstm.named_parameters():
                (nn.init.zeros_ if "bias" in name else nn.init.orthogonal_)(parameter)

    def _declares(self, name: str) -> bool:
        return bool(vars(type(self)).get(name, True))

    @property
    def fits_cuda_graphs(self) -> bool:
        return not self._declares("waits_for_device")

    @property
    def needs_entities(self) -> bool:
        return self._declares("reads_entities")

    def fit_task_projection(self, vectors: Tensor) -> None:
        """Called once on a new network, with the vectors of the tasks that it will train on."""

    def meet_tasks(self, vectors: Tensor) -> None:
        """`fit_task_projection` under its earlier name. The trainer calls this, so a subclass may define either."""
        self.fit_task_projection(vectors)

    def task_table(self, vectors: Tensor) -> Tensor:
        """What batches carry for each task. Nothing learned may go into it."""
        return vectors

    def gather(self, frame: Any, task_table: Tensor, extras: Mapping[str, np.ndarray]) -> tuple[PolicyInput, Slots]:
        """Return the default input for a frame. This is here only for networks that override it.

        An override is given a NumPy `Frame`, and makes the input in place of the default observer.
        """
        from agent_zoo.core.inputs.gathering import gather

        return gather(frame, task_table, extras, padded=self.wants_padded, in_view=self.needs_entities)

    def encode(self, batch: Batch) -> Encoding:
        raise NotImplementedError

    def before_heads(self, hidden: Tensor) -> Tensor:
        """What the action heads read. The value reads `hidden` itself."""
        return hidden

    def auxiliary_losses(self, steps: Transitions) -> Mapping[str, AuxiliaryLoss]:
        """Losses of the model's own, under the same names every time. A learner adds them to its loss and logs them."""
        return {}

    @property
    def has_auxiliary_losses(self) -> bool:
        return type(self).auxiliary_losses is not Model.auxiliary_losses

    def compile_tiles(self, mode: str) -> None:
        """Only the tile encoder: it does most of the work, and its shape varies in one way alone."""
        if isinstance(tiles := getattr(self, "tiles", None), nn.Module):
            tiles.compile(mode=mode)

    def forward(self, batch: Batch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:
        """Without `sequences`, each agent is a sequence of one tick."""
        encoding = self.encode(batch)
        hidden = encoding.trunk
        if self.state_size:
            hidden, state = self._recur(hidden, state, sequences)
        choices = self.heads(self.before_heads(hidden), torch.cat([encoding.targets, encoding.items]), batch)
        return ModelOutput(choices, self.value(hidden).float().squeeze(1), state, hidden)

    def _recur(self, trunk: Tensor, state: Tensor, sequences: SequenceLayout | None) -> tuple[Tensor, Tensor]:
        memory = state.view(len(state), 2, self.shape.lstm_layers, -1).permute(1, 2, 0, 3).contiguous()
        # In full precision: autocast would run it in float16, which needs loss scaling.
        with torch.autocast("cuda" if trunk.is_cuda else "cpu", enabled=False):
            if not sequences:
                return self._step_cells(trunk.float(), memory)
            outputs, memory = self.lstm(functional.embedding(sequences.grid, trunk).float(), tuple(memory))
        hidden = functional.embedding(sequences.cell, outputs.flatten(0, 1))
        return hidden, torch.stack(memory).permute(2, 0, 1, 3).flatten(1)

    def _step_cells(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One tick. The libraries' kernels are made for long sequences, and take longer over it."""
        layers = []
        for state, weights in zip(memory.unbind(1), self.lstm.all_weights, strict=True):
            layers.append(torch.lstm_cell(hidden, tuple(state), *weights))
            hidden = layers[-1][0]
        return hidden, torch.cat([part for parts in zip(*layers, strict=True) for part in parts], dim=1)


Network = Model  # its name in earlier releases
