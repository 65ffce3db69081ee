"""The two files of a replay: the film in nmmo's format, and our metadata beside it.

The film is LZMA-compressed JSON, with a packet for each tick that describes the whole world:

    {"map": [[material, ...], ...], "packets": [{"border": ...}, {"border": ...}, ...]}

Uncompressed it can take 1 GB, so it is both written and read a few packets at a time.
"""

import codecs
import json
import lzma
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write, require_small, write_text
from nmmo_sim.game import DeathCause

REPLAY_SUFFIX = ".replay.lzma"
METADATA_SUFFIX = ".metadata.json"
METADATA_FORMAT = "nmmo-lab replay metadata"
METADATA_VERSION = 3

EVENT_COLUMNS = ("tick", "agent", "event", "type", "level", "number", "gold", "target")

MAX_TICKS = 8192
MAX_PACKET_MEGABYTES = 16
MAX_METADATA_MEGABYTES = 256

_PACKETS_PER_WRITE = 16
_BYTES_PER_READ = 2**20

# This is quicker than LZMA's presets. The dictionary is large enough to hold the packet of the tick before, nearly all
# of which the next packet repeats.
_QUICK_LZMA_FILTER = {
    "id": lzma.FILTER_LZMA1,
    "mode": lzma.MODE_FAST,
    "mf": lzma.MF_HC4,
    "depth": 16,
    "nice_len": 273,
    "dict_size": 2 * 2**20,
}

# Each of nmmo's packets begins with this key. It occurs nowhere else, since quotes inside names are escaped.
_FIRST_KEY = b'"border":'
# The pattern starts at the b and looks back for the quote. That is quicker, since a b is far rarer than a quote.
_FIRST_KEY_PATTERN = re.compile(b'border":(?<="border":)')


class AgentFacts(BaseModel):
    """Who controls an agent, and what it is trying to do."""

    policy: str
    task: str
    team: int | None = Field(None, ge=0)  # None in a game without teams


class GameFacts(BaseModel):
    """What a viewer needs to know of the game."""

    name: str
    summary: str
    level: str = ""  # such as "ticks to hold: 10"
    systems: list[str]  # those that are on
    vision: int  # the radius, in tiles
    centre: str = "plain"  # or "marked", or "hill"
    kings: bool = False  # whether each team's first agent is its king
    revives: bool = False
    has_winners: bool = False
    has_own_task: bool = False  # whether every agent's task is the game's goal
    goal: str = ""  # how it is won, in a sentence or a few
    played: str = ""  # its teams, map, NPCs, fog, horizon and level, in the same way


class Death(NamedTuple):
    """The death of an agent."""

    tick: int
    agent: int
    cause: DeathCause
    killer: int  # an id, or 0
    revived: bool  # whether it came back on the same tick


_EventRow = Annotated[list[int], Field(min_length=len(EVENT_COLUMNS), max_length=len(EVENT_COLUMNS))]


class ReplayMetadata(BaseModel):
    """What nmmo's packets do not tell of an episode.

    Version 1 lacks `game` and the fields after it. Version 2 lacks `standings`, `reason`, and the last three of `game`.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    format: str = METADATA_FORMAT
    version: int = METADATA_VERSION
    settings: dict[str, Any] = {}
    tick: int = Field(0, ge=0)  # the last one
    agents: dict[int, AgentFacts]  # by id
    progress: list[tuple[int, int, float]] = []  # a tick, an agent, and its task progress from then on
    event_columns: tuple[str, ...] = EVENT_COLUMNS
    events: list[_EventRow] = []
    game: GameFacts | None = None
    deaths: list[Death] = []
    tokens: list[tuple[int, int, int]] = []  # a tick, an agent, and the token that it shows from then on, or -1
    winners: list[int] = []  # their ids
    score: float = 0  # of the winners
    standings: list[tuple[int, int, int, float, str]] = []  # a tick, a team, and its `Standing` from then on
    reason: str = ""  # why the episode ended as it did


def metadata_path(replay: Path) -> Path:
    """Return the metadata file that goes with a replay, whether the replay is compressed or not."""
    stem = re.sub(r"(\.replay)?\.(lzma|json)$", "", replay.name)
    return replay.with_name(stem + METADATA_SUFFIX)


def write_metadata(path: Path, metadata: ReplayMetadata) -> None:
    write_text(path, metadata.model_dump_json())


def read_metadata(path: Path) -> ReplayMetadata:
    """Read a replay's metadata. A file that is damaged, too large or too new is refused with a UserError."""
    require_small(path, MAX_METADATA_MEGABYTES, "a replay's metadata")
    try:
        metadata = ReplayMetadata.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValidationError:
        raise UserError(f"{path} is not a replay's metadata, or is damaged. Remove it, or record again.") from None
    if not 1 <= metadata.version <= METADATA_VERSION:
        raise UserError(f"{path} has version {metadata.version}, and this nmmo-lab reads up to {METADATA_VERSION}.")
    return metadata


