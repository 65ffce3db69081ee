"""`Model`, the base class of networks: an encoder, an optional LSTM, twelve action heads and a value.

A new network needs only its layers and `encode`, which turns a `Batch` into an `Encoding`. The widths that `Encoding`
names are those of the network's `Shape`. N is the number of steps in a batch, with padding. swift and adept have
another kind of input, and override `forward` instead.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.batch import Batch, PolicyInput
from agent_zoo.core.actions.heads import ActionDistribution, ActionHeads, TokenHead
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.matrix_products import suits_onednn
from agent_zoo.settings import Shape
from nmmo_sim.actions import TOKENS

_MIN_AGENTS_FOR_ONEDNN = 100  # With fewer, it takes longer to lay out the LSTM's weights than it saves.


class Encoding(NamedTuple):
    """What `Model.encode` returns: a vector for each agent, and one for each row that a head can point at.

    Attributes:
        trunk: [N, width].
        targets: [rows, row_width]. A vector for each of `batch.targets`.
        items: [rows, row_width]. A vector for each of `batch.items`.
    """

    trunk: Tensor
    targets: Tensor
    items: Tensor

    @classmethod
    def of_padded(cls, trunk: Tensor, entities: Tensor, inventory: Tensor, market: Tensor) -> "Encoding":
        """Return the encoding of a network that sets `wants_padded`, from vectors for nmmo's three tables.

        Args:
            trunk: [N, width].
            entities: [N, 100, row_width].
            inventory: [N, 12, row_width].
            market: [N, 384, row_width].
        """
        return cls(trunk, entities.flatten(0, 1), torch.cat([inventory, market], dim=1).flatten(0, 1))


class SequenceLayout(NamedTuple):
    """How the N steps of a batch line up in time, for the LSTM.

    Attributes:
        grid: [ticks, sequences]. Each cell has the index of a step. Past a sequence's end it may be any step.
        cell: [N]. Each step's index in the flattened grid.
    """

    grid: Tensor
    cell: Tensor


class ModelOutput(NamedTuple):
    """What a network gives for N steps.

    Attributes:
        choices: The distribution over actions.
        value: [N]. The value estimate.
        state: [sequences, state_size]. The recurrent state afterwards.
        hidden: [N, hidden width]. What the heads and the value were read from.
    """

    choices: ActionDistribution
    value: Tensor
    state: Tensor
    hidden: Tensor | None = None


class Transitions(NamedTuple):
    """A minibatch of N steps, as `Model.auxiliary_losses` is given it. N includes padding.

    Attributes:
        inputs: The network's own kind of input, such as a `Batch`.
        output: The network's output under the present weights, with its gradient.
        actions: [N, heads]. What was played, as nmmo's options in the order of `Head`.
        reward: [N]. The reward, with the wrapper's bonus.
        terminated: [N]. The agent died, or its game was decided.
        next_inputs: The same agents' inputs a tick later. Where `terminated`, they repeat `inputs`.
    """

    inputs: Any
    output: ModelOutput
    actions: Tensor
    reward: Tensor
    terminated: Tensor
    next_inputs: Any


class AuxiliaryLoss(NamedTuple):
    """One of a network's own losses.

    Attributes:
        per_step: [N]. The learner takes its mean without the padding, and logs that.
        weight: The factor on that mean in the total loss.
    """

    per_step: Tensor
    weight: float = 1.0


class Model(nn.Module):
    """The base class of networks. You add layers and define `encode`, and it adds the LSTM, the heads and the value.

    Args:
        shape: The sizes to build it from.

    Attributes:
        wants_padded: Set this to have `batch.padded` filled in, at a cost in speed.
        sends_tokens: Set this to get a thirteenth head, which sends a token, and `batch.heard`, which has what the
            teammates sent. A class that overrides `forward` must give that head's logits itself.
        num_tokens: How many tokens that head chooses from, up to nmmo's 127.
        waits_for_device: It reads tensors' values into Python, so it cannot run as CUDA graphs. A class may set
            this to False for itself, and its subclasses do not inherit that.
        reads_entities: It reads `batch.entities` and `batch.in_view`. False is not inherited here either.
        kept_bytes: Roughly what the observation store keeps for each step.
        working_bytes: Roughly the GPU memory that learning from one step takes.
        scratch_bytes: Roughly the GPU memory that the observer's kernels take for each agent, as working space.

    Example:
        ```python
        class Small(Model):
            def __init__(self, shape):
                super().__init__(shape)
                self.own = nn.Linear(31, shape.width)
                self.entity = nn.Linear(31, shape.row_width)
                self.item = nn.Linear(16, shape.row_width)

            def encode(self, batch):
                trunk = self.own(batch.own / 100).relu()
                return Encoding(trunk, self.entity(batch.targets / 100), self.item(batch.items / 100))
        ```
    """

    wants_padded: ClassVar[bool] = False
    sends_tokens: ClassVar[bool] = False
    num_tokens: int = TOKENS
    waits_for_device: ClassVar[bool] = True
    reads_entities: ClassVar[bool] = True
    kept_bytes: ClassVar[int] = 3_000
    working_bytes: ClassVar[int] = 400_000
    scratch_bytes: ClassVar[int] = 0

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.state_size = 2 * shape.lstm_layers * shape.lstm_width  # Each layer has a hidden state and a cell.
        hidden_width = shape.lstm_width if shape.lstm_layers else shape.width
        self.heads = ActionHeads(hidden_width, shape.row_width)
        self.value = nn.Linear(hidden_width, 1)
        if shape.lstm_layers:
            self.lstm = nn.LSTM(shape.width, shape.lstm_width, shape.lstm_layers)
            for name, parameter in self.lstm.named_parameters():
                if "bias" in name:
                    nn.init.zeros_(parameter)
                else:
                    nn.init.orthogonal_(parameter)
        self._has_token_head = self.sends_tokens and type(self).forward is Model.forward
        if self._has_token_head:
            self.token_head = TokenHead(hidden_width, self.num_tokens)

    # What a subclass defines

    def encode(self, batch: Batch) -> Encoding:
        """Return a vector for each agent, and one for each entity and item that a head can point at."""
        raise NotImplementedError

    def before_heads(self, hidden: Tensor) -> Tensor:
        """Return what the action heads read. The value reads `hidden` itself."""
        return hidden

    def fit_task_projection(self, vectors: Tensor) -> None:
        """Adapt a new network to the tasks that it will train on. This is called once, before training.

        Args:
            vectors: [tasks, task_width].
        """

    def task_table(self, vectors: Tensor) -> Tensor:
        """Return what batches carry for each task. It is computed once, so nothing learned may go into it."""
        return vectors

    def auxiliary_losses(self, steps: Transitions) -> Mapping[str, AuxiliaryLoss]:
        """Return losses of the network's own, which the learner adds to its loss and logs.

        Args:
            steps: The minibatch that the learner is working on.

        Returns:
            The losses by name. Give the same names every time.

        Example:
            ```python
            def auxiliary_losses(self, steps):
                error = self.guess_reward(steps.output.hidden)[:, 0] - steps.reward
                return {"reward": AuxiliaryLoss(error**2, weight=0.5)}
            ```
        """
        return {}

    # What actors and learners call

    def forward(self, batch: Batch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:
        """Return the action distribution, the value estimate and the next recurrent state.

        Args:
            batch: The input for N steps.
            state: [sequences, state_size]. The recurrent state at the start of each sequence.
            sequences: How the steps line up in time. Without it, each step is a sequence of one tick.
        """
        encoding = self.encode(batch)
        hidden = encoding.trunk
        if self.state_size:
            hidden, state = self._recur(hidden, state, sequences)
        for_heads = self.before_heads(hidden)
        choices = self.heads(for_heads, torch.cat([encoding.targets, encoding.items]), batch)
        if self._has_token_head:
            choices = self.token_head(for_heads, choices, batch)
        value = self.value(hidden).float().squeeze(1)
        return ModelOutput(choices, value, state, hidden)

    @property
    def fits_cuda_graphs(self) -> bool:
        """Whether this very class has set `waits_for_device` to False."""
        return not self._uninherited_flag("waits_for_device")

    @property
    def needs_entities(self) -> bool:
        """Whether its batches must hold `entities` and `in_view`."""
        return self._uninherited_flag("reads_entities")

    @property
    def has_auxiliary_losses(self) -> bool:
        return type(self).auxiliary_losses is not Model.auxiliary_losses

    def compile_tiles(self, mode: str) -> None:
        """Apply `torch.compile` to the tile encoder, if there is one.

        That layer does most of the work, and its input varies only in the number of agents.
        """
        tiles = getattr(self, "tiles", None)
        if isinstance(tiles, nn.Module):
            tiles.compile(mode=mode)

    def _uninherited_flag(self, name: str) -> bool:
        """Return a flag as this very class sets it, or else True: a subclass may do what its parent does not."""
        return bool(vars(type(self)).get(name, True))

    def _recur(self, trunk: Tensor, state: Tensor, sequences: SequenceLayout | None) -> tuple[Tensor, Tensor]:
        """Run the LSTM, and return its output for each step and its flat state after each sequence."""
        # [hidden state or cell, layers, sequences, width]
        memory = state.view(len(state), 2, self.shape.lstm_layers, -1).permute(1, 2, 0, 3).contiguous()
        # Autocast would run the LSTM in float16, which needs loss scaling.
        with torch.autocast("cuda" if trunk.is_cuda else "cpu", enabled=False):
            if not sequences:
                return self._step_cells(trunk.float(), memory)
            by_tick = functional.embedding(sequences.grid, trunk).float()
            outputs, final_memory = self.lstm(by_tick, tuple(memory))
        hidden = functional.embedding(sequences.cell, outputs.flatten(0, 1))
        return hidden, torch.stack(final_memory).permute(2, 0, 1, 3).flatten(1)

    def _step_cells(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Run the LSTM for one tick.

        `nn.LSTM` is made for long sequences, so going layer by layer is usually quicker. The exception is a large batch
        on a processor that prefers oneDNN, which only `nn.LSTM` uses.
        """
        if len(hidden) >= _MIN_AGENTS_FOR_ONEDNN and suits_onednn(hidden):
            outputs, (last_states, last_cells) = self.lstm(hidden[None], tuple(memory))
            return outputs[0], torch.cat([*last_states, *last_cells], dim=1)

        hidden_states = []
        cells = []
        for layer_memory, weights in zip(memory.unbind(1), self.lstm.all_weights, strict=True):
            hidden, cell = torch.lstm_cell(hidden, tuple(layer_memory), *weights)
            hidden_states.append(hidden)
            cells.append(cell)
        return hidden, torch.cat(hidden_states + cells, dim=1)

    # Hooks of earlier releases, which networks may still override

    def meet_tasks(self, vectors: Tensor) -> None:
        """Call `fit_task_projection`. The trainer uses this name, so that a subclass may define either."""
        self.fit_task_projection(vectors)

    def gather(self, frame: Any, task_table: Tensor, extras: Mapping[str, np.ndarray]) -> tuple[PolicyInput, Slots]:
        """Return the default input for a frame. Only a network that overrides this method has it called.

        The override is given a NumPy `Frame`, and makes the input in place of the default observer.
        """
        from agent_zoo.core.inputs.observer import default_input

        return default_input(self, frame, task_table, extras)


Network = Model  # Its name in earlier releases.
