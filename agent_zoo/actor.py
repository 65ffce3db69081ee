"""A policy at play: one batch a tick, with a recurrent state for each seat."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import Options
from agent_zoo.network import Output, Sequences
from agent_zoo.policy import Policy
from agent_zoo.slots import Slots
from agent_zoo.transfer import bucket, pad_rows
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame


@dataclass(frozen=True)
class Decision:
    frame: Frame  # the agents, with the masks that the action filter left them
    actions: np.ndarray  # [agents, heads]
    slots: np.ndarray  # the same choices as the network numbers them
    log_prob: np.ndarray
    value: np.ndarray
    state: Tensor  # the recurrent state from which it was made; rows past the agents are padding


class Actor:
    def __init__(
        self,
        policy: Policy,
        task_vectors: np.ndarray,
        num_seats: int,
        seed: int | None,
        device: torch.device,
        bf16: bool = False,
    ) -> None:
        self.policy, self.device, self._bf16 = policy, device, bf16
        self.network = policy.network.to(device)
        self.set_tasks(task_vectors)
        self._rng = np.random.default_rng(seed)
        # Past the seats: a row that stays zero, read at birth, and a row that padding writes to.
        self._zero_row, self._spare_row = num_seats, num_seats + 1
        self._state = torch.zeros(num_seats + 2, self.network.state_size, device=device)
        self._previous_actions = np.zeros((num_seats, NUM_HEADS), np.int32)

    def set_tasks(self, task_vectors: np.ndarray) -> None:
        self._task_table = self.network.task_table(torch.tensor(task_vectors, dtype=torch.float32, device=self.device))

    def gather(self, frame: Frame, extras: dict[str, np.ndarray]) -> tuple[Options, Slots]:
        return self.network.gather(frame, self._task_table, extras)

    def run(self, batch: Options, state: Tensor, sequences: Sequences | None = None, through: Any = None) -> Output:
        """The network, or a wrapper `through` which to call it, at this actor's precision."""
        with torch.autocast("cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, self._bf16):
            return (self.network if through is None else through)(batch, state, sequences)

    @torch.no_grad()
    def look(self, frame: Frame, advance: bool, **extras: np.ndarray) -> tuple[Output, Options, Slots, Tensor]:
        """Also gives the recurrent state before, which is replaced by the new one only if `advance`."""
        size, seats = bucket(len(frame), self.device), frame.seats
        extras = {name: pad_rows(array, size) for name, array in extras.items()}
        extras["read"] = pad_rows(np.where(frame.agents["born"], self._zero_row, seats), size, self._zero_row)
        extras["write"] = pad_rows(seats, size, self._spare_row)
        batch, slots = self.gather(frame, extras)
        state = self._state[batch.extras["read"]]
        output = self.run(batch, state)
        if advance:
            self._state.index_copy_(0, batch.extras["write"], output.state)
        return output, batch, slots, state

    def values(self, frame: Frame) -> np.ndarray:
        """Leaves the recurrent state as it is."""
        return self.look(frame, advance=False)[0].value[: len(frame)].cpu().numpy()

    def act(self, frame: Frame) -> Decision:
        frame = self._filtered(frame)
        output, batch, slots, state = self.look(
            frame, True, draws=self._rng.random((len(frame), NUM_HEADS), np.float32)
        )
        chosen, log_prob = output.choices.sample(batch.extras["draws"])
        results = torch.cat([chosen, log_prob[:, None], output.value[:, None]], dim=1)[: len(frame)].cpu().numpy()
        chosen_slots = results[:, :NUM_HEADS].astype(np.int16)
        actions = self._previous_actions[frame.seats] = slots.to_actions(chosen_slots)
        return Decision(frame, actions, chosen_slots, results[:, -2], results[:, -1], state)

    def _filtered(self, frame: Frame) -> Frame:
        frame, legal = frame.select(np.arange(len(frame))), frame.legal()
        self._previous_actions[frame.seats[frame.agents["born"]]] = 0
        self.policy.wrapper.restrict(frame, legal, self._previous_actions[frame.seats])
        legal.reopen_empty_heads()
        frame.agents["masks"] = legal.pack()
        return frame

    def state_dict(self) -> dict[str, Any]:
        return {
            "recurrent": self._state[: self._zero_row].to("cpu", copy=True),
            "previous_actions": torch.tensor(self._previous_actions),
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        if len(state["recurrent"]) == self._zero_row:  # with other worlds, every agent is born anew
            self._state[: self._zero_row] = state["recurrent"]
            self._previous_actions[:] = state["previous_actions"].numpy()
