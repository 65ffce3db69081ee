"""Writing a recording an episode at a time, so that it can be ended after any whole episode."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from reinforcement_learning.datasets.recording_files import Chunk, RecordingHeader, write_chunk, write_header

_COMPRESSION_LEVEL = 3


class _Episode(NamedTuple):
    chunk_sizes: list[int]  # in steps
    members: list[zipfile.ZipInfo]
    end: int  # the position in the file after its last member


class RecordingWriter:
    """A recording's file while it is written. It can be read once `finish` has returned.

    A zip file is its members one after another, and then a directory of them. Each write here begins where the last
    whole episode ends. So whatever a failed or interrupted write has left behind does no harm.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._episodes: list[_Episode] = []
        path.touch()

    @property
    def chunk_sizes(self) -> list[list[int]]:
        """The number of steps in each chunk of each whole episode."""
        return [episode.chunk_sizes for episode in self._episodes]

    def add_episode(self, chunks: Iterable[Chunk]) -> None:
        """Write an episode. If this raises, the episode is left out and those before it are kept."""
        chunk_sizes = []
        with self._appending() as (archive, file):
            for number, chunk in enumerate(chunks):
                write_chunk(archive, len(self._episodes), number, chunk)
                chunk_sizes.append(chunk.num_steps)
            end = file.tell()
        self._episodes.append(_Episode(chunk_sizes, archive.infolist(), end))

    def drop_last_episode(self) -> None:
        """Give up the last episode, to make room for the header and the directory."""
        self._episodes.pop()

    def finish(self, header: RecordingHeader) -> None:
        """Write the header, and the directory of all the whole episodes."""
        with self._appending() as (archive, _):
            archive.filelist = [member for episode in self._episodes for member in episode.members]
            write_header(archive, header)

    @contextmanager
    def _appending(self) -> Iterator[tuple[zipfile.ZipFile, IO[bytes]]]:
        """Open an empty archive that begins after the last whole episode, and yield it with its file."""
        with self._path.open("r+b") as file:
            file.seek(self._episodes[-1].end if self._episodes else 0)
            file.truncate()
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as archive:
                yield archive, file
            file.flush()
            os.fsync(file.fileno())  # A network's file system may say only now that it is full.
