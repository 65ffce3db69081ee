"""A policy that plays on nmmo's own observations."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from agent_zoo.actor import Actor
from agent_zoo.cpu_heads import ILLEGAL
from agent_zoo.policy import Policy
from nmmo_common.errors import UserError
from nmmo_sim.actions import to_nmmo_action
from nmmo_sim.frame import Frame
from nmmo_sim.padded import Observation, frame_of

MAX_ID = 1024  # nmmo's largest preset has this many agents


class Prediction(NamedTuple):
    logits: dict[str, np.ndarray]  # by head, such as "Move.Direction": [agents, options], -1e9 where illegal
    value: np.ndarray  # [agents]


class PlayableAgent:
    """Each id has a recurrent state, which `act` and `predict` advance and `reset` forgets."""

    def __init__(self, policy: Policy, seed: int | None, device: str) -> None:
        self._task_width = policy.network.shape.task_width
        self._actor = Actor(policy, np.zeros((1, self._task_width)), MAX_ID, seed, torch.device(device))
        self._known: set[int] = set()

    def reset(self) -> None:
        self._known.clear()

    def act(self, observations: Mapping[int, Observation]) -> dict[int, dict[str, dict[str, int]]]:
        if not observations:
            return {}
        actions = self._actor.act(self._frame(observations)).actions.numpy()
        return dict(zip(observations, map(to_nmmo_action, actions), strict=True))

    def predict(self, observations: Mapping[int, Observation]) -> Prediction:
        """In the order given, and before the agent's action filter."""
        output, slots = self._actor.forward_step(self._frame(observations), advance=True)
        short, prices, value = (t[: len(observations)].cpu().numpy() for t in (*output.choices, output.value))
        return Prediction(slots.by_option(short, prices, ILLEGAL), value)

    def _frame(self, observations: Mapping[int, Observation]) -> Frame:
        if not observations or not all(1 <= agent <= MAX_ID for agent in observations):
            raise UserError(f"Give observations by agent id, from 1 to {MAX_ID}.")
        tasks = np.stack([view["Task"] for view in observations.values()])
        if tasks.shape[1] != self._task_width:
            raise UserError(
                f"The Task observation is {tasks.shape[1]} wide, and this policy's is {self._task_width}. "
                f"Set task_size (nmmo's TASK_EMBED_DIM) to {self._task_width}."
            )
        self._actor.set_tasks(tasks)
        frame = frame_of(list(observations.values()))
        frame.agents["id"] = list(observations)
        frame.agents["born"] = [agent not in self._known for agent in observations]
        self._known.update(observations)
        return frame
