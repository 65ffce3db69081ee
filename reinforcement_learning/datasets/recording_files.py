"""The file format of recordings: a zip of NumPy arrays in chunks of some ticks, and a header in JSON."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, PositiveInt

from curriculum_generation.task_data import task_to_entry
from nmmo_common.errors import UserError
from nmmo_sim.actions import MASK_BYTES, NUM_HEADS, OPTION_COUNTS, TOKENS, ActionMask
from nmmo_sim.frame import Frame, FrameArrays
from nmmo_sim.game import AGENT_CAPACITY, ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

FORMAT, VERSION = "nmmo-lab recording", 1
CHUNK_TICKS = 32
_HEADER = "header.json"
_LARGEST_MEMBER = 1 << 28  # bytes, unpacked: several times a chunk of the largest game


class RecordingHeader(BaseModel):
    player: str
    identity: str  # a yardstick's name, or the SHA-256 of a policy file
    seed: int
    env: EnvSettings
    curriculum: str
    tasks: list[tuple[str, str]]  # those that were played: a name and a `task_fingerprint`
    # The steps of each chunk of each episode
    episodes: list[Annotated[list[PositiveInt], Field(min_length=1)]] = Field(min_length=1)


class RecordedActions(NamedTuple):
    """A row for each agent of a frame that has not ended."""

    actions: np.ndarray  # int16 [agents, heads]
    masks: np.ndarray  # packed: those under which it chose
    log_prob: np.ndarray  # float32, and NaN for a yardstick


class Chunk(NamedTuple):
    frames: list[Frame]  # of one world; the last is also the next chunk's first
    played: list[RecordedActions]  # on each frame but the last


def task_fingerprint(task: Task) -> str:
    """Changes with what the task asks for, but not with its weight."""
    entry = {key: value for key, value in (task_to_entry(task) or {}).items() if key not in ("weight", "category")}
    return hashlib.sha256(json.dumps([task.name, entry], sort_keys=True).encode()).hexdigest()[:16]


def are_legal(actions: np.ndarray, legal: ActionMask) -> np.ndarray:
    """Booleans in the shape of `actions`."""
    result = (actions >= 0) & (actions < np.append(OPTION_COUNTS, TOKENS)[: actions.shape[1]])
    for head in range(NUM_HEADS):
        result[:, head] &= legal[head][np.arange(len(actions)), actions[:, head] * result[:, head]]
    return result


def _member(episode: int, chunk: int, name: str) -> str:
    return f"{episode}/{chunk}/{name}.npy"


def write_chunk(archive: zipfile.ZipFile, episode: int, number: int, chunk: Chunk) -> None:
    tables = [frame.arrays for frame in chunk.frames]
    arrays = {"sizes": np.array([[len(table) for table in own] for own in tables])}
    for names, rows in ((FrameArrays._fields, tables), (RecordedActions._fields, chunk.played)):
        arrays |= {name: _joined(parts) for name, parts in zip(names, zip(*rows, strict=True), strict=True)}
    for name, array in arrays.items():
        with archive.open(_member(episode, number, name), "w") as member:
            np.lib.format.write_array(member, array, allow_pickle=False)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Into zeros, or the gaps between a record's fields would hold whatever was in memory."""
    return np.concatenate(parts, out=np.zeros((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype))


def write_header(archive: zipfile.ZipFile, header: RecordingHeader) -> None:
    content = {"format": FORMAT, "version": VERSION, **header.model_dump(mode="json")}
    with archive.open(_HEADER, "w") as member:
        member.write(json.dumps(content).encode())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, PermissionError):
        raise
    except Exception as error:  # a damaged archive can raise nearly anything
        raise UserError(f"{path} is not a file of `nmmo-lab record`, or is damaged or cut short.") from error


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise ValueError("The arrays do not fit each other.")


def read_header(archive: zipfile.ZipFile) -> RecordingHeader:
    _require(max(member.file_size for member in archive.infolist()) <= _LARGEST_MEMBER)
    content = json.loads(archive.read(_HEADER))
    _require(content["format"] == FORMAT)
    if (version := content["version"]) != VERSION:
        raise UserError(
            f"{archive.filename} has format version {version}, and this nmmo-lab reads up to {VERSION}. Upgrade it."
        )
    return RecordingHeader.model_validate(content)


def _like(stored: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Records are read by field name, so a field that a later release adds is 0."""
    _require(stored.shape[1:] == empty.shape[1:])
    if stored.dtype == empty.dtype:
        return stored
    array = np.zeros(len(stored), empty.dtype)
    for name in stored.dtype.names:  # type: ignore[union-attr]
        array[name] = stored[name]
    return array


def _check(frame: Frame, header: RecordingHeader) -> None:
    """Kernels follow these indices without bounds checks."""
    agents = frame.agents
    for span, table, most in (
        ("seen", frame.seen, ENTITIES_IN_VIEW),
        ("heard", frame.seen, AGENT_CAPACITY),
        ("inventory", frame.items, INVENTORY_SIZE),
        ("market", frame.items, MARKET_SIZE),
    ):
        start, count = agents[f"{span}_start"].astype(int), agents[f"{span}_count"]
        _require((count == 0) | ((start >= 0) & (count > 0) & (count <= most) & (start + count <= len(table))))
    _require((frame.seen >= 0) & (frame.seen < len(frame.entities)))
    _require((agents["task"] >= 0) & (agents["task"] < len(header.tasks)))
    _require((agents["id"] >= 1) & (agents["id"] <= header.env.num_agents))


def read_chunk(archive: zipfile.ZipFile, header: RecordingHeader, episode: int, number: int) -> Chunk:
    def read(name: str) -> np.ndarray:
        with archive.open(_member(episode, number, name)) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    ends = read("sizes").cumsum(0).T[:, :-1]
    tables = [
        np.split(_like(read(name), empty), own)
        for name, empty, own in zip(FrameArrays._fields, Frame.zeros().arrays, ends, strict=True)
    ]
    frames = [Frame(*own) for own in zip(*tables, strict=True)]
    for frame in frames:
        _check(frame, header)
    played, counts = (
        RecordedActions(*map(read, RecordedActions._fields)),
        [int((~frame.ended).sum()) for frame in frames[:-1]],
    )
    _require([len(part) == sum(counts) == header.episodes[episode][number] for part in played])
    _require([len(frame) == count for frame, count in zip(frames[1:], counts, strict=True)])
    _require(played.masks.shape[1] == MASK_BYTES and are_legal(played.actions, ActionMask.unpack(played.masks)).all())
    by_tick = zip(*(np.split(part, np.cumsum(counts)[:-1]) for part in played), strict=True)
    return Chunk(frames, [RecordedActions(*own) for own in by_tick])
