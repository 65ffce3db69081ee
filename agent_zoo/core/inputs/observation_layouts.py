"""The three layouts of observations that a loaded policy takes, each as a frame and the way back."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS, EntityColumn
from nmmo_sim.padded import Observation, frame_from_observations

MAX_ID = 1024  # nmmo's largest preset has this many agents
_NO_GAME = (
    "These observations show fog but have no `Game`, so the policy plays as in the default game, without teammates. "
    "With nmmo_lab.nmmo_env, give it env.with_game(observations)."
)

Observations = Mapping[int, Observation] | Mapping[str, Any] | Frame  # by id, padded, or compact


class ObservationLayout(NamedTuple):
    frame: Frame  # the agents that can act, as a copy
    task_vectors: np.ndarray  # indexed by their `task`
    present: np.ndarray  # bool: which rows or seats of the caller's arrays they are
    ids: list[int] | None = None  # if they came by id
    knows_game: bool = True  # otherwise the default game is assumed, and the size of the map is unknown

    def spread(self, values: np.ndarray, fill: float) -> np.ndarray:
        """From a row for each agent of the frame to the caller's rows or seats."""
        spread = np.full(self.present.shape + values.shape[1:], fill, values.dtype)
        spread[self.present] = values
        return spread


def _by_id(observations: Mapping[Any, Observation]) -> ObservationLayout:
    ids = list(observations)
    if not ids or not all(isinstance(agent, int | np.integer) and 1 <= agent <= MAX_ID for agent in ids):
        raise UserError(f"Give observations by agent id, from 1 to {MAX_ID}, or a batch of vector_env.")
    views = list(observations.values())
    if not (knows_game := "Game" in views[0]) and views[0]["Tile"].shape[1] > 3:
        warnings.warn(_NO_GAME, stacklevel=5)
    frame = frame_from_observations(views)
    frame.agents["id"] = ids
    return ObservationLayout(
        frame, np.stack([view["Task"] for view in views]), np.ones(len(ids), bool), ids, knows_game
    )


def _view(arrays: Mapping[str, Any], seat: tuple[int, int]) -> Observation:
    return {key: _view(value, seat) if isinstance(value, dict) else value[seat] for key, value in arrays.items()}


def _padded(arrays: Mapping[str, Any]) -> ObservationLayout:
    if np.ndim(arrays["AgentId"]) != 2:
        raise UserError("A padded batch's arrays start with [worlds, agents]. Give one agent's as {id: observation}.")
    present = arrays["Entity"][..., EntityColumn.ID].any(-1)  # the living see themselves, and the rest only zeros
    worlds, seats = np.nonzero(present)
    frame = frame_from_observations([_view(arrays, seat) for seat in zip(worlds.tolist(), seats.tolist(), strict=True)])
    frame.agents["world"], frame.agents["id"], frame.agents["born"] = worlds, seats + 1, frame.agents["tick"] == 0
    frame.agents["extra_seats"] = max(present.shape[1] - MAX_AGENTS, 0)
    return ObservationLayout(frame, arrays["Task"][present], present, knows_game="Game" in arrays)


def _compact(frame: Frame, task_vectors: np.ndarray | None) -> ObservationLayout:
    if task_vectors is None:
        raise UserError("A compact batch holds only task numbers. Also pass the vectors: act(frame, env.task_vectors).")
    vectors, present = np.asarray(task_vectors), ~frame.agents["died"]
    if vectors.ndim != 2 or len(vectors) <= frame.agents["task"].max(initial=-1):
        raise UserError(f"task_vectors is {vectors.shape}, and needs a row for each task. Pass env.task_vectors.")
    return ObservationLayout(frame.select(present), vectors, present)


def read_layout(observations: Observations, task_vectors: np.ndarray | None) -> ObservationLayout:
    if isinstance(observations, Frame):
        return _compact(observations, task_vectors)
    if not isinstance(observations, Mapping):
        kind = type(observations).__name__
        raise UserError(f"The observations are a {kind}. Give the first of the values that `reset` and `step` return.")
    if task_vectors is not None:
        raise UserError("task_vectors is for a compact batch. These observations have their own, under 'Task'.")
    arrays: Mapping[Any, Any] = observations
    return _padded(arrays) if "AgentId" in arrays else _by_id(arrays)
