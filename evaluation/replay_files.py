"""Replays in nmmo's format, and our metadata beside them. Both ways go a packet at a time: a replay can be 1 GB."""

import codecs
import json
import lzma
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nmmo_common.errors import UserError
from nmmo_common.files import replacing, require_small, write_text

Packet = dict[str, Any]

REPLAY_SUFFIX, METADATA_SUFFIX = ".replay.lzma", ".metadata.json"
METADATA_FORMAT, METADATA_VERSION = "nmmo-lab replay metadata", 1
EVENT_COLUMNS = ("tick", "agent", "event", "type", "level", "number", "gold", "target")
MAX_PACKETS, MAX_PACKET_MEGABYTES, MAX_METADATA_MEGABYTES = 8193, 16, 256
_CHUNK = 4 << 20


class AgentFacts(BaseModel):
    policy: str
    task: str


class Metadata(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: str = METADATA_FORMAT
    version: int = METADATA_VERSION
    settings: dict[str, Any] = {}
    tick: int = Field(0, ge=0)  # the last
    agents: dict[int, AgentFacts]
    progress: list[tuple[int, int, float]] = []  # tick, agent, and its task progress from then on
    event_columns: tuple[str, ...] = EVENT_COLUMNS
    events: list[Annotated[list[int], Field(min_length=len(EVENT_COLUMNS), max_length=len(EVENT_COLUMNS))]] = []


def metadata_path(replay: Path) -> Path:
    return replay.with_name(re.sub(r"(\.replay)?\.(lzma|json)$", "", replay.name) + METADATA_SUFFIX)


def write_metadata(path: Path, metadata: Metadata) -> None:
    write_text(path, metadata.model_dump_json())


def read_metadata(path: Path) -> Metadata:
    require_small(path, MAX_METADATA_MEGABYTES, "a replay's metadata")
    try:
        metadata = Metadata.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValidationError:
        raise UserError(f"{path} is not a replay's metadata, or is damaged. Remove it, or record again.") from None
    if metadata.version != METADATA_VERSION:
        raise UserError(f"{path} has version {metadata.version}, and this nmmo-lab reads up to {METADATA_VERSION}.")
    return metadata


def write_replay(path: Path, tiles: list[list[int]], packets: Iterable[Packet]) -> None:
    def dumped(value: Any) -> bytes:
        return json.dumps(
            value, separators=(",", ":"), check_circular=False, default=lambda number: number.item()
        ).encode()

    # Preset 1 is many times quicker than the default, and its window still holds the tick before.
    with replacing(path) as file, lzma.open(file, "wb", format=lzma.FORMAT_ALONE, preset=1) as packed:
        packed.write(b'{"map":' + dumped(tiles) + b',"packets":[')
        for index, packet in enumerate(packets):
            packed.write(b"," * bool(index) + dumped(packet))
        packed.write(b"]}")


class _JsonStream:
    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._at = file, "", 0

    def _read_more(self) -> bool:
        more = self._file.read(_CHUNK)
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def skip(self, pattern: str) -> bool:
        if len(self._text) - self._at < _CHUNK // 2:
            self._read_more()
        match = re.compile(rf"\s*{pattern}\s*").match(self._text, self._at)
        self._at = match.end() if match else self._at
        return bool(match)

    def value(self) -> Any:
        while True:
            try:
                value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
                return value
            except ValueError:
                if len(self._text) - self._at > MAX_PACKET_MEGABYTES << 20 or not self._read_more():
                    raise


def read_replay(path: Path) -> Iterator[Any]:
    """The map, and then each packet. nmmo's uncompressed `.replay.json` will do too."""
    if not path.is_file():
        raise UserError(f"There is no replay {path}.")
    opener: Any = open if path.suffix == ".json" else lzma.open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            stream = _JsonStream(file)
            if not stream.skip(r'\{\s*"map"\s*:'):
                raise ValueError
            yield stream.value()
            if not stream.skip(r',\s*"packets"\s*:\s*\['):
                raise ValueError
            for _ in range(MAX_PACKETS):
                yield stream.value()
                if stream.skip(r"\]"):
                    return
                if not stream.skip(","):
                    raise ValueError
    except (lzma.LZMAError, EOFError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not an nmmo replay, or is damaged or cut short.") from error
    raise UserError(f"{path} is too long. The limit is {MAX_PACKETS - 1:,} ticks.")
