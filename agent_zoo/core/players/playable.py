"""A loaded policy, which plays on nmmo's own observations and on the batches of `vector_env`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.slots import PRICE_HEADS, Slots
from agent_zoo.core.inputs.observation_layouts import MAX_ID, ObservationLayout, Observations, read_layout
from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from agent_zoo.network import ModelOutput
from nmmo_common.errors import UserError
from nmmo_sim.actions import HEADS, LEFT_OUT, TOKENS, to_nmmo_action
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_MIDDLE, MAX_AGENTS, EntityColumn
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.padded import DEFAULT_MAP_SIZE
from nmmo_sim.settings import EnvSettings

_TOKEN = "Comm.Token"


class Prediction(NamedTuple):
    logits: dict[str, np.ndarray]  # by head, such as "Move.Direction": [agents, options], -1e9 where illegal
    value: np.ndarray  # [agents]


class Choice(NamedTuple):
    """Actions, with what they were drawn from. For a padded batch, [agents] is [worlds, agents]."""

    actions: Any  # as the environment's `step` takes them
    log_prob: np.ndarray  # [agents]: of all the heads together
    logits: dict[str, np.ndarray]  # as in a Prediction, but -1e9 also where the action filter forbids
    value: np.ndarray  # [agents]


def _logits(output: ModelOutput, slots: Slots, count: int) -> dict[str, np.ndarray]:
    short, prices = (block[:count].cpu().numpy() for block in output.choices)
    logits = slots.by_option(short, prices, ILLEGAL)
    if prices.shape[1] > len(PRICE_HEADS):
        logits[_TOKEN] = np.pad(prices[:, -1], ((0, 0), (0, TOKENS - prices.shape[2])), constant_values=ILLEGAL)
    return logits


def _nobodys_choice(sends_tokens: bool) -> Choice:
    options = {head.name: head.options for head in HEADS} | ({_TOKEN: TOKENS} if sends_tokens else {})
    logits = {name: np.zeros((0, count), np.float32) for name, count in options.items()}
    return Choice(np.zeros((0, len(options)), np.int32), np.zeros(0, np.float32), logits, np.zeros(0, np.float32))


class PlayableAgent:
    """Each seat has a recurrent state, which `act`, `decide` and `predict` advance and `reset` forgets.

    They take `{id: observation}`, or a batch of `vector_env`. A compact batch also needs the `env.task_vectors`.
    """

    def __init__(self, policy: Policy, seed: int | None, device: str) -> None:
        self._task_width = policy.network.shape.task_width
        self._actor = Actor(policy, np.zeros((1, self._task_width)), MAX_ID, seed, torch.device(device))
        self._known = np.zeros(MAX_ID, bool)  # by seat: it has a recurrent state
        self._map_sizes = np.full(MAX_ID, DEFAULT_MAP_SIZE)  # by seat, for observations that do not tell it
        self._nobodys, self._games_checked = _nobodys_choice(policy.network.sends_tokens), set[int]()
        self._tasks_shown: tuple[np.dtype, bytes] | None = None

    def reset(self) -> None:
        self._known[:] = False

    def act(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Any:
        """Actions as the environment's `step` takes them, drawn under the agent's action filter."""
        if isinstance(observations, Mapping) and not observations:
            return {}
        layout = self._read(observations, task_vectors)
        actions = self._actor.act(layout.frame).actions.numpy() if len(layout.frame) else self._nobodys.actions
        return _for_step(layout, actions)

    def decide(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Choice:
        """The actions that `act` would give, with their logits, their log-probability and the value."""
        layout, choice = self._read(observations, task_vectors), self._nobodys
        if count := len(layout.frame):
            decision, output, slots = self._actor.act_with_output(layout.frame)
            actions, log_prob, value = (t.numpy() for t in (decision.actions, decision.log_prob, decision.value))
            choice = Choice(actions, log_prob, _logits(output, slots, count), value)
        logits, value = _spread(layout, choice.logits, choice.value)
        return Choice(_for_step(layout, choice.actions), layout.spread(choice.log_prob, 0), logits, value)

    def predict(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Prediction:
        """In the order given, and before the agent's action filter."""
        layout, (_, _, logits, value) = self._read(observations, task_vectors), self._nobodys
        if count := len(layout.frame):
            output, slots = self._actor.forward_step(layout.frame, advance=True)
            logits, value = _logits(output, slots, count), output.value[:count].cpu().numpy()
        return _spread(layout, logits, value)

    def _read(self, observations: Observations, task_vectors: np.ndarray | None) -> ObservationLayout:
        layout = read_layout(observations, task_vectors)
        if len(frame := layout.frame):
            self._require_able(frame)
            self._show_tasks(layout.task_vectors)
            self._make_room(int(frame.seats.max()) + 1)
            frame.agents["born"] |= ~self._known[frame.seats]
            self._known[frame.seats] = True
            if not layout.knows_game:
                self._recall_map_size(frame)
        return layout

    def _require_able(self, frame: Frame) -> None:
        for number in set(np.unique(frame.agents["game"]).tolist()) - self._games_checked:
            name = next(game.name for game in GAMES.values() if game.nmmo_class == NMMO_GAMES[number])
            self._actor.policy.agent.require_can_play(EnvSettings(game=name))
            self._games_checked.add(number)

    def _recall_map_size(self, frame: Frame) -> None:
        """The default game's observations do not tell it, but its agents start on the map's edge."""
        first = frame.select(frame.agents["tick"] == 0)
        places = first.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]]
        self._map_sizes[first.seats] = 2 * abs(places - MAP_MIDDLE).max(axis=1)
        frame.agents["map_size"] = self._map_sizes[frame.seats]

    def _show_tasks(self, vectors: np.ndarray) -> None:
        if vectors.shape[1] != self._task_width:
            raise UserError(
                f"The Task observation is {vectors.shape[1]} wide, and this policy's is {self._task_width}. "
                f"Set task_size (nmmo's TASK_EMBED_DIM) to {self._task_width}."
            )
        # They seldom change, and comparing them takes less time than projecting them.
        if (shown := (vectors.dtype, vectors.tobytes())) != self._tasks_shown:
            self._actor.set_tasks(vectors)
            self._tasks_shown = shown

    def _make_room(self, seats: int) -> None:
        """An actor's seats are fixed, so a larger batch gets a new one, which takes over the states."""
        if seats <= len(self._known):
            return
        seats = -(-seats // MAX_AGENTS) * MAX_AGENTS
        old, state, extra = self._actor, self._actor.state_dict(), seats - len(self._known)
        for name in ("recurrent", "previous_actions"):
            state[name] = torch.nn.functional.pad(state[name], (0, 0, 0, extra))
        self._actor = Actor(old.policy, np.zeros((1, self._task_width)), seats, None, old.device)
        self._actor.load_state_dict(state)
        self._actor.observer.task_table = old.observer.task_table
        self._known = np.pad(self._known, (0, extra))
        self._map_sizes = np.pad(self._map_sizes, (0, extra), constant_values=DEFAULT_MAP_SIZE)


def _spread(layout: ObservationLayout, logits: Mapping[str, np.ndarray], value: np.ndarray) -> Prediction:
    return Prediction({head: layout.spread(own, ILLEGAL) for head, own in logits.items()}, layout.spread(value, 0))


def _for_step(layout: ObservationLayout, actions: np.ndarray) -> Any:
    if layout.ids is None:
        return layout.spread(actions, LEFT_OUT)
    return dict(zip(layout.ids, map(to_nmmo_action, actions), strict=True))
