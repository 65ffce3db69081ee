"""The actor, which plays a policy: one batch a tick, with a recurrent state for each seat."""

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
from agent_zoo.core.lean.choosing import CheckedLeanNetwork, lean_network_of
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.wrapper_state import load_wrapper_state, wrapper_state
from agent_zoo.network import ModelOutput, SequenceLayout
from nmmo_common.compute.graphs import GraphedFunction
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame

Function = TypeVar("Function", bound=Callable[..., Any])

# A choice is all that the network decides for a batch. It is one tensor, so that it leaves a GPU in one copy. It has a
# column for each head's slot, and then these two.
_LOG_PROB_COLUMN = -2
_VALUE_COLUMN = -1


@dataclass(frozen=True)
class Decision:
    """What an actor chose for a frame. `state` is on the network's device, and the rest on the sim device.

    Attributes:
        frame: The agents, with the masks that the action filter left them.
        actions: [agents, heads]. nmmo's options, with the heads in the order of `Head`.
        slots: [agents, heads]. The same choices as slots, with the heads in `SLOT_ORDER`. See slots.py.
        log_prob: [agents]. The log-probability of all the heads' choices together.
        value: [agents].
        state: [agents, state_size]. The recurrent state from which the choice was made.
    """

    frame: TensorFrame
    actions: Tensor
    slots: Tensor
    log_prob: Tensor
    value: Tensor
    state: Tensor

    def select(self, rows: Tensor) -> "Decision":
        """Return the decision for some of the agents, by index."""
        return Decision(
            frame=self.frame.select(rows),
            actions=self.actions[rows],
            slots=self.slots[rows],
            log_prob=self.log_prob[rows],
            value=self.value[rows],
            state=self.state[rows.to(self.state.device)],
        )


