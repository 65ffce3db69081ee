"""Reading what `nmmo-lab record` wrote, in batches of steps. It needs no torch."""

import copy
import shlex
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum, load_curriculum
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
from nmmo_common.errors import UserError
from nmmo_sim.actions import ActionMask
from nmmo_sim.frame import Frame, expand_spans
from reinforcement_learning.datasets.recording_files import Chunk, read_chunk, read_header, reading, task_fingerprint

_SHUFFLE_BUFFER_STEPS = 65_536  # About this many steps are in memory at once, and are shuffled together.


class Steps(NamedTuple):
    """A batch of recorded steps, where a step is one tick of one living agent. Each field has a row for each step.

    In the agents' records, `world` is the number of the episode. With `id` and `tick`, it says which step a row is.

    Attributes:
        observation: The agents as they acted, with nmmo's masks.
        next_observation: The same agents a tick later. The dead see nothing.
        actions: int16 [steps, heads] nmmo's options in the order of `Head`, and then the token if the player sent any.
        masks: The packed form of `legal`.
        log_prob: [steps] The whole action's log-probability. It is NaN for a yardstick, for which that is unknown.
    """

    observation: Frame
    next_observation: Frame
    actions: np.ndarray
    masks: np.ndarray
    log_prob: np.ndarray

    @property
    def legal(self) -> ActionMask:
        """The options among which the player chose. `legal[head]` is [steps, options]."""
        return ActionMask.unpack(self.masks)

    @property
    def reward(self) -> np.ndarray:
        """nmmo's reward, which is the change in task progress, or -1 on death."""
        return self.next_observation.reward

    @property
    def terminated(self) -> np.ndarray:
        """Whether the agent died, or its game was decided."""
        return self.next_observation.agents["died"] | self.next_observation.agents["decided"]

    @property
    def truncated(self) -> np.ndarray:
        """Whether the agent lived, and the episode ended undecided."""
        return self.next_observation.agents["cut_off"] & ~self.terminated


