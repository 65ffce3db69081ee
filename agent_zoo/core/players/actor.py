"""A policy at play: one batch a tick, with a recurrent state for each seat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.action_filter import ActionFilter
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.padding import pad_rows
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.wrapper_state import load_wrapper_state, wrapper_state
from agent_zoo.network import ModelOutput, SequenceLayout
from nmmo_common.compute.graphs import GraphedFunction
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Decision:
    """`state` is on the network's device, and the rest where the actor's observer works."""

    frame: TensorFrame  # the agents, with the masks that the action filter left them
    actions: Tensor  # [agents, heads]
    slots: Tensor  # the same choices as the network numbers them
    log_prob: Tensor
    value: Tensor
    state: Tensor  # the recurrent state from which it was made


class Actor:
    def __init__(
        self,
        policy: Policy,
        task_vectors: np.ndarray,
        num_seats: int,
        seed: int | None,
        device: torch.device,
        bf16: bool = False,
        sim_device: torch.device = CPU,
        graphs: bool = True,
    ) -> None:
        """The network runs on `device`. The filter and the observer run on `sim_device`, if they are compiled."""
        self.policy, self.device, self._bf16 = policy, device, bf16
        self.sim_device = sim_device if policy.is_compiled else CPU
        self.network = policy.network.to(device)
        self._graphs = graphs and device.type == "cuda" and self.network.fits_cuda_graphs
        self.observer = policy.new_observer(self._task_table(task_vectors), self.sim_device)
        self.store = policy.new_store(self.observer)
        self.keeps_observations = False  # A collector turns this on, and clears the store before each rollout.
        policy.wrapper.set_tasks(task_vectors)
        self._rng, self._heads = np.random.default_rng(seed), NUM_HEADS + self.network.sends_tokens
        # By seat, counted from 1. Row 0 stays zero, for padding and for those just born.
        self._state = torch.zeros(1 + num_seats, self.network.state_size, device=device)
        self._advance = torch.arange(2, device=device).unbind()  # no and yes, as a graph can take them
        self._filter = ActionFilter(policy.wrapper, num_seats, self.sim_device)
        self._epsilon = torch.zeros((), device=device)  # a graph would keep a plain number for good
        self._choose = self.graphed(self._sample)

    def _task_table(self, task_vectors: np.ndarray) -> Tensor:
        return self.network.task_table(torch.tensor(task_vectors, dtype=torch.float32, device=self.device))

    def set_tasks(self, task_vectors: np.ndarray) -> None:
        self.observer.task_table = self._task_table(task_vectors)
        self.policy.wrapper.set_tasks(task_vectors)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def explore(self, epsilon: float) -> None:
        """For a greedy policy: each head's chance of choosing at random."""
        self._epsilon.fill_(epsilon)

    def behaviour(self, output: ModelOutput) -> ActionDistribution:
        """What actions are drawn from."""
        return output.choices.epsilon_greedy(self._epsilon) if self.policy.greedy else output.choices

    def precision(self) -> torch.autocast:
        return torch.autocast("cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, self._bf16, False)

    def graphed(self, function: Function) -> Function:
        """For a function that runs this network: as CUDA graphs, where the network allows that."""
        return GraphedFunction(function) if self._graphs else function  # type: ignore[return-value]

    def run(self, batch: PolicyInput, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:
        """The network, at this actor's precision."""
        with self.precision():
            return self.network(batch, state, sequences)

    def act(self, frame: Frame | TensorFrame) -> Decision:
        frame = self._filtered(frame)
        batch, slots = self._observe(frame)
        choice, state = self._choose(batch, self._draws(len(frame), slots.size), self._advance[1])
        return self._decision(frame, slots, choice, state)

    def act_with_output(self, frame: Frame | TensorFrame) -> tuple[Decision, ModelOutput, Slots]:
        """As `act`, and also the network's output from which the actions were drawn."""
        frame = self._filtered(frame)
        batch, slots = self._observe(frame)
        output, state = self._forward(batch, self._advance[1])
        choice = self._choice(output, self._draws(len(frame), slots.size))
        return self._decision(frame, slots, choice, state), output, slots

    def _choice(self, output: ModelOutput, draws: Tensor) -> Tensor:
        """The drawn slots, their log-probability and the value side by side, for one download."""
        slots, log_prob = self.behaviour(output).sample(draws)
        return torch.cat([slots, log_prob[:, None], output.value[:, None]], dim=1)

    def _decision(self, frame: TensorFrame, slots: Slots, choice: Tensor, state: Tensor) -> Decision:
        choice = choice[: len(frame)].to(self.sim_device)
        chosen = choice[:, : self._heads].short()
        actions = slots.to_actions(chosen)
        self._filter.record_actions(frame.seats, actions)
        return Decision(frame, actions, chosen, choice[:, -2], choice[:, -1], state[: len(frame)])

    def set_previous_actions(self, seats: Tensor, actions: Tensor) -> None:
        """Tell its filter what was played in these seats, if that was not its own last decision."""
        self._filter.record_actions(seats, actions)

    def values(self, frame: Frame | TensorFrame) -> Tensor:
        """Those that `act` would give. It leaves the recurrent state and the generator as they are."""
        batch, slots = self._observe(self._filtered(frame))
        no_draws = torch.zeros(slots.size, self._heads, device=self.device)
        return self._choose(batch, no_draws, self._advance[0])[0][: len(frame), -1].to(self.sim_device)

    def forward_step(self, frame: Frame | TensorFrame, advance: bool) -> tuple[ModelOutput, Slots]:
        """The network's output, with no action filter."""
        batch, slots = self._observe(TensorFrame.of(frame, self.sim_device))
        return self._forward(batch, self._advance[int(advance)])[0], slots

    def _filtered(self, frame: Frame | TensorFrame) -> TensorFrame:
        return self._filter.apply(TensorFrame.of(frame, self.sim_device))

    def _observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        return self.store.observe(frame) if self.keeps_observations else self.observer.observe(frame)

    def _draws(self, count: int, size: int) -> Tensor:
        if self.device.type != "cuda":
            return pad_rows(torch.from_numpy(self._rng.random((count, self._heads), np.float32)), size).to(self.device)
        # The host would take longer to draw them than the GPU takes to act.
        generator = torch.Generator(self.device).manual_seed(int(self._rng.integers(2**63)))
        return torch.rand(size, self._heads, generator=generator, device=self.device)

    @torch.no_grad()
    def _forward(self, batch: PolicyInput, advance: Tensor) -> tuple[ModelOutput, Tensor]:
        """Also gives the recurrent state before."""
        state = self._state.index_select(0, batch.seat.clamp(min=0))
        output = self.run(batch, state)
        self._state.index_copy_(0, batch.seat.abs() * advance, output.state)
        self._state[0].zero_()
        return output, state

    def _sample(self, batch: PolicyInput, draws: Tensor, advance: Tensor) -> tuple[Tensor, Tensor]:
        """Also gives the recurrent state before."""
        output, state = self._forward(batch, advance)
        return self._choice(output, draws), state

    def state_dict(self) -> dict[str, Any]:
        return {
            "recurrent": self._state[1:].to("cpu", copy=True),
            "previous_actions": self._filter.previous_actions.to("cpu", copy=True),
            "rng": self._rng.bit_generator.state,
            "wrapper": wrapper_state(self.policy.wrapper),
            "observer": self.observer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        load_wrapper_state(self.policy.wrapper, state.get("wrapper"))
        if len(state["recurrent"]) == len(self._filter.previous_actions):  # with other worlds, every agent is born anew
            self._state[1:] = state["recurrent"]
            self._filter.previous_actions[:] = state["previous_actions"]
            self.observer.load_state_dict(state.get("observer", {}))
