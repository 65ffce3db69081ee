"""Recordings that play the part of an engine, so that the usual collector can read them."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from curriculum_generation.curriculum import Curriculum
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.worlds import EpisodeStart, Snapshot
from reinforcement_learning.datasets.recording_files import Chunk
from reinforcement_learning.datasets.recordings import Recording

ACTION_WIDTH = NUM_HEADS + 1  # The last column is the token.

# The columns of a world's cursor, which says where it is in the recordings. The tick counts from the chunk's start.
_CURSOR_COLUMNS = _EPISODE, _CHUNK, _TICK, _HAS_JUST_BEGUN = range(4)


class _Episode(NamedTuple):
    recording: Recording
    number: int  # within that recording
    task_numbers: np.ndarray  # the curriculum's index of each of the recording's tasks

    @property
    def num_chunks(self) -> int:
        return len(self.recording.header.episodes[self.number])


class RecordedWorlds:
    """`Worlds` in which each world replays episodes that it draws at random, whatever it is told to do."""

    takes_tensors = False

    def __init__(self, recordings: Sequence[Recording], curriculum: Curriculum, num_worlds: int, seed: int) -> None:
        self._episodes: list[_Episode] = []
        for recording in recordings:
            task_numbers = recording.task_numbers(curriculum)
            num_episodes = len(recording.header.episodes)
            self._episodes += [_Episode(recording, number, task_numbers) for number in range(num_episodes)]

        checksums = [recording.checksums for recording in recordings]
        self._identity = hashlib.sha256(repr(checksums).encode()).hexdigest()
        self._rng = np.random.default_rng(seed)
        self._cursors = np.zeros((num_worlds, len(_CURSOR_COLUMNS)), np.int64)
        self._chunks: dict[int, Chunk] = {}  # the one that each world is in
        self._actions = np.zeros((0, ACTION_WIDTH), np.int16)

    def step(self, actions: Any, starts: Mapping[int, EpisodeStart]) -> Frame:
        """Return the next recorded frame of every world. Those in `starts` begin another episode."""
        for world in range(len(self._cursors)):
            if world in starts:
                self._begin_episode(world)
            else:
                self._advance(world)
        return self._current_frame()

    def actions(self) -> Tensor:
        """Return what each living agent of the latest frame did. One that is cut off leaves every head out."""
        return torch.from_numpy(self._actions)

    def _begin_episode(self, world: int) -> None:
        episode = int(self._rng.integers(len(self._episodes)))
        # A world's first episode begins at any chunk, so that a batch holds all stages of the game.
        is_first = world not in self._chunks
        chunk = self._rng.integers(self._episodes[episode].num_chunks if is_first else 1)

        cursor = self._cursors[world]
        cursor[_EPISODE] = episode
        cursor[_CHUNK] = chunk
        cursor[_TICK] = 0
        cursor[_HAS_JUST_BEGUN] = True
        self._load_chunk(world)

    def _advance(self, world: int) -> None:
        cursor = self._cursors[world]
        cursor[_TICK] += 1
        cursor[_HAS_JUST_BEGUN] = False

        # A chunk's last frame is also the next one's first, and only there does it have actions.
        is_last_frame = cursor[_TICK] == len(self._chunks[world].decisions)
        has_next_chunk = cursor[_CHUNK] + 1 < self._episodes[cursor[_EPISODE]].num_chunks
        if is_last_frame and has_next_chunk:
            cursor[_CHUNK] += 1
            cursor[_TICK] = 0
            self._load_chunk(world)

    def _load_chunk(self, world: int) -> None:
        """Read the chunk at a world's cursor, and give its frames that world's number and the curriculum's tasks."""
        cursor = self._cursors[world]
        episode = self._episodes[cursor[_EPISODE]]
        chunk = episode.recording.chunk(episode.number, int(cursor[_CHUNK]))
        for frame in chunk.frames:
            frame.agents["task"] = episode.task_numbers[frame.agents["task"]]
            for table in (frame.agents, frame.events, frame.worlds):
                table["world"] = world
        self._chunks[world] = chunk

    def _current_frame(self) -> Frame:
        """Return the frame at all the cursors, and keep its actions for `actions`."""
        frames = []
        actions_of_living = []
        for world, cursor in enumerate(self._cursors):
            chunk = self._chunks[world]
            tick = cursor[_TICK]
            frame = chunk.frames[tick]
            if cursor[_HAS_JUST_BEGUN]:  # Even in mid-episode, the student meets these agents for the first time.
                frame = frame.select(~frame.ended)
                frame.agents["born"] = True

            actions = np.full((len(frame), ACTION_WIDTH), LEFT_OUT, np.int16)
            if tick < len(chunk.decisions):
                recorded = chunk.decisions[tick].actions
                actions[~frame.ended, : recorded.shape[1]] = recorded
            frames.append(frame)
            actions_of_living.append(actions[~frame.agents["died"]])
        self._actions = np.concatenate(actions_of_living)
        return Frame.join(frames)

    def snapshot(self) -> Snapshot:
        return {"cursors": self._cursors}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if snapshot["cursors"].shape != self._cursors.shape:
            return None
        self._cursors = snapshot["cursors"]
        for world in range(len(self._cursors)):
            self._load_chunk(world)
        return self._current_frame()

    def close(self) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        """Return what a snapshot leaves out: which recordings these are, and the generator that draws episodes."""
        return {"identity": self._identity, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Restore a saved state, or return False if that was of other recordings."""
        if state.get("identity") != self._identity:
            return False
        self._rng.bit_generator.state = state["rng"]
        return True
