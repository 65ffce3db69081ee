"""Playing episodes with one player in every seat, and cutting them into the chunks of a recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS, TOKEN, ActionMask, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import AGENT_CAPACITY, Direction
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Worlds
from reinforcement_learning.algorithms.imitation.teacher_targets import DEPENDS_ON
from reinforcement_learning.collection.play import Player, play
from reinforcement_learning.datasets.recording_files import CHUNK_TICKS, Chunk, RecordedActions, are_legal

_ONLY_PLAYER = 0  # its key among the players


def within_masks(actions: np.ndarray, frame: Frame) -> tuple[np.ndarray, ActionMask, int]:
    """A yardstick's actions, with "do nothing" for any that it left out or that the masks forbid.

    The masks are nmmo's, opened for every agent to standing still and holding fire, which its rules allow. Also gives
    the number of forbidden choices.
    """
    legal, actions = frame.legal(), actions.copy()
    legal[Head.ATTACK_TARGET][:, -1] = legal[Head.MOVE][:, Direction.STAY] = True
    wrong = ~are_legal(actions, legal)
    forbidden = int((wrong & (actions != LEFT_OUT)).sum())
    for dependent, head in DEPENDS_ON.items():
        wrong[:, head] |= wrong[:, dependent]
    for head in Head:
        first_is_open = head in (Head.ATTACK_STYLE, Head.GOLD_AMOUNT, Head.SELL_PRICE)
        actions[wrong[:, head], head] = 0 if first_is_open else legal[head].shape[1] - 1
    actions[:, TOKEN:][wrong[:, NUM_HEADS:]] = 0
    return actions, legal, forbidden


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
    def forbidden(self) -> int:
        """How many of a yardstick's choices were outside the masks, and so were played as doing nothing."""
        return self._player.num_forbidden

    def episode(self, seed: int) -> Iterator[Chunk]:
        """Play one episode, and yield its chunks of at most `CHUNK_TICKS` ticks."""
        ticks = play(self._worlds, _OneEpisode(self._player, seed))
        tick = next(ticks)
        chunk = Chunk([self._with_recorded_tasks(tick.frame.numpy())], [])
        while not tick.worlds["over"][0]:
            tick = next(ticks)
            chunk.played.append(tick.decisions[_ONLY_PLAYER])
            chunk.frames.append(self._with_recorded_tasks(tick.frame.numpy()))
            if len(chunk.played) == CHUNK_TICKS or tick.worlds["over"][0]:
                yield chunk
                chunk = Chunk(chunk.frames[-1:], [])

    def _with_recorded_tasks(self, frame: Frame) -> Frame:
        """Return a copy of the frame in which tasks have the recording's indices."""
        agents = frame.agents.copy()
        agents["task"] = [self.tasks.setdefault(task, len(self.tasks)) for task in agents["task"].tolist()]
        return replace(frame, agents=agents)
