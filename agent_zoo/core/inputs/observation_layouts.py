"""Making a frame of the observations that a loaded policy is given, and giving results back in their layout.

There are three layouts: nmmo's `{id: observation}`, and the padded and the compact batches of `vector_env`.
"""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS, EntityColumn
from nmmo_sim.padded import Observation, frame_from_observations

MAX_ID = 1024  # nmmo's largest preset has this many agents.

Observations = Mapping[int, Observation] | Mapping[str, Any] | Frame  # By id, padded, or compact.

_TILE_COLUMNS_WITHOUT_FOG = 3
_NO_GAME = (
    "These observations show fog but have no `Game`, so the policy plays as in the default game, without teammates. "
    "With nmmo_lab.nmmo_env, give it env.with_game(observations)."
)


class ObservationLayout(NamedTuple):
    """A caller's observations as a frame, with what it takes to answer in the caller's layout.

    Attributes:
        frame: The agents that can act, as a copy.
        task_vectors: The vectors that their `task` indexes.
        present: bool. Which of the caller's rows or seats hold those agents.
        ids: Their ids, if they came by id.
        knows_game: Whether the observations tell the game. If not, the default game is assumed, and the size of the
            map is unknown.
    """

    frame: Frame
    task_vectors: np.ndarray
    present: np.ndarray
    ids: list[int] | None = None
    knows_game: bool = True

    def spread(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Move a row for each agent of the frame to the caller's rows or seats, and put `fill` in the others."""
        result = np.full(self.present.shape + values.shape[1:], fill, values.dtype)
        result[self.present] = values
        return result


def read_layout(observations: Observations, task_vectors: np.ndarray | None) -> ObservationLayout:
    """Read observations in any of the three layouts. Only a compact batch takes `task_vectors`."""
    if isinstance(observations, Frame):
        return _read_compact(observations, task_vectors)
    if not isinstance(observations, Mapping):
        kind = type(observations).__name__
        raise UserError(f"The observations are a {kind}. Give the first of the values that `reset` and `step` return.")
    if task_vectors is not None:
        raise UserError("task_vectors is for a compact batch. These observations have their own, under 'Task'.")
    mapping: Mapping[Any, Any] = observations
    return _read_padded(mapping) if "AgentId" in mapping else _read_by_id(mapping)


def _is_agent_id(key: Any) -> bool:
    return isinstance(key, int | np.integer) and 1 <= int(key) <= MAX_ID


def _read_by_id(observations: Mapping[Any, Observation]) -> ObservationLayout:
    ids = list(observations)
    if not ids or not all(_is_agent_id(key) for key in ids):
        raise UserError(f"Give observations by agent id, from 1 to {MAX_ID}, or a batch of vector_env.")

    views = list(observations.values())
    knows_game = "Game" in views[0]
    if not knows_game and views[0]["Tile"].shape[1] > _TILE_COLUMNS_WITHOUT_FOG:
        warnings.warn(_NO_GAME, stacklevel=5)  # That is the user's call of `act`, `decide` or `predict`.

    frame = frame_from_observations(views)
    frame.agents["id"] = ids
    task_vectors = np.stack([view["Task"] for view in views])
    return ObservationLayout(frame, task_vectors, present=np.ones(len(ids), bool), ids=ids, knows_game=knows_game)


def _observation_at(arrays: Mapping[str, Any], seat: tuple[int, int]) -> Observation:
    """Return one agent's observation from a padded batch, which may have nested dicts."""
    return {
        key: _observation_at(value, seat) if isinstance(value, dict) else value[seat] for key, value in arrays.items()
    }


def _read_padded(arrays: Mapping[str, Any]) -> ObservationLayout:
    if np.ndim(arrays["AgentId"]) != 2:
        raise UserError("A padded batch's arrays start with [worlds, agents]. Give one agent's as {id: observation}.")

    # The living see themselves, and the rest see only zeros.
    present = arrays["Entity"][..., EntityColumn.ID].any(-1)
    worlds, columns = np.nonzero(present)
    seats = zip(worlds.tolist(), columns.tolist(), strict=True)
    frame = frame_from_observations([_observation_at(arrays, seat) for seat in seats])
    frame.agents["world"] = worlds
    frame.agents["id"] = columns + 1
    frame.agents["born"] = frame.agents["tick"] == 0
    frame.agents["extra_seats"] = max(present.shape[1] - MAX_AGENTS, 0)
    return ObservationLayout(frame, arrays["Task"][present], present, knows_game="Game" in arrays)


def _read_compact(frame: Frame, task_vectors: np.ndarray | None) -> ObservationLayout:
    if task_vectors is None:
        raise UserError("A compact batch holds only task numbers. Also pass the vectors: act(frame, env.task_vectors).")
    vectors = np.asarray(task_vectors)
    if vectors.ndim != 2 or len(vectors) <= frame.agents["task"].max(initial=-1):
        raise UserError(f"task_vectors is {vectors.shape}, and needs a row for each task. Pass env.task_vectors.")
    present = ~frame.agents["died"]
    return ObservationLayout(frame.select(present), vectors, present)
