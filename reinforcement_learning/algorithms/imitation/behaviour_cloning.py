"""Behaviour cloning. Recordings stand in for worlds and for a teacher, so the student meets them as it meets a game."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import Curriculum
from curriculum_generation.samplers import Sampler
from nmmo_common.compute.tensors import RowBuffer
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Snapshot, derive_seed
from reinforcement_learning.algorithms.imitation.distillation import Distillation
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.imitation.teacher_targets import TeacherTargets, targets_from_actions
from reinforcement_learning.algorithms.imitation.teachers import Student
from reinforcement_learning.collection.collector import Collector
from reinforcement_learning.collection.opponent_pool import LEARNER, TrainingSeats
from reinforcement_learning.datasets.recording_files import Chunk
from reinforcement_learning.datasets.recordings import Recording
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

_EPISODE, _CHUNK, _TICK, _JUST_BEGUN = range(4)


class RecordedWorlds:
    """Each world replays episodes that it draws at random, whatever it is told to do."""

    takes_tensors = False

    def __init__(self, recordings: Sequence[Recording], curriculum: Curriculum, count: int, seed: int) -> None:
        self._episodes = [
            (recording, episode, numbers)
            for recording, numbers in ((each, each.task_numbers(curriculum)) for each in recordings)
            for episode in range(len(recording.header.episodes))
        ]
        self._identity = hashlib.sha256(repr([each.checksums for each in recordings]).encode()).hexdigest()
        self._rng, self._cursors = np.random.default_rng(seed), np.zeros((count, 4), np.int64)
        self._chunks: dict[int, Chunk] = {}
        self._actions = np.zeros((0, NUM_HEADS + 1), np.int16)  # for the living of the present frame

    def step(self, actions: Any, starts: Mapping[int, EpisodeStart]) -> Frame:
        for world, cursor in enumerate(self._cursors):
            if world in starts:
                episode = int(self._rng.integers(len(self._episodes)))
                # The first begins anywhere, so that a batch holds all stages of the game.
                cursor[:] = episode, self._rng.integers(1 if world in self._chunks else self._length(episode)), 0, True
                self._load(world)
                continue
            cursor[_TICK], cursor[_JUST_BEGUN] = cursor[_TICK] + 1, False
            if cursor[_TICK] == len(self._chunks[world].played) and cursor[_CHUNK] + 1 < self._length(cursor[_EPISODE]):
                cursor[_CHUNK], cursor[_TICK] = cursor[_CHUNK] + 1, 0
                self._load(world)
        return self._frame()

    def _length(self, episode: int) -> int:
        """In chunks."""
        recording, number, _ = self._episodes[episode]
        return len(recording.header.episodes[number])

    def _load(self, world: int) -> None:
        recording, episode, task_numbers = self._episodes[self._cursors[world, _EPISODE]]
        self._chunks[world] = recording.chunk(episode, int(self._cursors[world, _CHUNK]))
        for frame in self._chunks[world].frames:
            frame.agents["task"] = task_numbers[frame.agents["task"]]
            frame.agents["world"] = frame.events["world"] = frame.worlds["world"] = world

    def _frame(self) -> Frame:
        frames, actions = [], []
        for world, (_, _, tick, just_begun) in enumerate(self._cursors):
            chunk = self._chunks[world]
            frame = chunk.frames[tick]
            if just_begun:
                frame = frame.select(~frame.ended)
                frame.agents["born"] = True
            own = np.full((len(frame), NUM_HEADS + 1), LEFT_OUT, np.int16)
            if tick < len(chunk.played):
                own[~frame.ended, : chunk.played[tick].actions.shape[1]] = chunk.played[tick].actions
            frames.append(frame)
            actions.append(own[~frame.agents["died"]])
        self._actions = np.concatenate(actions)
        return Frame.join(frames)

    def snapshot(self) -> Snapshot:
        return {"cursors": self._cursors}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if snapshot["cursors"].shape != self._cursors.shape:
            return None
        self._cursors = snapshot["cursors"]
        for world in range(len(self._cursors)):
            self._load(world)
        return self._frame()

    def close(self) -> None:
        pass

    def actions(self) -> Tensor:
        """What the living of the present frame did. Those that are cut off leave everything out."""
        return torch.from_numpy(self._actions)

    def state_dict(self) -> dict[str, Any]:
        return {"identity": self._identity, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        if same := state.get("identity") == self._identity:
            self._rng.bit_generator.state = state["rng"]
        return same


class _RecordedTeacher:
    """It also keeps what was played at each step, since the follower's own draws were not."""

    def __init__(self, worlds: RecordedWorlds, follower: Actor, collector: Collector) -> None:
        self._worlds, self._follower, self.collector = worlds, follower, collector
        self.played = RowBuffer(torch.zeros(0, NUM_HEADS + 1, dtype=torch.int32, device=follower.sim_device))

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        actions = self.played.append(self._worlds.actions())
        self._follower.set_previous_actions(frame.seats, actions.clamp(min=0))
        return targets_from_actions(actions)

    def state_dict(self) -> dict[str, Any]:
        return self._worlds.state_dict() | {"collector": self.collector.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        return self._worlds.load_state_dict(state) and self.collector.load_state_dict(state["collector"])


class BehaviourCloning(Distillation):
    """It learns from recorded steps alone. The trainer's own rollouts only measure how the student plays."""

    def __init__(
        self,
        actor: Actor,
        settings: TrainSettings,
        seed: int,
        ranks: Ranks,
        *,
        imitation: ImitationSettings,
        recordings: Sequence[Recording],
        load: PlayerLoader,
    ) -> None:
        policy, env = actor.policy, recordings[0].env
        vectors = load.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        # The same network, with a wrapper whose memory is of the recorded lives
        twin = replace(policy, wrapper=type(policy.wrapper)(policy.wrapper.settings))
        follower = Actor(
            twin,
            vectors,
            settings.num_envs * env.seats,
            seed,
            actor.device,
            settings.bf16,
            actor.sim_device,
            graphs=False,
        )
        worlds = RecordedWorlds(recordings, load.curriculum, settings.num_envs, derive_seed(seed))
        alone = settings.model_copy(update={"pool_kernel": (0,)})
        seats = TrainingSeats(follower, alone, env, load, Sampler(), ranks.rank)
        self._recorded = _RecordedTeacher(worlds, follower, Collector(worlds, seats, follower, alone))
        super().__init__(actor, settings, seed, ranks, imitation=imitation, make_teacher=lambda _: self._recorded)
        follower.set_tasks(vectors)  # now with the leader's weights
        seats.players[LEARNER] = self._student = Student(follower, self._recorded)  # type: ignore[assignment]
        self._follower, self._vectors, self.player = follower, vectors, actor

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        self._recorded.played.clear()
        recorded = self._recorded.collector.collect(lambda done: on_progress(done / 3))
        losses, _ = super().update(recorded, learning_rate, lambda done: on_progress((1 + 2 * done) / 3))
        steps = sum(self._ranks.all_gather(len(recorded)))
        return UpdateResult(losses | {"recorded_steps": steps}, self.targets(trajectories).advantage.abs())

    def actions(self, trajectories: Trajectories, steps: Tensor) -> Tensor:
        heads = NUM_HEADS + self._actor.network.sends_tokens
        return self._recorded.played.rows[trajectories.observation[steps], :heads].clamp(min=0)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._follower.set_tasks(self._vectors)  # now with the saved weights
