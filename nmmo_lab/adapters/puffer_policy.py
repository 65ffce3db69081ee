"""A policy that was written against `pufferlib.models.Policy`, as a network that nmmo-lab's learners train."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.heads import ActionDistribution, assemble_logits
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

# PufferLib flattens an observation in the alphabetical order of its keys: ActionTargets, these, Task, and then Tile.
_KEYS_BEFORE_TASK = ("AgentId", "CurrentTick", "Entity", "Inventory", "Market")


@dataclass(frozen=True)
class PufferBatch(PolicyInput):
    """PufferLib's flat observation, as the two parts of int16 on either side of the task's vector.

    `PolicyInput` holds that vector once for each task, instead of once for each agent.
    """

    before_task: Tensor
    after_task: Tensor


def puffer_network(policy_class: Callable[..., Any], **arguments: Any) -> type[Model]:
    """Return a network class, for an `Agent`, that is built around a PufferLib policy.

    The policy is given PufferLib's flat observation, and its logits are masked for it. nmmo-lab's LSTM sits between
    its `encode_observations` and its `decode_actions`, in place of PufferLib's `RecurrentWrapper`. So the agent's
    `policy.input_size` and `policy.hidden_size` must be the policy's hidden width, unless it has no recurrence.

    Args:
        policy_class: A subclass of `pufferlib.models.Policy`, which is built as `policy_class(env, **arguments)`.
        **arguments: The policy's other arguments.

    Example:
        >>> Network = puffer_network(MyPolicy, width=64)
    """

    class PufferNetwork(_PufferNetwork):
        def __init__(self, shape: Shape) -> None:
            super().__init__(shape, lambda env: policy_class(env, **arguments))

    return PufferNetwork


class _PufferNetwork(Model):
    """A `Model` whose encoder, heads and value are those of a PufferLib policy."""

    def __init__(self, shape: Shape, make_policy: Callable[[Any], Any]) -> None:
        super().__init__(shape)
        del self.heads, self.value
        self.policy = make_policy(_stand_in_env(shape.task_width))

    def gather(self, frame: Frame, task_table: Tensor, extras: Mapping[str, np.ndarray]) -> tuple[PufferBatch, Slots]:
        """Return the flat observations of a frame's agents, and the meaning of their slots."""
        builder = InputBuilder(frame, task_table)
        empty_task_vectors = np.zeros((len(task_table), 0))  # `forward` puts the real ones in.
        observation = padded_arrays(frame, empty_task_vectors)
        parts = [frame.legal().flags]
        parts += [observation[key].reshape(len(frame), -1) for key in _KEYS_BEFORE_TASK]
        builder.add(before_task=np.concatenate(parts, axis=1, dtype=np.int16, casting="unsafe"))
        builder.add(after_task=observation["Tile"].reshape(len(frame), -1))

        # The policy gives a logit for every option, so a pointer's row is its index in all agents' logits, end to end.
        agent, head_index, option = builder.slots.pointers()
        head_start = OPTION_STARTS[POINTING_HEADS][head_index]
        builder.add_options(agent * NUM_OPTIONS + head_start + option)
        return PufferBatch(**builder.upload(extras)), builder.slots

    def forward(self, batch: PufferBatch, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:  # type: ignore[override]
        """Run the policy's encoder, the LSTM and the policy's heads."""
        task = batch.task_vectors[batch.task]
        flat_observation = torch.cat([batch.before_task.float(), task, batch.after_task.float()], dim=1)
        hidden, lookup = self.policy.encode_observations(flat_observation)
        if self.state_size:
            self._check_fits_lstm(hidden.shape[1])
            hidden, state = self._recur(hidden, state, sequences)
        logits, value = self.policy.decode_actions(hidden, lookup)
        choices = _legal_distribution([head_logits.float() for head_logits in logits], batch)
        return ModelOutput(choices, value.float().flatten(), state, hidden)

    def _check_fits_lstm(self, width: int) -> None:
        if width != self.shape.width or width != self.shape.lstm_width:
            raise UserError(
                f"The policy's hidden width is {width}. "
                f"Pass --policy.input-size {width} --recurrent.hidden-size {width}"
            )


def _stand_in_env(task_width: int) -> Any:
    """Return a PufferLib environment that has only the default game's spaces, which is all that a policy reads."""
    observation_space = spaces.observation_space(MAX_AGENTS, task_width, Extras())
    action_space = spaces.action_space(Extras())
    env = SimpleNamespace(
        possible_agents=[1],
        observation_space=lambda agent: observation_space,
        action_space=lambda agent: action_space,
    )
    return emulation.PettingZooPufferEnv(env)


def _legal_distribution(logits: list[Tensor], batch: PufferBatch) -> ActionDistribution:
    """Return the distribution over the legal options, from each head's logits `[agents, options]` of all options."""
    pointer_scores = torch.cat(logits, dim=1).flatten().gather(0, batch.pointer_row)
    prices = torch.stack([logits[head] for head in PRICE_HEADS], dim=1)
    # The last option of a pointing head is to do nothing.
    do_nothing = torch.stack([logits[head][:, -1] for head in POINTING_HEADS], dim=1)
    return assemble_logits(pointer_scores, logits[Head.ATTACK_STYLE], logits[Head.MOVE], prices, batch, do_nothing)
