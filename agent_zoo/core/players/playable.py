"""A loaded policy, which plays on nmmo's own observations and on the batches of `vector_env`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.slots import PRICE_HEADS, Slots
from agent_zoo.core.inputs.observation_layouts import MAX_ID, ObservationLayout, Observations, read_layout
from agent_zoo.core.inputs.padding import round_up
from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from agent_zoo.network import ModelOutput
from nmmo_common.errors import UserError
from nmmo_sim.actions import HEADS, LEFT_OUT, TOKENS, to_nmmo_action
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_MIDDLE, MAX_AGENTS, PRICES, EntityColumn
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.padded import DEFAULT_MAP_SIZE
from nmmo_sim.settings import EnvSettings

_TOKEN_HEAD = "Comm.Token"


class Prediction(NamedTuple):
    """A network's output before its action filter. For a padded batch, [agents] is [worlds, agents].

    Attributes:
        logits: [agents, options] for each head, by a name such as "Move.Direction". Illegal options are -1e9.
        value: [agents].
    """

    logits: dict[str, np.ndarray]
    value: np.ndarray


class _ChoiceFields(NamedTuple):
    actions: Any
    log_prob: np.ndarray
    logits: dict[str, np.ndarray]
    value: np.ndarray


class Choice(_ChoiceFields):
    """Actions, with what they were drawn from. For a padded batch, [agents] is [worlds, agents].

    Attributes:
        actions: The actions, as the environment's `step` takes them.
        log_prob: [agents]. The log-probability of all the heads' choices together.
        logits: As in a `Prediction`, but also -1e9 where the action filter forbids an option.
        value: [agents].
        hidden: float32 [agents, width]. What the heads and the value read. It is not among the four values into
            which a choice unpacks.
    """

    hidden: np.ndarray


class PlayableAgent:
    """A policy that plays on an environment's observations. `agent_zoo.load` returns one.

    It keeps a recurrent state for each seat. Each of `act`, `decide` and `predict` advances that state, so call only
    one of them on each tick.

    Example:
        ```python
        agent = agent_zoo.load("policies/swift.pt", seed=0)
        env = nmmo_lab.vector_env(4, layout="compact")
        frame, _ = env.reset(seed=1)
        choice = agent.decide(frame, env.task_vectors)
        frame, reward, terminated, truncated, info = env.step(choice.actions)
        ```
    """

    def __init__(self, policy: Policy, seed: int | None, device: str) -> None:
        self._task_width = policy.network.shape.task_width
        self._actor = self._new_actor(policy, MAX_ID, seed, torch.device(device))
        self._has_state = np.zeros(MAX_ID, bool)  # By seat.
        self._map_sizes = np.full(MAX_ID, DEFAULT_MAP_SIZE)  # By seat, for observations that do not tell it.
        self._empty_choice = _choice_of_no_agents(policy.network.sends_tokens)
        self._hidden_width = 0  # It is known once the network has run.
        self._games_checked: set[int] = set()
        self._tasks_shown: tuple[np.dtype, bytes] | None = None

    def reset(self) -> None:
        """Forget every recurrent state. With `{id: observation}`, call this between episodes."""
        self._has_state[:] = False

    def act(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Any:
        """Draw actions under the agent's action filter.

        Args:
            observations: `{id: observation}`, or a padded or compact batch of `vector_env`.
            task_vectors: `env.task_vectors`, for a compact batch only.

        Returns:
            What the environment's `step` takes: `{id: action}`, [worlds, agents, heads] or [len(frame), heads].
            In a batch, the dead and the empty seats have the actions -1.
        """
        if isinstance(observations, Mapping) and not observations:
            return {}
        layout = self._read(observations, task_vectors)
        if not len(layout.frame):
            return _actions_for_step(layout, self._empty_choice.actions)
        return _actions_for_step(layout, self._actor.act(layout.frame).actions.numpy())

    def decide(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Choice:
        """Return the actions that `act` would give, with their log-probability and logits, the value and `hidden`.

        Args:
            observations: As for `act`.
            task_vectors: As for `act`.
        """
        layout = self._read(observations, task_vectors)
        choice = self._empty_choice
        hidden = np.zeros((0, self._hidden_width), np.float32)
        if len(layout.frame):
            decision, output, slots = self._actor.act_with_output(layout.frame)
            choice = Choice(
                actions=decision.actions.numpy(),
                log_prob=decision.log_prob.numpy(),
                logits=_logits_by_option(output, slots, len(layout.frame)),
                value=decision.value.numpy(),
            )
            hidden = _hidden_of(output, len(layout.frame))
            self._hidden_width = hidden.shape[1]
        spread = Choice(
            actions=_actions_for_step(layout, choice.actions),
            log_prob=layout.spread(choice.log_prob, 0),
            logits=_spread_logits(layout, choice.logits),
            value=layout.spread(choice.value, 0),
        )
        spread.hidden = layout.spread(hidden, 0)
        return spread

    def predict(self, observations: Observations, task_vectors: np.ndarray | None = None) -> Prediction:
        """Return the logits and the value before the agent's action filter, in the order given. It draws nothing.

        Args:
            observations: As for `act`.
            task_vectors: As for `act`.
        """
        layout = self._read(observations, task_vectors)
        logits = self._empty_choice.logits
        value = self._empty_choice.value
        if len(layout.frame):
            output, slots = self._actor.forward_step(layout.frame, advance=True)
            logits = _logits_by_option(output, slots, len(layout.frame))
            value = output.value[: len(layout.frame)].cpu().numpy()
        return Prediction(_spread_logits(layout, logits), layout.spread(value, 0))

    def _new_actor(self, policy: Policy, num_seats: int, seed: int | None, device: torch.device) -> Actor:
        no_tasks = np.zeros((1, self._task_width))  # The real ones come with the observations.
        return Actor(policy, no_tasks, num_seats, seed, device)

    def _read(self, observations: Observations, task_vectors: np.ndarray | None) -> ObservationLayout:
        """Make a frame of the observations, and get the actor ready for it."""
        layout = read_layout(observations, task_vectors)
        frame = layout.frame
        if not len(frame):
            return layout

        self._require_can_play(frame)
        self._show_tasks(layout.task_vectors)
        self._make_room(int(frame.seats.max()) + 1)
        frame.agents["born"] |= ~self._has_state[frame.seats]
        self._has_state[frame.seats] = True
        if not layout.knows_game:
            self._recall_map_size(frame)
        return layout

    def _require_can_play(self, frame: Frame) -> None:
        """Raise a `UserError` if the agent cannot play one of the frame's games."""
        game_numbers = set(np.unique(frame.agents["game"]).tolist())
        for number in game_numbers - self._games_checked:
            name = next(game.name for game in GAMES.values() if game.nmmo_class == NMMO_GAMES[number])
            self._actor.policy.agent.require_can_play(EnvSettings(game=name))
            self._games_checked.add(number)

    def _recall_map_size(self, frame: Frame) -> None:
        """Fill in the map's size. The default game's observations lack it, but its agents start on the map's edge."""
        starting = frame.select(frame.agents["tick"] == 0)
        positions = starting.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]]
        self._map_sizes[starting.seats] = 2 * abs(positions - MAP_MIDDLE).max(axis=1)
        frame.agents["map_size"] = self._map_sizes[frame.seats]

    def _show_tasks(self, vectors: np.ndarray) -> None:
        """Give the actor the tasks' vectors, unless it has them already."""
        if vectors.shape[1] != self._task_width:
            raise UserError(
                f"The Task observation is {vectors.shape[1]} wide, and this policy's is {self._task_width}. "
                f"Set task_size (nmmo's TASK_EMBED_DIM) to {self._task_width}."
            )
        # They seldom change, and comparing them takes less time than projecting them.
        shown = (vectors.dtype, vectors.tobytes())
        if shown != self._tasks_shown:
            self._actor.set_tasks(vectors)
            self._tasks_shown = shown

    def _make_room(self, num_seats: int) -> None:
        """Make sure of so many seats. An actor's are fixed, so a larger batch gets a new actor with the old state."""
        if num_seats <= len(self._has_state):
            return
        num_seats = round_up(num_seats, MAX_AGENTS)
        num_new = num_seats - len(self._has_state)

        old_actor = self._actor
        state = old_actor.state_dict()
        for name in ("recurrent", "previous_actions"):
            state[name] = functional.pad(state[name], (0, 0, 0, num_new))
        self._actor = self._new_actor(old_actor.policy, num_seats, None, old_actor.device)
        self._actor.load_state_dict(state)
        self._actor.observer.task_table = old_actor.observer.task_table

        self._has_state = np.pad(self._has_state, (0, num_new))
        self._map_sizes = np.pad(self._map_sizes, (0, num_new), constant_values=DEFAULT_MAP_SIZE)