class Actor:
    """A player that filters a frame's options, observes it, runs a policy's network and draws actions.

    Args:
        policy: The policy to play.
        task_vectors: [tasks, task_width]. The vector of each task that a frame can name.
        num_seats: The number of seats in all the worlds.
        seed: Seeds the drawing of actions.
        device: Where the network runs.
        bf16: Whether it runs under autocast, in bfloat16.
        sim_device: Where the filter and the observer run. If either needs NumPy, they run on the CPU instead.
        graphs: Whether to use CUDA graphs, where the device and the network allow them.

    Attributes:
        store: The observations that it has kept for a learner.
        keeps_observations: Whether it keeps any. A collector turns this on, and clears the store before each rollout.
    """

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
        self.policy = policy
        self.device = device
        self.sim_device = sim_device if policy.is_compiled else CPU
        self.network = policy.network.to(device)
        self._bf16 = bf16
        self._uses_graphs = graphs and device.type == "cuda" and self.network.fits_cuda_graphs
        self._num_heads = NUM_HEADS + 1 if self.network.sends_tokens else NUM_HEADS
        self._rng = np.random.default_rng(seed)

        self._filter = ActionFilter(policy.wrapper, num_seats, self.sim_device)
        self.observer = policy.new_observer(self._task_table(task_vectors), self.sim_device)
        self.store = policy.new_store(self.observer)
        self.keeps_observations = False
        policy.wrapper.set_tasks(task_vectors)

        # The recurrent state by seat, counted from 1. Row 0 stays zero, for padding and for agents just born.
        self._state = torch.zeros(1 + num_seats, self.network.state_size, device=device)
        # These are tensors, because a CUDA graph would freeze a Python number when it is captured.
        self._advance = torch.arange(2, device=device).unbind()  # 0 and 1, indexed by whether to advance the state.
        self._epsilon = torch.zeros((), device=device)
        self._graphed_sample = self.graphed(self._sample)
        self._lean_network: CheckedLeanNetwork | None = None

    # Playing

    def act(self, frame: Frame | TensorFrame) -> Decision:
        """Draw an action for each of the frame's agents, and advance their recurrent states.

        The action filter closes options, and the observer makes the network's input from the frame that is left. The
        network gives logits, from which a uniform draw picks one slot for each head. Last, the slots are turned back
        into nmmo's options. If `keeps_observations` is set, the store keeps each agent's observation.
        """
        frame = self._filtered(frame)
        batch, slots = self._observe(frame)
        draws = self._draws(len(frame), slots.size)  # Made here, so that no CUDA graph has to hold a generator.
        if self.device.type == self.sim_device.type == "cpu":
            return self._decide_on_cpu(frame, batch, slots, draws)
        choice, state = self._graphed_sample(batch, draws, self._advance[True])
        return self._decision(frame, slots, choice, state)

    def act_with_output(self, frame: Frame | TensorFrame) -> tuple[Decision, ModelOutput, Slots]:
        """Do what `act` does, and also return the network's output and the meaning of its slots."""
        frame = self._filtered(frame)
        batch, slots = self._observe(frame)
        output, state = self._forward(batch, self._advance[True])
        choice = self._choice(output, self._draws(len(frame), slots.size))
        return self._decision(frame, slots, choice, state), output, slots

    def values(self, frame: Frame | TensorFrame) -> Tensor:
        """Return the values that `act` would give, leaving the recurrent state and the generator as they are."""
        batch, slots = self._observe(self._filtered(frame))
        no_draws = torch.zeros(slots.size, self._num_heads, device=self.device)
        choice, _ = self._graphed_sample(batch, no_draws, self._advance[False])
        return choice[: len(frame), _VALUE_COLUMN].to(self.sim_device)

    def forward_step(self, frame: Frame | TensorFrame, advance: bool) -> tuple[ModelOutput, Slots]:
        """Return the network's output with no action filter, and the meaning of its slots."""
        batch, slots = self._observe(TensorFrame.of(frame, self.sim_device))
        output, _ = self._forward(batch, self._advance[advance])
        return output, slots

    def set_previous_actions(self, seats: Tensor, actions: Tensor) -> None:
        """Tell the action filter what was played in these seats, if that was not this actor's own last decision."""
        self._filter.record_actions(seats, actions)

    def set_tasks(self, task_vectors: np.ndarray) -> None:
        """Replace the tasks' vectors. Call this too when the network's projection of them has changed."""
        self.observer.task_table = self._task_table(task_vectors)
        self.policy.wrapper.set_tasks(task_vectors)
        if self._lean_network:
            self.fix_weights()

    def fix_weights(self) -> None:
        """Promise that the weights will not change again, so that `act` may use a lean network. See core/lean/."""
        if self.device.type == "cpu" and not self._bf16:
            self._lean_network = lean_network_of(self.observer)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def explore(self, epsilon: float) -> None:
        """Set the probability with which each head of a greedy policy chooses at random."""
        self._epsilon.fill_(epsilon)

    # Running the network, as learners do too

    def behaviour(self, output: ModelOutput) -> ActionDistribution:
        """Return the behaviour policy, from which actions are drawn."""
        return output.choices.epsilon_greedy(self._epsilon) if self.policy.greedy else output.choices

    def precision(self) -> torch.autocast:
        """Return the autocast context in which this actor runs its network."""
        device_type = "cuda" if self.device.type == "cuda" else "cpu"
        return torch.autocast(device_type, dtype=torch.bfloat16, enabled=self._bf16, cache_enabled=False)

    def graphed(self, function: Function) -> Function:
        """Wrap a function that runs this network in CUDA graphs, where the network allows that."""
        return GraphedFunction(function) if self._uses_graphs else function  # type: ignore[return-value]

    def run(self, batch: PolicyInput, state: Tensor, sequences: SequenceLayout | None = None) -> ModelOutput:
        """Run the network at this actor's precision."""
        with self.precision():
            return self.network(batch, state, sequences)

    # Saving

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
        # With another number of seats the worlds start again, and every agent is born anew.
        if len(state["recurrent"]) == len(self._filter.previous_actions):
            self._state[1:] = state["recurrent"]
            self._filter.previous_actions[:] = state["previous_actions"]
            self.observer.load_state_dict(state.get("observer", {}))

    # The steps of acting, in order

    def _task_table(self, task_vectors: np.ndarray) -> Tensor:
        return self.network.task_table(torch.tensor(task_vectors, dtype=torch.float32, device=self.device))

    def _filtered(self, frame: Frame | TensorFrame) -> TensorFrame:
        return self._filter.apply(TensorFrame.of(frame, self.sim_device))

    def _observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        if self.keeps_observations:
            return self.store.observe(frame)
        return self.observer.observe(frame)

    def _draws(self, num_agents: int, padded_size: int) -> Tensor:
        """Return a uniform draw for each head of each agent, [padded_size, heads]."""
        if self.device.type != "cuda":
            draws = np.zeros((padded_size, self._num_heads), np.float32)
            self._rng.random(dtype=np.float32, out=draws[:num_agents])
            return torch.from_numpy(draws).to(self.device)
        # The host would take longer to draw them than the GPU takes to act.
        generator = torch.Generator(self.device).manual_seed(int(self._rng.integers(2**63)))
        return torch.rand(padded_size, self._num_heads, generator=generator, device=self.device)

    def _sample(self, batch: PolicyInput, draws: Tensor, advance: Tensor) -> tuple[Tensor, Tensor]:
        """Return the choice and the recurrent state before it. This is the part that a CUDA graph captures."""
        output, state = self._forward(batch, advance)
        return self._choice(output, draws), state

    @torch.no_grad()
    def _forward(self, batch: PolicyInput, advance: Tensor) -> tuple[ModelOutput, Tensor]:
        """Run the network from each seat's recurrent state, and return its output and the state that it read."""
        # A seat is negative at birth, so a new agent reads the zeros of row 0.
        state = self._state.index_select(0, batch.seat.clamp(min=0))
        output = self.run(batch, state)
        # A graph cannot branch. If `advance` is 0, every new state goes to row 0 and is wiped with the padding's.
        self._state.index_copy_(0, batch.seat.abs() * advance, output.state)
        self._state[0].zero_()
        return output, state

    def _choice(self, output: ModelOutput, draws: Tensor) -> Tensor:
        """Return the drawn slots, their log-probability and the value, side by side."""
        slots, log_prob = self.behaviour(output).sample(draws)
        return torch.cat([slots, log_prob[:, None], output.value[:, None]], dim=1)

    def _decision(self, frame: TensorFrame, slots: Slots, choice: Tensor, state: Tensor) -> Decision:
        """Drop the padding from a choice, turn its slots into nmmo's options, and tell the filter of them."""
        choice = choice[: len(frame)].to(self.sim_device)
        chosen_slots = choice[:, : self._num_heads].short()
        actions = slots.to_actions(chosen_slots)
        self._filter.record_actions(frame.seats, actions)
        return Decision(
            frame=frame,
            actions=actions,
            slots=chosen_slots,
            log_prob=choice[:, _LOG_PROB_COLUMN],
            value=choice[:, _VALUE_COLUMN],
            state=state[: len(frame)],
        )

    @torch.no_grad()
    def _decide_on_cpu(self, frame: TensorFrame, batch: PolicyInput, slots: Slots, draws: Tensor) -> Decision:
        """Do what `_sample` and `_decision` do, without the steps that are there for a CUDA graph or a copy."""
        count = len(frame)
        seat = batch.seat.numpy()
        state = self._state.index_select(0, torch.from_numpy(seat.clip(min=0)))
        output = self._lean_network(batch, slots.layout.task, state) if self._lean_network else self.run(batch, state)
        self._state.numpy()[np.abs(seat[:count])] = output.state.numpy()[:count]

        chosen_slots, log_prob = self.behaviour(output).sample(draws)
        chosen_slots = chosen_slots[:count].short()
        actions = slots.to_actions(chosen_slots)
        self._filter.record_actions(frame.seats, actions)
        return Decision(frame, actions, chosen_slots, log_prob[:count], output.value[:count].float(), state[:count])
