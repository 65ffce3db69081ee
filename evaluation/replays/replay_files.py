"""Replays in nmmo's format, and our metadata beside them. Both ways go a packet at a time: a replay can be 1 GB."""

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

REPLAY_SUFFIX, METADATA_SUFFIX = ".replay.lzma", ".metadata.json"
METADATA_FORMAT, METADATA_VERSION = "nmmo-lab replay metadata", 2
EVENT_COLUMNS = ("tick", "agent", "event", "type", "level", "number", "gold", "target")
MAX_PACKETS, MAX_PACKET_MEGABYTES, MAX_METADATA_MEGABYTES = 8193, 16, 256
_CHUNK, _PACKETS_AT_ONCE = 1 << 20, 16
_FIRST_KEY = b'"border":'  # of each of nmmo's packets. It is nowhere else, since quotes inside names are escaped.
_FIND_FIRST_KEY = re.compile(b'border":(?<="border":)').search  # quick, since a b is far rarer than a quote
# Quicker than the presets. The window holds the tick before, of which a packet repeats nearly all.
_QUICK_LZMA = {"mode": lzma.MODE_FAST, "mf": lzma.MF_HC4, "depth": 16, "nice_len": 273, "dict_size": 2 << 20}


class AgentFacts(BaseModel):
    policy: str
    task: str
    team: int | None = Field(None, ge=0)  # in a game that has teams


class GameFacts(BaseModel):
    name: str
    summary: str
    level: str = ""  # such as "ticks to hold: 10"
    systems: list[str]
    vision: int
    centre: str = "plain"  # or marked, or hill
    kings: bool = False  # each team's first agent
    revives: bool = False
    has_winners: bool = False


class Death(NamedTuple):
    tick: int
    agent: int
    cause: DeathCause
    killer: int  # an id, or 0
    revived: bool


class ReplayMetadata(BaseModel):
    """Version 1 has no `game`, and nothing that follows it."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: str = METADATA_FORMAT
    version: int = METADATA_VERSION
    settings: dict[str, Any] = {}
    tick: int = Field(0, ge=0)  # the last
    agents: dict[int, AgentFacts]
    progress: list[tuple[int, int, float]] = []  # tick, agent, and its task progress from then on
    event_columns: tuple[str, ...] = EVENT_COLUMNS
    events: list[Annotated[list[int], Field(min_length=len(EVENT_COLUMNS), max_length=len(EVENT_COLUMNS))]] = []
    game: GameFacts | None = None
    deaths: list[Death] = []
    tokens: list[tuple[int, int, int]] = []  # tick, agent, and the token that it shows from then on; -1 is none
    winners: list[int] = []
    score: float = 0  # the winners'


def metadata_path(replay: Path) -> Path:
    return replay.with_name(re.sub(r"(\.replay)?\.(lzma|json)$", "", replay.name) + METADATA_SUFFIX)


def write_metadata(path: Path, metadata: ReplayMetadata) -> None:
    write_text(path, metadata.model_dump_json())


def read_metadata(path: Path) -> ReplayMetadata:
    require_small(path, MAX_METADATA_MEGABYTES, "a replay's metadata")
    try:
        metadata = ReplayMetadata.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValidationError:
        raise UserError(f"{path} is not a replay's metadata, or is damaged. Remove it, or record again.") from None
    if not 1 <= metadata.version <= METADATA_VERSION:
        raise UserError(f"{path} has version {metadata.version}, and this nmmo-lab reads up to {METADATA_VERSION}.")
    return metadata


def write_replay(path: Path, tiles: list[list[int]], packets: Iterable[str]) -> None:
    """`packets` are in JSON."""
    filters = [{"id": lzma.FILTER_LZMA1, **_QUICK_LZMA}]
    with (
        atomic_write(path) as file,
        lzma.open(file, "wb", format=lzma.FORMAT_ALONE, filters=filters) as packed,
        ThreadPoolExecutor(1) as packer,  # packing takes nearly as long as playing, and needs no GIL
    ):
        writing = packer.submit(packed.write, f'{{"map":{json.dumps(tiles)},"packets":['.encode())
        encoded, start = map(str.encode, packets), list[bytes]()
        while batch := list(islice(encoded, _PACKETS_AT_ONCE)):
            writing.result()
            writing = packer.submit(lambda parts: packed.write(b",".join(parts)), start + batch)
            start = [b""]  # so that later batches begin with a comma
        writing.result()
        packed.write(b"]}")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Each is unpacked while the one before is in use."""
    with ThreadPoolExecutor(1) as unpacker:
        reading = unpacker.submit(file.read, _CHUNK)
        while chunk := reading.result():
            reading = unpacker.submit(file.read, _CHUNK)
            yield chunk


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    """The file, cut just before each packet. Cutting it first lets a parser skip what the viewer does not need."""
    text, searched = bytearray(), 0
    for more in _chunks(file):
        text += more
        while key := _FIND_FIRST_KEY(text, searched):
            start = text.rindex(b"{", 0, key.start())
            yield bytes(text[:start])
            del text[:start]
            searched = key.end() - start
        searched = max(searched, len(text) - len(_FIRST_KEY))
        if len(text) > MAX_PACKET_MEGABYTES << 20:
            raise ValueError
    yield bytes(text)


def read_replay(path: Path) -> Iterator[Any]:
    """The map, and then each packet as JSON that is yet to be parsed. nmmo's uncompressed `.replay.json` will do."""
    if not path.is_file():
        raise UserError(f"There is no replay {path}.")
    opener: Any = open if path.suffix == ".json" else lzma.open
    try:
        with opener(path, "rb") as file:
            pieces = _pieces(file)
            yield json.loads(next(pieces) + b"]}")["map"]
            for _ in range(MAX_PACKETS):
                if not (piece := next(pieces).rstrip()).endswith(b","):
                    packet, bracket, rest = piece.rpartition(b"]")
                    if (bracket, rest.strip()) != (b"]", b"}") or next(pieces, None):
                        raise ValueError
                    yield packet
                    return
                yield piece[:-1]
    except (lzma.LZMAError, EOFError, ValueError, KeyError, RecursionError, StopIteration) as error:
        raise UserError(f"{path} is not an nmmo replay, or is damaged or cut short.") from error
    raise UserError(f"{path} is too long. The limit is {MAX_PACKETS - 1:,} ticks.")