def _choice_of_no_agents(sends_tokens: bool) -> Choice:
    """Return arrays of the right widths and types, with no rows."""
    num_options = {head.name: head.options for head in HEADS}
    if sends_tokens:
        num_options[_TOKEN_HEAD] = TOKENS
    return Choice(
        actions=np.zeros((0, len(num_options)), np.int32),
        log_prob=np.zeros(0, np.float32),
        logits={name: np.zeros((0, count), np.float32) for name, count in num_options.items()},
        value=np.zeros(0, np.float32),
    )


def _hidden_of(output: ModelOutput, num_agents: int) -> np.ndarray:
    """Return what the heads read. It has no columns if a network's own `forward` does not give it."""
    if output.hidden is None:
        return np.zeros((num_agents, 0), np.float32)
    return output.hidden[:num_agents].float().cpu().numpy()


def _logits_by_option(output: ModelOutput, slots: Slots, num_agents: int) -> dict[str, np.ndarray]:
    """Return [agents, options] for each head, by its name."""
    short = output.choices.short[:num_agents].cpu().numpy()
    prices = output.choices.prices[:num_agents].cpu().numpy()
    logits = slots.by_option(short, prices[..., :PRICES], ILLEGAL)
    # The token's logits travel as a further row of the prices, which may have fewer columns than nmmo has tokens.
    if prices.shape[1] > len(PRICE_HEADS):
        num_missing = TOKENS - prices.shape[2]
        logits[_TOKEN_HEAD] = np.pad(prices[:, -1], ((0, 0), (0, num_missing)), constant_values=ILLEGAL)
    return logits


def _spread_logits(layout: ObservationLayout, logits: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {head: layout.spread(of_head, ILLEGAL) for head, of_head in logits.items()}


def _actions_for_step(layout: ObservationLayout, actions: np.ndarray) -> Any:
    """Return the actions in the form that the caller's environment takes."""
    if layout.ids is None:
        return layout.spread(actions, LEFT_OUT)
    return {agent_id: to_nmmo_action(action) for agent_id, action in zip(layout.ids, actions, strict=True)}
