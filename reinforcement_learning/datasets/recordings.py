"""Reading what `nmmo-lab record` wrote, in batches of steps. It needs no torch."""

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

_SHUFFLED_TOGETHER = 65_536  # steps


class Steps(NamedTuple):
    """Each has a row a step. The `world` of an agent's record is the number of its episode."""

    observation: Frame  # with nmmo's masks
    next_observation: Frame  # the same agents a tick later. The dead see nothing.
    actions: np.ndarray  # int16 [steps, heads]: nmmo's options, in the order of Head, and then any token
    masks: np.ndarray  # packed: see `legal`
    log_prob: np.ndarray  # of the whole action. It is NaN for a yardstick, whose chances are unknown.

    @property
    def legal(self) -> ActionMask:
        """The options among which the player chose."""
        return ActionMask.unpack(self.masks)

    @property
    def reward(self) -> np.ndarray:
        return self.next_observation.reward

    @property
    def terminated(self) -> np.ndarray:
        return self.next_observation.agents["died"] | self.next_observation.agents["decided"]

    @property
    def truncated(self) -> np.ndarray:
        return self.next_observation.agents["cut_off"] & ~self.terminated


def _kept_rows(agents: np.ndarray, *names: str) -> np.ndarray:
    """The rows of one table that these spans cover. The spans are made to point among them."""
    rows = np.unique(np.concatenate([expand_spans(agents[f"{n}_start"], agents[f"{n}_count"])[2] for n in names]))
    for name in names:
        agents[f"{name}_start"] = rows.searchsorted(agents[f"{name}_start"])
    return rows


def _alone(frame: Frame, rows: np.ndarray) -> Frame:
    """Some agents, with only the entities and items that they see."""
    agents = frame.agents.take(rows)
    entities, seen = np.unique(frame.seen[_kept_rows(agents, "seen", "heard")], return_inverse=True)
    items = frame.items[_kept_rows(agents, "inventory", "market")]
    return replace(Frame.zeros(), agents=agents, entities=frame.entities[entities], seen=seen.astype("i4"), items=items)


def _taken(steps: Steps, rows: np.ndarray) -> Steps:
    return Steps(_alone(steps.observation, rows), _alone(steps.next_observation, rows), *(a[rows] for a in steps[2:]))


def _joined(parts: Sequence[Steps]) -> Steps:
    before, after, *rest = zip(*parts, strict=True)
    return Steps(Frame.join(before), Frame.join(after), *map(np.concatenate, rest))


class Recording:
    """A file of whole episodes. Its length is its number of steps."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise UserError(f"There is no recording {self.path}. `nmmo-lab record POLICY` writes one.")
        with reading(self.path):
            self._archive = zipfile.ZipFile(self.path)
            self.header = read_header(self._archive)
        self.env, self.tasks = self.header.env, [name for name, _ in self.header.tasks]

    def __len__(self) -> int:
        return sum(map(sum, self.header.episodes))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._archive.close()

    @property
    def checksums(self) -> list[int]:
        return [member.CRC for member in self._archive.infolist()]

    def chunk(self, episode: int, number: int) -> Chunk:
        with reading(self.path):
            return read_chunk(self._archive, self.header, episode, number)

    def task_numbers(self, curriculum: Curriculum) -> np.ndarray:
        """The place of each of `tasks` in a curriculum."""
        numbers = {task_fingerprint(task): number for number, task in enumerate(curriculum.tasks)}
        if missing := [name for name, key in self.header.tasks if key not in numbers]:
            raise UserError(
                f"{self.path} has tasks that {curriculum.source!r} lacks or defines otherwise, such as {missing[0]}. "
                f"Give the tasks that it was recorded with: -c {shlex.quote(self.header.curriculum)}"
            )
        return np.array([numbers[key] for _, key in self.header.tasks])

    def task_vectors(
        self, width: int = 2048, curriculum: str | Path | None = None, encoder: str = STRUCTURE_ENCODER
    ) -> np.ndarray:
        """A row for each of `tasks`. `curriculum` is the task file, unless the tasks were a built-in set."""
        if curriculum is None and self.header.curriculum not in BUILTIN_SETS:
            raise UserError(f"{self.path} was recorded with {self.header.curriculum!r}. Pass that as `curriculum`.")
        tasks = load_curriculum(curriculum or self.header.curriculum).for_games(self.env)
        return tasks.vectors(encoder, width)[self.task_numbers(tasks)]

    def _steps(self, episode: int, number: int) -> Steps:
        frames, played = self.chunk(episode, number)
        before, after = Frame.join([frame.select(~frame.ended) for frame in frames[:-1]]), Frame.join(frames[1:])
        before.agents["world"] = after.agents["world"] = episode
        return Steps(before, after, *map(np.concatenate, zip(*played, strict=True)))

    def batches(self, size: int, seed: int | None = None) -> Iterator[Steps]:
        """Every step once, `size` at a time but for the last batch: as they were played, or shuffled by a seed."""
        if size < 1:
            raise UserError(f"The size of a batch is {size}, and should be 1 or more.")
        rng = np.random.default_rng(seed)

        def order(count: int) -> np.ndarray:
            return np.arange(count) if seed is None else rng.permutation(count)

        def deal(parts: list[Steps]) -> Iterator[Steps]:
            rows = order(len((pool := _joined(parts)).actions))
            return (_taken(pool, rows[first : first + size]) for first in range(0, len(rows), size))

        chunks = [(episode, number) for episode, own in enumerate(self.header.episodes) for number in range(len(own))]
        parts: list[Steps] = []
        room = full = -(-_SHUFFLED_TOGETHER // size) * size
        for index in order(len(chunks)):
            steps = self._steps(*chunks[index])
            while len(steps.actions) > room:
                rows = order(len(steps.actions))
                yield from deal([*parts, _taken(steps, rows[:room])])
                parts, steps, room = [], _taken(steps, rows[room:]), full
            parts.append(steps)
            room -= len(steps.actions)
        yield from deal(parts)
