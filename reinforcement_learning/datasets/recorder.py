"""Playing episodes with one player in every seat, and cutting them into the chunks of a recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS, TOKEN, ActionMask, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import Direction
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, Worlds
from reinforcement_learning.algorithms.imitation.teacher_targets import DEPENDS_ON
from reinforcement_learning.datasets.recording_files import CHUNK_TICKS, Chunk, RecordedActions, are_legal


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


class Recorder:
    """On the first of some worlds."""

    def __init__(self, worlds: Worlds, player: Actor | Yardstick) -> None:
        self._worlds, self._player = worlds, player
        self.tasks: dict[int, int] = {}  # from the engine's number to the recording's
        self.forbidden = 0  # choices of a yardstick that became "do nothing"

    def episode(self, seed: int) -> Iterator[Chunk]:
        frame = self._worlds.step(NO_ACTIONS, {0: EpisodeStart(seed)})
        chunk = Chunk([self._renumbered(frame)], [])
        while not frame.worlds["over"][0]:
            chunk.played.append(played := self._play(frame.select(~frame.ended)))
            frame = self._worlds.step(played.actions.astype(np.int32), {})
            chunk.frames.append(self._renumbered(frame))
            if len(chunk.played) == CHUNK_TICKS or frame.worlds["over"][0]:
                yield chunk
                chunk = Chunk(chunk.frames[-1:], [])

    def _play(self, frame: Frame) -> RecordedActions:
        if isinstance(self._player, Yardstick):
            actions, legal, forbidden = within_masks(self._player.act(frame).actions, frame)
            self.forbidden += forbidden
            return RecordedActions(actions.astype(np.int16), legal.pack(), np.full(len(frame), np.nan, np.float32))
        decision = self._player.act(frame)
        masks = decision.frame.agents["masks"].numpy()
        return RecordedActions(decision.actions.short().numpy(), masks, decision.log_prob.numpy())

    def _renumbered(self, frame: Frame) -> Frame:
        agents = frame.agents.copy()
        agents["task"] = [self.tasks.setdefault(task, len(self.tasks)) for task in agents["task"].tolist()]
        return replace(frame, agents=agents)