class Recording:
    """A file of whole episodes that `nmmo-lab record` wrote. Its length is its number of steps.

    The file is open only while a chunk is read, so there can be more recordings than a process may have open files.

    Args:
        path: The `.npz` file.

    Attributes:
        env: The settings of the game that was played.
        tasks: The names of the tasks, in the order in which the frames number them.
        header: All that the file says about itself, including who played.

    Example:
        ```python
        with Recording("swift_1.npz") as recording:
            vectors = recording.task_vectors(2048)
            for steps in recording.batches(256, seed=0):
                observation = padded_arrays(steps.observation, vectors)
                moves = steps.actions[:, Head.MOVE]
        ```
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise UserError(f"There is no recording {self.path}. `nmmo-lab record POLICY` writes one.")
        self._absolute_path = self.path.absolute()  # The working folder may change.
        with self.path.open("rb") as file, reading(self.path):
            self._archive = zipfile.ZipFile(file)
            self.header = read_header(self._archive)
        self.env = self.header.env
        self.tasks = [name for name, _ in self.header.tasks]

    def __len__(self) -> int:
        return sum(map(sum, self.header.episodes))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Do nothing, since no file is open between calls."""

    def batches(self, size: int, seed: int | None = None) -> Iterator[Steps]:
        """Yield every step once, in batches. The memory that this takes does not grow with the file.

        Args:
            size: The steps in each batch but the last.
            seed: Without one, the steps come by episode, then tick, then agent. With one, the chunks are read in random
                order, and about 65,000 steps at a time are shuffled together.
        """
        if size < 1:
            raise UserError(f"The size of a batch is {size}, and should be 1 or more.")
        rng = np.random.default_rng(seed)

        def order(count: int) -> np.ndarray:
            return np.arange(count) if seed is None else rng.permutation(count)

        def drain(buffer: list[Steps]) -> Iterator[Steps]:
            steps = _join(buffer)
            rows = order(len(steps.actions))
            for first in range(0, len(rows), size):
                yield _select(steps, rows[first : first + size])

        chunks = [
            (episode, number) for episode, sizes in enumerate(self.header.episodes) for number in range(len(sizes))
        ]
        # The buffer holds a whole number of batches, so that only the very last batch is short.
        capacity = (_SHUFFLE_BUFFER_STEPS + size - 1) // size * size
        buffer: list[Steps] = []
        room = capacity
        for index in order(len(chunks)):
            steps = self._steps_of_chunk(*chunks[index])
            while len(steps.actions) > room:
                rows = order(len(steps.actions))
                yield from drain([*buffer, _select(steps, rows[:room])])
                steps = _select(steps, rows[room:])
                buffer = []
                room = capacity
            buffer.append(steps)
            room -= len(steps.actions)
        yield from drain(buffer)

    def task_vectors(
        self, width: int = 2048, curriculum: str | Path | None = None, encoder: str = STRUCTURE_ENCODER
    ) -> np.ndarray:
        """Return a vector for each of `tasks`, [tasks, width].

        Args:
            width: The numbers in a vector.
            curriculum: The task file that the recording was made with. A built-in set need not be given.
            encoder: The task encoder that makes the vectors.
        """
        if curriculum is None and self.header.curriculum not in BUILTIN_SETS:
            raise UserError(f"{self.path} was recorded with {self.header.curriculum!r}. Pass that as `curriculum`.")
        tasks = load_curriculum(curriculum or self.header.curriculum).for_games(self.env)
        return tasks.vectors(encoder, width)[self.task_numbers(tasks)]

    def task_numbers(self, curriculum: Curriculum) -> np.ndarray:
        """Return the index in a curriculum of each of `tasks`."""
        index_of = {task_fingerprint(task): index for index, task in enumerate(curriculum.tasks)}
        missing = [name for name, fingerprint in self.header.tasks if fingerprint not in index_of]
        if missing:
            raise UserError(
                f"{self.path} has tasks that {curriculum.source!r} lacks or defines otherwise, such as {missing[0]}. "
                f"Give the tasks that it was recorded with: -c {shlex.quote(self.header.curriculum)}"
            )
        return np.array([index_of[fingerprint] for _, fingerprint in self.header.tasks])

    @property
    def checksums(self) -> list[int]:
        """The checksums of the archive's members, which tell this recording from others without reading it all."""
        return [member.CRC for member in self._archive.infolist()]

    def chunk(self, episode: int, number: int) -> Chunk:
        """Return the frames and the decisions of chunk `number` of an episode."""
        with self._absolute_path.open("rb") as file, reading(self.path):
            # A new ZipFile would parse the list of members again, which takes far longer than reading a chunk.
            archive = copy.copy(self._archive)
            archive.fp = file
            return read_chunk(archive, self.header, episode, number)

    def _steps_of_chunk(self, episode: int, number: int) -> Steps:
        frames, decisions = self.chunk(episode, number)
        before = Frame.join([frame.select(~frame.ended) for frame in frames[:-1]])
        after = Frame.join(frames[1:])
        before.agents["world"] = episode
        after.agents["world"] = episode
        actions, masks, log_prob = map(np.concatenate, zip(*decisions, strict=True))
        return Steps(before, after, actions, masks, log_prob)


def _join(parts: Sequence[Steps]) -> Steps:
    return Steps(
        observation=Frame.join([part.observation for part in parts]),
        next_observation=Frame.join([part.next_observation for part in parts]),
        actions=np.concatenate([part.actions for part in parts]),
        masks=np.concatenate([part.masks for part in parts]),
        log_prob=np.concatenate([part.log_prob for part in parts]),
    )


def _select(steps: Steps, rows: np.ndarray) -> Steps:
    return Steps(
        observation=_compact_frame(steps.observation, rows),
        next_observation=_compact_frame(steps.next_observation, rows),
        actions=steps.actions[rows],
        masks=steps.masks[rows],
        log_prob=steps.log_prob[rows],
    )


def _compact_frame(frame: Frame, rows: np.ndarray) -> Frame:
    """Return a frame of some agents that holds only the entities and the items that they see."""
    agents = frame.agents.take(rows)
    seen_entities = frame.seen[_renumber_spans(agents, "seen", "heard")]
    entity_rows, seen = np.unique(seen_entities, return_inverse=True)
    items = frame.items[_renumber_spans(agents, "inventory", "market")]
    entities = frame.entities[entity_rows]
    return replace(Frame.zeros(), agents=agents, entities=entities, seen=seen.astype(np.int32), items=items)


def _renumber_spans(agents: np.ndarray, *spans: str) -> np.ndarray:
    """Return the rows of one table that the agents' `spans` cover, and make the spans point among those rows."""
    covered = []
    for span in spans:
        _, _, rows = expand_spans(agents[f"{span}_start"], agents[f"{span}_count"])
        covered.append(rows)
    kept_rows = np.unique(np.concatenate(covered))
    for span in spans:
        agents[f"{span}_start"] = kept_rows.searchsorted(agents[f"{span}_start"])
    return kept_rows
