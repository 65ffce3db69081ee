"""nmmo's own scripted bots, playing on frames."""

from typing import Any

import numpy as np

from nmmo_sim.actions import HEADS, LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays, used_rows
from nmmo_sim.reference.env import make_config
from nmmo_sim.reference.package import nmmo, observation, scripted_bots
from nmmo_sim.scripted.players import ScriptedPlayer
from nmmo_sim.worlds import WorldConfig


def _to_options(chosen: dict[Any, dict[Any, Any]]) -> list[int]:
    """Return a bot's action as an option for each head. A bot gives each choice as a number or as a class."""
    options = {}
    for action, arguments in chosen.items():
        if any(value is None for value in arguments.values()):
            continue
        for argument, value in arguments.items():
            is_number = isinstance(value, int | np.integer)
            options[action.__name__, argument.__name__] = value if is_number else argument.edges.index(value)
    return [int(options.get((head.action, head.argument), LEFT_OUT)) for head in HEADS]


class Bots(ScriptedPlayer):
    """A player that gives each seat one of nmmo's scripted bots, which is made anew at each birth.

    Args:
        name: The bot's class in nmmo's `scripted.baselines`, such as "melee".
        seed: The seed of the generator that all the bots share.
    """

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(seed)
        self._bot_class = getattr(scripted_bots, name.title())
        self._config = make_config(WorldConfig([]))
        nmmo.Action.hook(self._config)  # Making an Env would do this.
        self._observation = observation.Observation(self._config, 1).reset(None)  # It is refilled for each agent.
        self._bot_of_seat: dict[int, Any] = {}

    def act_frame(self, frame: Frame) -> np.ndarray:
        empty_task_vectors = np.zeros((frame.agents["task"].max() + 1, 0))
        padded = padded_arrays(frame, empty_task_vectors)
        seats = frame.seats.tolist()
        actions = []
        for row, (agent_id, born, tick) in enumerate(frame.agents[["id", "born", "tick"]].tolist()):
            seat = seats[row]
            if born or seat not in self._bot_of_seat:
                self._bot_of_seat[seat] = self._bot_class(self._config, agent_id)
            bot = self._bot_of_seat[seat]

            tables = [used_rows(padded[key][row]) for key in ("Entity", "Inventory", "Market")]
            self._observation.agent_id = agent_id
            self._observation.update(tick, padded["Tile"][row], *tables)
            bot.set_rng(self.rng)
            actions.append(_to_options(bot(self._observation)))
        return np.array(actions, np.int32).reshape(-1, NUM_HEADS)
