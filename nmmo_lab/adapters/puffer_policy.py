"""A policy written against `pufferlib.models.Policy`, as a network that our PPO trains."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.heads import assemble_logits
from agent_zoo.core.actions.slots import POINTING_HEADS, PRICE_HEADS, Slots
from agent_zoo.core.inputs.gathering import InputBuilder
from agent_zoo.network import Model, ModelOutput, SequenceLayout
from agent_zoo.settings import Shape
from nmmo_common.errors import UserError
from nmmo_lab.adapters import spaces
from nmmo_lab.adapters.puffer import emulation
from nmmo_sim.actions import NUM_OPTIONS, OPTION_STARTS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.padded import Extras, padded_arrays

_BEFORE_TASK = ("AgentId", "CurrentTick", "Entity", "Inventory", "Market")  # PufferLib sorts the keys


@dataclass(frozen=True)
class PufferBatch(PolicyInput):
    before_task: Tensor
    after_task: Tensor


class _PufferNetwork(Model):
    def __init__(self, shape: Shape, make_policy: Callable[[Any], Any]) -> None:
        super().__init__(shape)
        del self.heads, self.value
        observation = spaces.observation_space(MAX_AGENTS, shape.task_width, Extras())
        action = spaces.action_space(Extras())
        env = SimpleNamespace(
            possible_agents=[1], observation_space=lambda _: observation, action_space=lambda _: action
        )
        self.policy = make_policy(emulation.PettingZooPufferEnv(env))

    def gather(self, frame: Frame, task_table: Tensor, extras: Mapping[str, np.ndarray]) -> tuple[PufferBatch, Slots]:
        gathering, arrays = InputBuilder(frame, task_table), padded_arrays(frame, np.zeros((len(task_table), 0)))
        parts = [frame.legal().flags, *(arrays[key].reshape(len(frame), -1) for key in _BEFORE_TASK)]
        gathering.add(before_task=np.concatenate(parts, axis=1, dtype=np.int16, casting="unsafe"))
        gathering.add(after_task=arrays["Tile"].reshape(len(frame), -1))
        agent, head, option = gathering.slots.pointers()
        gathering.add_options(agent * NUM_OPTIONS + OPTION_STARTS[POINTING_HEADS][head] + option)
        return PufferBatch(**gathering.upload(extras)), gathering.slots

    def forward(self, batch: PufferBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        flat = torch.cat([batch.before_task.float(), batch.task_vectors[batch.task], batch.after_task.float()], dim=1)
        hidden, lookup = self.policy.encode_observations(flat)
        if self.state_size:
            if hidden.shape[1] != self.shape.width or self.shape.lstm_width != self.shape.width:
                width = hidden.shape[1]
                raise UserError(
                    f"The policy's hidden width is {width}. "
                    f"Pass --policy.input-size {width} --recurrent.hidden-size {width}"
                )
            hidden, state = self._recur(hidden, state, sequences)
        logits, value = self.policy.decode_actions(hidden, lookup)
        logits = [head.float() for head in logits]
        scores = torch.cat(logits, dim=1).flatten().gather(0, batch.pointer_row)
        prices, nothing = (
            torch.stack(heads, dim=1)
            for heads in ([logits[h] for h in PRICE_HEADS], [logits[h][:, -1] for h in POINTING_HEADS])
        )
        choices = assemble_logits(scores, logits[Head.ATTACK_STYLE], logits[Head.MOVE], prices, batch, nothing)
        return ModelOutput(choices, value.float().flatten(), state)


def puffer_network(policy_class: Callable[..., Any], **arguments: Any) -> type[Model]:
    """The class of a network that holds `policy_class(env, **arguments)`, with our LSTM between its two halves."""

    class PufferNetwork(_PufferNetwork):
        def __init__(self, shape: Shape) -> None:
            super().__init__(shape, lambda env: policy_class(env, **arguments))

    return PufferNetwork
