"""A run's folder in any fsspec store. Its manifest names the files of one whole state, with their checksums."""

import hashlib
import io
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Self

from pydantic import BaseModel, ValidationError, model_validator

from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_lab.config.files import CONFIG_FILE
from reinforcement_learning.runs import run_files as files

MANIFEST, MANIFEST_VERSION = "manifest.json", 2
# All of a run but its policy files. The state is read first, so that the logs of a live run are never behind it.
CHANGING_FILES = (
    files.STATE_FILE,
    CONFIG_FILE,
    files.METRICS_FILE,
    files.TASK_METRICS_FILE,
    files.EVALUATIONS_FILE,
    files.BEST_FILE,
    files.WANDB_FILE,
)
_TAG = re.compile(r"\.sync-[0-9a-f]{8}(?=\.\w+$)")  # as in trainer_state.sync-1a2b3c4d.pt
_BUCKETS = {"s3", "gs", "gcs", "abfs"}
_BLOCK = 8 << 20


def digest_of(source: IO[bytes], copy_to: IO[bytes] | None = None) -> str:
    digest = hashlib.sha256()
    while block := source.read(_BLOCK):
        digest.update(block)
        if copy_to:
            copy_to.write(block)
    return digest.hexdigest()


def _is_a_runs(name: str) -> bool:
    return name in CHANGING_FILES or files.update_number_of(name) is not None


class _Versioned(BaseModel):
    version: int = MANIFEST_VERSION


class Manifest(_Versioned):
    """Version 1 has no `mark`, `upload` or `stored_as`, and its `update` is the last that was logged."""

    run: str | None  # the mark of its first update: see run_history.py
    update: int  # the update that its state was saved after
    mark: str | None = None  # that update's
    upload: str | None = None  # random, so that an upload can tell that another has ended before it
    best: str | None = None
    files: dict[str, str]  # checksums, by name in the run
    stored_as: dict[str, str] = {}  # for those with another name in the store

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not all(_is_a_runs(name) and _TAG.sub("", self.place_of(name)) == name for name in self.files):
            raise ValueError("it names a file that no run has")
        return self

    def place_of(self, name: str) -> str:
        return self.stored_as.get(name, name)

    @property
    def places(self) -> set[str]:
        return set(map(self.place_of, self.files))


class Store:
    def __init__(self, url: str) -> None:
        self.url = re.sub(r"(?<=://)[^/@]*@", "", url)  # for messages, without a password
        fsspec = import_extra("fsspec", "sync")
        with self._talking():
            self._files, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
        protocol = self._files.protocol
        self._root, self._protocols = root.rstrip("/"), {protocol} if isinstance(protocol, str) else set(protocol)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # each store has errors of its own
            reason = " ".join(str(error).split())[:200]
            raise UserError(
                f"{self.url}: {type(error).__name__}: {reason}. Check the URL and your credentials."
            ) from error

    def _path(self, place: str) -> str:
        self._files.invalidate_cache()  # another process may be uploading
        return f"{self._root}/{place}"

    def is_folder(self, folder: Path) -> bool:
        return "file" in self._protocols and Path(self._root).resolve() == folder.resolve()

    def read(self, place: str, copy_to: IO[bytes] | None = None) -> str | None:
        """The file's checksum, or None if it is not there."""
        with self._talking(), suppress(FileNotFoundError), self._files.open(self._path(place), "rb") as file:
            return digest_of(file, copy_to)
        return None

    def add(self, name: str, source: IO[bytes]) -> tuple[str, str]:
        """Write a file under a tagged name that nothing else has, and read it back. Gives that, and its checksum."""
        place = f"{PurePosixPath(name).stem}.sync-{uuid.uuid4().hex[:8]}{PurePosixPath(name).suffix}"
        with self._talking():
            if not _BUCKETS & self._protocols:  # there it would make a bucket
                self._files.makedirs(self._root, exist_ok=True)
            with self._files.open(self._path(place), "wb") as target:
                digest = digest_of(source, target)
        if self.read(place) != digest:
            self.delete(place)
            raise UserError(f"{name} reached {self.url} damaged. Nothing was replaced or deleted; try again.")
        return place, digest

    def rename(self, place: str, new_place: str) -> None:
        """A reader of `new_place` gets the whole of the old file or of the new."""
        with self._talking():
            if "file" in self._protocols:  # fsspec would copy over the old file on Windows
                Path(self._path(place)).replace(self._path(new_place))
            elif _BUCKETS & self._protocols:  # `mv` would read [1] in the path as a glob
                self._files.cp_file(self._path(place), self._path(new_place))
                self.delete(place)
            else:
                self._files.mv(self._path(place), self._path(new_place))

    def delete(self, place: str) -> None:
        with self._talking(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(place))

    def tagged_files(self) -> set[str]:
        """All that `add` has written and that are still there, whether or not their upload was finished."""
        with self._talking(), suppress(FileNotFoundError):
            places = {PurePosixPath(path).name for path in self._files.ls(self._path(""), detail=False)}
            untagged = {place: _TAG.sub("", place) for place in places if _TAG.search(place)}
            return {place for place, name in untagged.items() if _is_a_runs(name) or name == MANIFEST}
        return set()

    def manifest(self) -> Manifest | None:
        content = None
        with self._talking(), suppress(FileNotFoundError), self._files.open(self._path(MANIFEST), "rb") as file:
            content = file.read(_BLOCK)
        if content is None:
            return None
        try:
            if (version := _Versioned.model_validate_json(content).version) > MANIFEST_VERSION:
                raise UserError(
                    f"{self.url} has version {version}, and this nmmo-lab reads up to {MANIFEST_VERSION}. Upgrade it."
                )
            return Manifest.model_validate_json(content)
        except ValidationError:
            raise UserError(
                f"The {MANIFEST} at {self.url} is not a run's, or is damaged. Choose another URL."
            ) from None

    def commit(self, manifest: Manifest, instead_of: Manifest | None) -> None:
        """The one step that changes what a fetch gives."""
        manifest.upload = uuid.uuid4().hex
        place, _ = self.add(MANIFEST, io.BytesIO(manifest.model_dump_json(indent=1).encode()))
        if self.manifest() != instead_of:
            raise UserError(f"Another upload reached {self.url} meanwhile, and was left as it is. Try again.")
        self.rename(place, MANIFEST)
