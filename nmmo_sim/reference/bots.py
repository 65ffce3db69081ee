"""nmmo's own scripted bots, playing on frames."""

from typing import Any

import numpy as np

from nmmo_sim.actions import HEADS, LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays, used_rows
from nmmo_sim.reference.env import make_config
from nmmo_sim.reference.package import nmmo, observation, scripted_bots
from nmmo_sim.worlds import WorldConfig


def _numbered(chosen: dict[Any, dict[Any, Any]]) -> list[int]:
    """A bot gives some of its choices as classes."""
    numbers = {
        (action.__name__, argument.__name__): value
        if isinstance(value, int | np.integer)
        else argument.edges.index(value)
        for action, arguments in chosen.items()
        if all(value is not None for value in arguments.values())
        for argument, value in arguments.items()
    }
    return [int(numbers.get((head.action, head.argument), LEFT_OUT)) for head in HEADS]


class Bots:
    """A driver. Each seat has a bot of its own, made anew at birth."""

    def __init__(self, name: str) -> None:
        self._kind, self._config = getattr(scripted_bots, name.title()), make_config(WorldConfig([]))
        nmmo.Action.hook(self._config)  # as making an Env would
        self._view = observation.Observation(self._config, 1).reset(None)
        self._bots: dict[int, Any] = {}

    def __call__(self, frame: Frame, rng: np.random.Generator) -> np.ndarray:
        seen, view, actions = padded_arrays(frame, np.zeros((frame.agents["task"].max() + 1, 0))), self._view, []
        for i, (seat, (agent, born, tick)) in enumerate(
            zip(frame.seats.tolist(), frame.agents[["id", "born", "tick"]].tolist(), strict=True)
        ):
            if born or seat not in self._bots:
                self._bots[seat] = self._kind(self._config, agent)
            view.agent_id = agent
            view.update(tick, seen["Tile"][i], *(used_rows(seen[key][i]) for key in ("Entity", "Inventory", "Market")))
            self._bots[seat].set_rng(rng)
            actions.append(_numbered(self._bots[seat](view)))
        return np.array(actions, np.int32).reshape(-1, NUM_HEADS)