def write_replay(path: Path, tiles: list[list[int]], packets: Iterable[str]) -> None:
    """Write a replay, given its map and the JSON of each packet.

    Compressing takes nearly as long as playing, and needs no GIL. So a thread compresses each batch of packets while
    the next is being played.
    """
    with (
        atomic_write(path) as file,
        lzma.open(file, "wb", format=lzma.FORMAT_ALONE, filters=[_QUICK_LZMA_FILTER]) as compressed,
        ThreadPoolExecutor(1) as thread,
    ):

        def write_batch(separator: bytes, batch: list[bytes]) -> int:
            return compressed.write(separator) + compressed.write(b",".join(batch))

        last_write = thread.submit(compressed.write, f'{{"map":{json.dumps(tiles)},"packets":['.encode())
        encoded_packets = (packet.encode() for packet in packets)
        separator = b""
        while batch := list(islice(encoded_packets, _PACKETS_PER_WRITE)):
            last_write.result()
            last_write = thread.submit(write_batch, separator, batch)
            separator = b","
        last_write.result()
        compressed.write(b"]}")


def read_replay(path: Path) -> Iterator[Any]:
    """Yield a replay's map, and then the JSON of each packet as bytes. nmmo's uncompressed `.replay.json` will do too.

    The packets are not parsed, so that the caller's parser can skip what it does not need.
    """
    if not path.is_file():
        raise UserError(f"There is no replay {path}.")
    try:
        with path.open("rb") if path.suffix == ".json" else lzma.open(path, "rb") as file:
            pieces = _split_before_packets(file)
            # The first piece ends inside the list of packets. Closing that list makes it valid JSON.
            yield json.loads(next(pieces) + b"]}")["map"]
            for _ in range(MAX_TICKS + 1):  # Tick 0 has a packet too.
                piece = next(pieces).rstrip()
                if piece.endswith(b","):
                    yield piece.removesuffix(b",")
                    continue
                if next(pieces, None):
                    raise ValueError("Two packets have no comma between them.")
                yield _last_packet(piece)
                return
    except (lzma.LZMAError, EOFError, ValueError, KeyError, RecursionError, StopIteration) as error:
        raise UserError(f"{path} is not an nmmo replay, or is damaged or cut short.") from error
    raise UserError(f"{path} is too long. The limit is {MAX_TICKS:,} ticks.")


def _last_packet(piece: bytes) -> bytes:
    """Return the last piece of a replay without the `]}` that closes the file."""
    packet, bracket, rest = piece.rpartition(b"]")
    if not bracket or rest.strip() != b"}":
        raise ValueError("The list of packets is not closed.")
    return packet


def _split_before_packets(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the whole of a file in pieces, cut just before the opening brace of each packet."""
    pending = bytearray()
    search_from = 0
    for chunk in _read_ahead(file):
        pending += chunk
        while key := _FIRST_KEY_PATTERN.search(pending, search_from):
            packet_start = pending.rindex(b"{", 0, key.start())
            yield bytes(pending[:packet_start])
            del pending[:packet_start]
            search_from = key.end() - packet_start
        # The end of the chunk may have cut a key in two, so the next search goes back by that much.
        search_from = max(search_from, len(pending) - len(_FIRST_KEY))
        if len(pending) > MAX_PACKET_MEGABYTES * 2**20:
            raise ValueError("A packet is too large.")
    yield bytes(pending)


def _read_ahead(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a file in chunks. A thread reads and decompresses each while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        next_read = thread.submit(file.read, _BYTES_PER_READ)
        while chunk := next_read.result():
            next_read = thread.submit(file.read, _BYTES_PER_READ)
            yield chunk
