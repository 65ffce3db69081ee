"""The file format of recordings: a zip of NumPy arrays, in chunks of some ticks, and a header in JSON.

    header.json
    EPISODE/CHUNK/sizes.npy     [frames, 6] the length of each of a frame's six arrays
    EPISODE/CHUNK/agents.npy    and the five others of `FrameArrays`, with the frames end to end
    EPISODE/CHUNK/actions.npy   and the two others of `RecordedActions`, with the ticks end to end

Nothing in a file is pickled. A file may come from anywhere, so all that is read from it is checked.
"""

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

FORMAT = "nmmo-lab recording"
VERSION = 1
CHUNK_TICKS = 32
_HEADER_FILE = "header.json"
_MAX_MEMBER_BYTES = 1 << 28  # Unpacked. This is several times a chunk of the largest game.


class RecordingHeader(BaseModel):
    """What a recording says about itself."""

    player: str  # a yardstick's name, or a policy file's
    identity: str  # a yardstick's name, or the SHA-256 of a policy file
    seed: int
    env: EnvSettings
    curriculum: str
    tasks: list[tuple[str, str]]  # the name and the `task_fingerprint` of each task that was played
    # For each episode, the number of steps in each of its chunks
    episodes: list[Annotated[list[PositiveInt], Field(min_length=1)]] = Field(min_length=1)


class RecordedActions(NamedTuple):
    """A player's decision on one frame, with a row for each agent that has not ended."""

    actions: np.ndarray  # int16 [agents, heads]
    masks: np.ndarray  # the packed masks under which it chose
    log_prob: np.ndarray  # float32, and NaN for a yardstick


class Chunk(NamedTuple):
    """Up to `CHUNK_TICKS` consecutive ticks of one world."""

    frames: list[Frame]  # The last is also the next chunk's first.
    decisions: list[RecordedActions]  # one on each frame but the last

    @property
    def num_steps(self) -> int:
        return sum(len(decision.actions) for decision in self.decisions)


def task_fingerprint(task: Task) -> str:
    """Return a short hash that changes with a task's name and with what it asks for, but not with its weight."""
    entry = task_to_entry(task) or {}
    goal = {key: value for key, value in entry.items() if key not in ("weight", "category")}
    return hashlib.sha256(json.dumps([task.name, goal], sort_keys=True).encode()).hexdigest()[:16]


def are_legal(actions: np.ndarray, legal: ActionMask) -> np.ndarray:
    """Return, for each of `actions` [agents, heads], whether it is an option of its head and its mask allows it."""
    num_options = np.append(OPTION_COUNTS, TOKENS)[: actions.shape[1]]
    is_legal = (actions >= 0) & (actions < num_options)
    options_in_range = np.where(is_legal, actions, 0)
    agents = np.arange(len(actions))
    for head in range(NUM_HEADS):
        is_legal[:, head] &= legal[head][agents, options_in_range[:, head]]
    return is_legal


def _member_name(episode: int, chunk: int, name: str) -> str:
    return f"{episode}/{chunk}/{name}.npy"


def write_header(archive: zipfile.ZipFile, header: RecordingHeader) -> None:
    content = {"format": FORMAT, "version": VERSION, **header.model_dump(mode="json")}
    with archive.open(_HEADER_FILE, "w") as member:
        member.write(json.dumps(content).encode())


def write_chunk(archive: zipfile.ZipFile, episode: int, number: int, chunk: Chunk) -> None:
    """Write chunk `number` of an episode. The same chunk always gives the same bytes."""
    frames = [frame.arrays for frame in chunk.frames]
    arrays = {"sizes": np.array([[len(table) for table in frame] for frame in frames])}
    for name in FrameArrays._fields:
        arrays[name] = _concatenate([getattr(frame, name) for frame in frames])
    for name in RecordedActions._fields:
        arrays[name] = _concatenate([getattr(decision, name) for decision in chunk.decisions])

    for name, array in arrays.items():
        with archive.open(_member_name(episode, number, name), "w") as member:
            np.lib.format.write_array(member, array, allow_pickle=False)


