"""From a frame to a model's input. An observer has no weights, and works on each step once."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.frame_access import REOPEN_EMPTY_HEADS, SPARE_TEAMMATES
from agent_zoo.rewards import CompiledRewards, RewardWrapper
from nmmo_common.compute.tensors import RecordTensor, RowBuffer, launch_kernel
from nmmo_sim.tensor_frame import TensorFrame

if TYPE_CHECKING:
    from agent_zoo.network import Model


def filtered(frame: TensorFrame, wrapper: RewardWrapper, previous_actions: Tensor) -> TensorFrame:
    """A copy of the agents, with the masks that the wrapper's action filter leaves them."""
    frame, sim_device = replace(frame, agents=RecordTensor(frame.agents.raw.clone(), frame.agents.dtype)), frame.device
    if wrapper.settings.spare_teammates:
        launch_kernel(SPARE_TEAMMATES, sim_device, len(frame), frame.arrays)
    if isinstance(wrapper, CompiledRewards) and wrapper.is_compiled:
        launch_kernel(
            wrapper.kernels.RESTRICT,
            sim_device,
            len(frame),
            wrapper.weights_on(sim_device),
            frame.arrays,
            previous_actions,
        )
    else:
        on_host = frame.numpy()
        mask = on_host.legal()
        wrapper.restrict(on_host, mask, previous_actions.cpu().numpy())
        frame.agents["masks"].copy_(torch.from_numpy(mask.pack()))
    launch_kernel(REOPEN_EMPTY_HEADS, sim_device, len(frame), frame.agents)
    return frame


def _map_buffers(function: Callable[[RowBuffer], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _map_buffers(function, part) for name, part in value.items()}
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_map_buffers(function, part) for part in value])
    return function(value) if isinstance(value, RowBuffer) else value


class Observer:
    """With `keeps_steps`, it numbers the steps that it is shown from 0 and keeps them, for a learner to batch.

    This one keeps their frames, since a `Batch` holds once each row that its agents share. A subclass keeps
    whatever it likes in `RowBuffer`s, which are its attributes or are in tuples or dicts that are.
    """

    def __init__(self, model: "Model", task_table: Tensor, sim_device: torch.device) -> None:
        self._model, self.task_table, self._nothing = model, task_table, TensorFrame.zeros(sim_device)
        self.sim_device = sim_device
        self.keeps_steps = False  # a collector turns this on, and calls `clear`
        self._agents = RowBuffer(self._nothing.agents)
        self._tables = {name: RowBuffer(getattr(self._nothing, name)) for name in ("entities", "seen", "items")}

    def __len__(self) -> int:
        return len(self._agents)

    @property
    def agents(self) -> RecordTensor:
        """The AGENT_DTYPE record of each step."""
        return self._agents.rows

    def observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        """Each agent of the frame becomes a step."""
        if not self.keeps_steps:
            return self._gather(frame)
        entities, seen, items = self._tables.values()
        kept = self._agents.append(frame.agents)
        for span, table in (("seen", seen), ("heard", seen), ("inventory", items), ("market", items)):
            kept[f"{span}_start"].add_(len(table))
        seen.append(frame.seen + len(entities))
        entities.append(frame.entities)
        items.append(frame.items)
        return self._gather(frame)

    def batch(self, steps: Tensor) -> PolicyInput:
        tables = {name: table.rows for name, table in self._tables.items()}
        return self._gather(replace(self._nothing, agents=self.agents.take(steps), **tables))[0]

    def clear(self) -> None:
        for buffer in (self._agents, *self._tables.values()):
            buffer.clear()

    def state_dict(self) -> dict[str, Tensor]:
        """What it remembers of each seat's life, if anything."""
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        pass

    def kept(self) -> list[Tensor]:
        """The rows of all its buffers, until the next `clear`."""
        tables: list[Any] = []
        _map_buffers(lambda buffer: tables.append(buffer.rows), vars(self))
        return [rows.raw if isinstance(rows, RecordTensor) else rows for rows in tables]

    def holding(self, kept: list[Tensor]) -> Self:
        """An observer like this one, to `batch` the steps that `kept` once gave."""
        tables, twin = iter(kept), copy.copy(self)

        def filled(like: RowBuffer) -> RowBuffer:
            rows: Any = next(tables)
            buffer = RowBuffer(RecordTensor(rows, like.rows.dtype) if isinstance(like.rows, RecordTensor) else rows)
            buffer.extend(len(rows))  # it has just that room, so the values stay
            return buffer

        vars(twin).update(_map_buffers(filled, vars(self)))
        return twin

    def _gather(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        return self._model.gather(frame if self._model.reads_tensors else frame.numpy(), self.task_table, {})
