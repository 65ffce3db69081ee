"""Collecting the learner's steps, and cutting them into sequences."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from agent_zoo.actor import Actor, Decision
from agent_zoo.transfer import upload
from nmmo_sim.frame import Frame
from reinforcement_learning.losses import advantages
from reinforcement_learning.settings import TrainSettings


@dataclass(frozen=True)
class Experience:
    """Steps of living agents, ordered by seat and then by time."""

    frame: Frame
    slots: np.ndarray
    log_prob: np.ndarray
    value: np.ndarray
    reward: np.ndarray
    died: np.ndarray
    advantage: np.ndarray
    # A sequence is a run of one life's steps.
    sequence_starts: np.ndarray
    sequence_lengths: np.ndarray
    sequence_states: Tensor  # the recurrent state at its start


class Rollout:
    """Records visits: an agent looked at a frame. A visit that it acted on is a step.

    The others, when it was cut off or the rollout closed, give the step before them its next value.
    """

    def __init__(self, learner: Actor, num_seats: int, settings: TrainSettings) -> None:
        self._learner, self._settings = learner, settings
        self.steps = self.ticks = 0
        self._steps_of_life = np.zeros(num_seats, int)
        self._frames: list[Frame] = []
        self._visits: list[dict[str, np.ndarray]] = []
        self._steps: list[dict[str, np.ndarray]] = []
        self._states: list[Tensor] = []

    @property
    def full(self) -> bool:
        return self.steps >= self._settings.batch_size and self.ticks >= self._settings.bptt_horizon

    def add(self, decision: Decision, next_frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """Returns the seats that acted, and their rewards."""
        acted = ~decision.frame.agents["cut_off"]
        self._visits.append({"seat": decision.frame.seats, "value": decision.value, "acted": acted})
        before = decision.frame.select(acted)
        seats = before.seats
        after = next_frame.select(np.searchsorted(next_frame.seats, seats))
        reward = self._learner.policy.wrapper.reward(before, after)

        self._steps_of_life[seats[before.agents["born"]]] = 0
        opens = self._steps_of_life[seats] % self._settings.bptt_horizon == 0
        self._steps_of_life[seats] += 1
        rows = upload({"rows": np.flatnonzero(acted)[opens]}, decision.state.device)["rows"]
        self._states.append(decision.state[rows])
        self._frames.append(before)
        self._steps.append(
            {
                "slots": decision.slots[acted],
                "log_prob": decision.log_prob[acted],
                "reward": reward,
                "died": after.agents["died"].copy(),
                "opens": opens,
            }
        )
        self.steps += len(seats)
        self.ticks += 1
        return seats, reward

    def close(self, waiting: Frame) -> Experience:
        """`waiting` holds the learner's living agents on the last frame."""
        if len(waiting):
            value = self._learner.values(waiting)
            self._visits.append({"seat": waiting.seats, "value": value, "acted": np.zeros(len(waiting), bool)})
        visits, steps = _concatenate(self._visits), _concatenate(self._steps)
        by_seat = np.argsort(visits["seat"], kind="stable")
        value, acted = visits["value"][by_seat], visits["acted"][by_seat]
        order = (np.cumsum(visits["acted"]) - 1)[by_seat[acted]]
        state_row = np.cumsum(steps["opens"]) - 1
        steps = {name: array[order] for name, array in steps.items()}

        # Unless it died, an agent's next observation is the next visit of its seat.
        next_value = np.where(steps["died"], 0, np.roll(value, -1)[acted])
        continues = ~steps["died"] & np.roll(acted, -1)[acted]
        gamma, lam = self._settings.gamma, self._settings.gae_lambda
        starts = np.flatnonzero(steps.pop("opens"))
        rows = upload({"rows": state_row[order[starts]]}, self._learner.device)["rows"]
        return Experience(
            frame=Frame.join(self._frames).select(order),
            value=value[acted],
            advantage=advantages(steps["reward"].astype(float), value[acted], next_value, continues, gamma, lam),
            sequence_starts=starts,
            sequence_lengths=np.diff(starts, append=len(order)),
            sequence_states=torch.cat(self._states)[rows],
            **steps,
        )


def _concatenate(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