def _concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Join some arrays end to end, with zeros in the padding that aligns the fields of records.

    NumPy copies only the fields, so in a new array the padding would hold whatever was in memory. For the same reason,
    it is arbitrary in the arrays that NumPy reads back, although it is zero in the file.
    """
    num_rows = sum(map(len, parts))
    return np.concatenate(parts, out=np.zeros((num_rows, *parts[0].shape[1:]), parts[0].dtype))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report any failure inside as a damaged file. Open the file outside, since a failure of that is no damage."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise UserError(f"{path} is not a file of `nmmo-lab record`, or is damaged or cut short.") from error


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise ValueError("The arrays do not fit each other.")


def read_header(archive: zipfile.ZipFile) -> RecordingHeader:
    """Return a recording's header. Call this inside `reading`."""
    _require(max(member.file_size for member in archive.infolist()) <= _MAX_MEMBER_BYTES)
    content = json.loads(archive.read(_HEADER_FILE))
    _require(content["format"] == FORMAT)
    version = content["version"]
    if version != VERSION:
        raise UserError(
            f"{archive.filename} has format version {version}, and this nmmo-lab reads up to {VERSION}. Upgrade it."
        )
    return RecordingHeader.model_validate(content)


def read_chunk(archive: zipfile.ZipFile, header: RecordingHeader, episode: int, number: int) -> Chunk:
    """Return chunk `number` of an episode, having checked that its arrays fit together. Call this inside `reading`."""

    def read(name: str) -> np.ndarray:
        with archive.open(_member_name(episode, number, name)) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    # Split each of the six arrays into its frames.
    tables = []
    for name, empty, sizes in zip(FrameArrays._fields, Frame.zeros().arrays, read("sizes").T, strict=True):
        tables.append(_split(_with_dtype_of(empty, read(name)), sizes))
    frames = [Frame(*arrays) for arrays in zip(*tables, strict=True)]
    for frame in frames:
        _check_indices(frame, header)

    # Each agent that acts on a frame has a row of the decisions, and is in the next frame.
    decisions = RecordedActions(*map(read, RecordedActions._fields))
    num_acting = [int((~frame.ended).sum()) for frame in frames[:-1]]
    _require([len(column) == sum(num_acting) == header.episodes[episode][number] for column in decisions])
    _require([len(frame) == count for frame, count in zip(frames[1:], num_acting, strict=True)])
    _require(decisions.masks.shape[1] == MASK_BYTES)
    _require(are_legal(decisions.actions, ActionMask.unpack(decisions.masks)))

    columns = [_split(column, num_acting) for column in decisions]
    return Chunk(frames, [RecordedActions(*of_tick) for of_tick in zip(*columns, strict=True)])


def _split(array: np.ndarray, sizes: np.ndarray | list[int]) -> list[np.ndarray]:
    return np.split(array, np.cumsum(sizes)[:-1])


def _with_dtype_of(empty: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Return stored rows with this release's dtype. Records are read by field name, so a field added since is 0."""
    _require(stored.shape[1:] == empty.shape[1:])
    if stored.dtype == empty.dtype:
        return stored
    converted = np.zeros(len(stored), empty.dtype)
    for name in stored.dtype.names:  # type: ignore[union-attr]
        converted[name] = stored[name]
    return converted


def _check_indices(frame: Frame, header: RecordingHeader) -> None:
    """Check every index in a frame, since kernels follow them without bounds checks."""
    agents = frame.agents
    for span, table, max_count in (
        ("seen", frame.seen, ENTITIES_IN_VIEW),
        ("heard", frame.seen, AGENT_CAPACITY),
        ("inventory", frame.items, INVENTORY_SIZE),
        ("market", frame.items, MARKET_SIZE),
    ):
        start = agents[f"{span}_start"].astype(int)
        count = agents[f"{span}_count"]
        fits = (start >= 0) & (count > 0) & (count <= max_count) & (start + count <= len(table))
        _require((count == 0) | fits)
    _require((frame.seen >= 0) & (frame.seen < len(frame.entities)))
    _require((agents["task"] >= 0) & (agents["task"] < len(header.tasks)))
    _require((agents["id"] >= 1) & (agents["id"] <= header.env.num_agents))
