"""A run's folder in any store that fsspec can reach."""

import hashlib
import io
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

from pydantic import ValidationError

from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_common.partial_files import is_disk_full
from nmmo_common.versions import refuse_later_version
from nmmo_lab.sync.manifest import (
    MANIFEST_FILE,
    MANIFEST_VERSION,
    Manifest,
    is_run_file,
    with_new_tag,
    without_tag,
)
from reinforcement_learning.runs.run_files import POPULATIONS_FOLDER

_BUCKET_PROTOCOLS = {"s3", "gs", "gcs", "abfs"}
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@]*@")
_BLOCK_BYTES = 8 << 20
_MAX_MANIFEST_BYTES = 8 << 20
_MAX_REASON_LENGTH = 200


def checksum_of(source: IO[bytes], copy_to: IO[bytes] | None = None) -> str:
    """Return the SHA-256 of the rest of an open file, and write what is read to `copy_to` if that is given."""
    digest = hashlib.sha256()
    while block := source.read(_BLOCK_BYTES):
        digest.update(block)
        if copy_to:
            copy_to.write(block)
    return digest.hexdigest()


class Store:
    """The folder at an fsspec URL that holds one run. Whatever goes wrong with it is raised as a `UserError`.

    Attributes:
        url: The folder's URL without any user name or password, for messages.
    """

    def __init__(self, url: str) -> None:
        self.url = _CREDENTIALS_IN_URL.sub("", url)
        self._is_local = False  # This is known once fsspec has read the URL.
        fsspec = import_extra("fsspec", "sync")
        with self._as_user_errors():
            self._filesystem, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
        self._root = root.rstrip("/")

        protocol = self._filesystem.protocol
        protocols = {protocol} if isinstance(protocol, str) else set(protocol)
        self._is_local = "file" in protocols
        self._is_bucket = bool(protocols & _BUCKET_PROTOCOLS)

    def is_same_folder(self, folder: Path) -> bool:
        """Return whether the store is this very folder of the local file system."""
        return self._is_local and Path(self._root).resolve() == folder.resolve()

    def read(self, stored_name: str, copy_to: IO[bytes] | None = None) -> str | None:
        """Read a file, into `copy_to` if that is given. Return its checksum, or None if it is not there."""
        with self._as_user_errors(is_reading=True), suppress(FileNotFoundError), self._open(stored_name, "rb") as file:
            return checksum_of(file, copy_to)
        return None

    def add(self, name: str, source: IO[bytes]) -> tuple[str, str]:
        """Write a file under a tagged name that nothing else has, and read it back.

        Returns:
            The tagged name, and the file's checksum.
        """
        stored_name = with_new_tag(name)
        with self._as_user_errors():
            if not self._is_bucket:  # A bucket needs no folders, and `makedirs` would make a new bucket.
                self._filesystem.makedirs(self._path(stored_name).rpartition("/")[0], exist_ok=True)
            try:
                with self._open(stored_name, "wb") as target:
                    checksum = checksum_of(source, target)
            except OSError as error:
                if is_disk_full(error):  # Half a file would take the room that the next attempt needs.
                    self.delete(stored_name)
                raise
        if self.read(stored_name) != checksum:
            self.delete(stored_name)
            raise UserError(f"{name} reached {self.url} damaged. Nothing was replaced or deleted; try again.")
        return stored_name, checksum

    def rename(self, stored_name: str, new_name: str) -> None:
        """Rename a file, so that a reader of `new_name` gets the whole of either the old file or the new one."""
        with self._as_user_errors():
            source = self._path(stored_name)
            target = self._path(new_name)
            if self._is_local:  # On Windows, fsspec would copy over the old file.
                Path(source).replace(target)
            elif self._is_bucket:  # `mv` would read brackets in the path, as in runs[1], as a glob.
                self._filesystem.cp_file(source, target)
                self.delete(stored_name)
            else:
                self._filesystem.mv(source, target)

    def delete(self, stored_name: str) -> None:
        """Delete a file, if it is there."""
        with self._as_user_errors(), suppress(FileNotFoundError):
            self._filesystem.rm_file(self._path(stored_name))

    def tagged_files(self) -> set[str]:
        """Return the names of the files that `add` has left in the store, whether or not their upload finished."""
        stored_names = self._names_in("")
        if POPULATIONS_FOLDER in stored_names:
            for folder in self._names_in(f"{POPULATIONS_FOLDER}/"):
                stored_names += self._names_in(f"{folder}/")

        tagged = set()
        for stored_name in stored_names:
            name = without_tag(stored_name)
            if name != stored_name and (is_run_file(name) or name == MANIFEST_FILE):
                tagged.add(stored_name)
        return tagged

    def _names_in(self, prefix: str) -> list[str]:
        """Return the names of what one of the store's folders holds. `prefix` is empty, or ends with a slash."""
        paths = []
        with self._as_user_errors(), suppress(FileNotFoundError, NotADirectoryError):
            paths = self._filesystem.ls(self._path(prefix), detail=False)
        return [prefix + PurePosixPath(path).name for path in paths]

    def read_manifest(self) -> Manifest | None:
        """Return the store's manifest, or None if no upload has finished there."""
        content = None
        with self._as_user_errors(), suppress(FileNotFoundError), self._open(MANIFEST_FILE, "rb") as file:
            content = file.read(_MAX_MANIFEST_BYTES)
        if content is None:
            return None

        with suppress(ValidationError):  # A manifest need not state its version.
            refuse_later_version(content, MANIFEST_VERSION, self.url)
        try:
            return Manifest.model_validate_json(content)
        except ValidationError:
            raise UserError(
                f"The {MANIFEST_FILE} at {self.url} is not a run's, or is damaged. Choose another URL."
            ) from None

    def commit(self, manifest: Manifest, instead_of: Manifest | None) -> None:
        """Replace the store's manifest. This is the one step of an upload that changes what a fetch gives.

        It is refused if the store's manifest is no longer `instead_of`, since another upload has then ended meanwhile.
        """
        manifest.upload = uuid.uuid4().hex
        content = manifest.as_json().encode()
        stored_name, _ = self.add(MANIFEST_FILE, io.BytesIO(content))
        if self.read_manifest() != instead_of:
            raise UserError(f"Another upload reached {self.url} meanwhile, and was left as it is. Try again.")
        self.rename(stored_name, MANIFEST_FILE)

    def _path(self, stored_name: str) -> str:
        """Return a file's full path, and drop fsspec's cached listings, since another process may be uploading."""
        self._filesystem.invalidate_cache()
        return f"{self._root}/{stored_name}"

    def _open(self, stored_name: str, mode: str) -> IO[bytes]:
        return self._filesystem.open(self._path(stored_name), mode)

    @contextmanager
    def _as_user_errors(self, is_reading: bool = False) -> Iterator[None]:
        """Turn any error into a `UserError` of one line, since each kind of store has exceptions of its own.

        A disk that fills while the store `is_reading` is that of the copy. Its error is left for the copy's writer.
        """
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and is_disk_full(error):
                if is_reading:
                    raise
                raise UserError(
                    f"{self.url}: {error.strerror}. What it held is untouched. Make room there, and try again."
                ) from error
            reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
            advice = "Check the path and its permissions." if self._is_local else "Check the URL and your credentials."
            raise UserError(f"{self.url}: {type(error).__name__}: {reason}. {advice}") from error
