"""Playing episodes with one player in every seat, and cutting them into the chunks of a recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_sim.actions import LEFT_OUT, TOKEN, ActionMask, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import AGENT_CAPACITY, Direction
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Worlds
from reinforcement_learning.algorithms.imitation.teacher_targets import DEPENDS_ON
from reinforcement_learning.collection.play import Player, play, seeded_ticks
from reinforcement_learning.datasets.recording_files import CHUNK_TICKS, Chunk, RecordedActions, are_legal

_ONLY_PLAYER = 0  # its key among the players
# The first option of these heads is always open. Every other head does nothing with its last option.
_HEADS_WITHOUT_DO_NOTHING = (Head.ATTACK_STYLE, Head.GOLD_AMOUNT, Head.SELL_PRICE)


def within_masks(actions: np.ndarray, frame: Frame) -> tuple[np.ndarray, ActionMask, int]:
    """Make a yardstick's actions legal, with "do nothing" for any that it left out or that the masks forbid.

    The masks are nmmo's, but with standing still and holding fire open to every agent, as nmmo's rules allow.

    Returns:
        The legal actions, the masks under which they are legal, and the number of choices that were forbidden.
    """
    legal = frame.legal()
    legal[Head.ATTACK_TARGET][:, -1] = True
    legal[Head.MOVE][:, Direction.STAY] = True

    is_replaced = ~are_legal(actions, legal)
    num_forbidden = int((is_replaced & (actions != LEFT_OUT)).sum())
    # An attack without a style does nothing in the engine, so it must not become an attack with the first style.
    for dependent_head, head in DEPENDS_ON.items():
        is_replaced[:, head] |= is_replaced[:, dependent_head]

    actions = actions.copy()
    for head in Head:
        do_nothing = 0 if head in _HEADS_WITHOUT_DO_NOTHING else legal[head].shape[1] - 1
        actions[is_replaced[:, head], head] = do_nothing
    tokens = actions[:, TOKEN:]  # This has no column if the yardstick sends none.
    tokens[is_replaced[:, TOKEN:]] = 0
    return actions, legal, num_forbidden


class _RecordedPlayer:
    """A player whose decisions take the form in which a recording stores them."""

    def __init__(self, player: Actor | Yardstick) -> None:
        self._player = player
        self.num_forbidden = 0

    def act(self, frame: TensorFrame) -> RecordedActions:
        if isinstance(self._player, Yardstick):
            on_host = frame.numpy()
            actions, legal, num_forbidden = within_masks(self._player.act(on_host).actions, on_host)
            self.num_forbidden += num_forbidden
            unknown_log_prob = np.full(len(frame), np.nan, np.float32)
            return RecordedActions(actions.astype(np.int16), legal.pack(), unknown_log_prob)
        decision = self._player.act(frame)
        masks = decision.frame.agents["masks"].numpy()
        return RecordedActions(decision.actions.short().numpy(), masks, decision.log_prob.numpy())


class _OneEpisode:
    """A `Seating` for a single episode of a single world, with one player in every seat."""

    def __init__(self, player: Player, seed: int) -> None:
        self.players = {_ONLY_PLAYER: player}
        self.owners = np.full((1, AGENT_CAPACITY), _ONLY_PLAYER)
        self._seed = seed

    def next_episode(self, world: int) -> EpisodeStart:
        return EpisodeStart(self._seed)

    def take_seats(self, begun: np.ndarray) -> None:
        """Do nothing, since the seats never change hands."""


class Recorder:
    """Plays episodes in the first of some worlds, and gives each as the chunks of a recording."""

    def __init__(self, worlds: Worlds, player: Actor | Yardstick) -> None:
        self._worlds = worlds
        self._player = _RecordedPlayer(player)
        # A recording lists only the tasks that were played. This maps the engine's index of each to the recording's.
        self.tasks: dict[int, int] = {}

    @property
    def num_forbidden(self) -> int:
        """How many of a yardstick's choices were outside the masks, and so were played as doing nothing."""
        return self._player.num_forbidden

    def episode(self, seed: int) -> Iterator[Chunk]:
        """Play one episode, and yield its chunks of at most `CHUNK_TICKS` ticks."""
        ticks = seeded_ticks(play(self._worlds, _OneEpisode(self._player, seed)), seed)
        tick = next(ticks)
        chunk = Chunk([self._with_recorded_tasks(tick.frame.numpy())], [])
        while not tick.worlds["over"][0]:
            tick = next(ticks)
            chunk.decisions.append(tick.decisions[_ONLY_PLAYER])
            chunk.frames.append(self._with_recorded_tasks(tick.frame.numpy()))
            if len(chunk.decisions) == CHUNK_TICKS or tick.worlds["over"][0]:
                yield chunk
                chunk = Chunk(chunk.frames[-1:], [])

    def _with_recorded_tasks(self, frame: Frame) -> Frame:
        """Return a copy of the frame in which tasks have the recording's indices."""
        agents = frame.agents.copy()
        agents["task"] = [self.tasks.setdefault(task, len(self.tasks)) for task in agents["task"].tolist()]
        return replace(frame, agents=agents)
