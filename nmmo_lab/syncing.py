"""Copying a run to any fsspec store and back. A manifest there lists each file's checksum."""

import hashlib
import io
import json
import logging
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import replacing
from nmmo_common.imports import import_extra
from nmmo_lab.config.files import CONFIG_FILE
from reinforcement_learning import run_files as files

log = logging.getLogger(__name__)

MANIFEST, MANIFEST_VERSION = "manifest.json", 1
# The state goes first, so that the logs of a live run are never behind it.
_CHANGING = (
    files.STATE_FILE,
    CONFIG_FILE,
    files.METRICS_FILE,
    files.TASK_METRICS_FILE,
    files.EVALUATIONS_FILE,
    files.BEST_FILE,
    "wandb.json",
)
_MODEL = re.compile(r"model_(\d+)\.pt")
_BLOCK = 8 << 20


def _digest(source: IO[bytes], copy_to: IO[bytes] | None = None) -> str:
    digest = hashlib.sha256()
    while block := source.read(_BLOCK):
        digest.update(block)
        if copy_to:
            copy_to.write(block)
    return digest.hexdigest()


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return _digest(file)


def _history(run: Path) -> dict[str, Any]:
    """How far a run has got, and a mark that its copies share and no other run does: its first line has timings."""
    first, last = None, 0
    for line in files.read_lines(run / files.METRICS_FILE):
        first, last = first or line, line["update"]
    return {"run": first and _digest(io.BytesIO(json.dumps(first).encode()))[:16], "update": last}


def _chosen(models: list[str], best: str | None, everything: bool) -> list[str]:
    ordered = sorted(models, key=lambda name: int(name[6:-3]))
    return [name for name in ordered if everything or name in (ordered[-1], best)]


class Store:
    def __init__(self, url: str) -> None:
        self.url = re.sub(r"(?<=://)[^/@]*@", "", url)  # for messages, without a password
        fsspec = import_extra("fsspec", "sync")
        with self.talking():
            self._files, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
        self._root = root.rstrip("/")

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # each store has errors of its own
            reason = " ".join(str(error).split())[:200]
            raise UserError(
                f"{self.url}: {type(error).__name__}: {reason}. Check the URL and your credentials."
            ) from error

    def is_folder(self, folder: Path) -> bool:
        return "file" in self._files.protocol and Path(self._root).resolve() == folder.resolve()

    def open(self, name: str) -> Any:
        self._files.invalidate_cache()
        return self._files.open(f"{self._root}/{name}", "rb")

    def holds(self, name: str, digest: str) -> bool:
        try:
            with self.open(name) as file:
                return _digest(file) == digest
        except FileNotFoundError:
            return False

    def put(self, name: str, source: IO[bytes]) -> str:
        """What was there is replaced only by a copy that has been read back."""
        staged = f".{name}.{uuid.uuid4().hex[:8]}.partial"
        if not {"s3", "gs", "gcs", "abfs"} & set(self._files.protocol):  # there it would make a bucket
            self._files.makedirs(self._root, exist_ok=True)
        with self._files.open(f"{self._root}/{staged}", "wb") as target:
            digest = _digest(source, target)
        if not self.holds(staged, digest):
            self._files.rm_file(f"{self._root}/{staged}")
            raise UserError(f"{name} reached {self.url} damaged. Nothing was replaced or deleted; try again.")
        self._files.mv(f"{self._root}/{staged}", f"{self._root}/{name}")
        return digest

    def manifest(self) -> dict[str, Any] | None:
        try:
            with self.open(MANIFEST) as file:
                manifest = json.loads(file.read(_BLOCK))
            if manifest["version"] != MANIFEST_VERSION:
                raise UserError(
                    f"{self.url} has version {manifest['version']}, and this nmmo-lab reads up to {MANIFEST_VERSION}."
                )
            if not all(name in _CHANGING or _MODEL.fullmatch(name) for name in dict(manifest["files"])):
                raise ValueError
            return manifest | {"update": int(manifest["update"]), "run": manifest["run"]}
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"The {MANIFEST} at {self.url} is not a run's, or is damaged. Choose another URL."
            ) from None


def _best(run: Path) -> str | None:
    try:
        return str(json.loads((run / files.BEST_FILE).read_bytes())["policy"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def upload(run: Path, url: str, everything: bool, delete_local: bool) -> None:
    if not (run / CONFIG_FILE).is_file() or not (run / files.STATE_FILE).is_file():
        raise UserError(f"{run} is not a run with a checkpoint. Give a folder that has {files.STATE_FILE}.")
    store, history, best = Store(url), _history(run), _best(run)
    if store.is_folder(run):
        raise UserError(f"{store.url} is the run's own folder. Choose another URL.")
    models = [path.name for path in files.model_files(run)]
    with store.talking():
        manifest = store.manifest() or {"files": {}, **history}
        if manifest["run"] not in (None, history["run"]) or manifest["update"] > history["update"]:
            raise UserError(
                f"{store.url} holds another run, or a later state of this one. Choose another URL, or --fetch."
            )
        digests, sent = dict(manifest["files"]), 0
        for name in [name for name in _CHANGING if (run / name).is_file()] + _chosen(models, best, everything):
            is_there = name not in _CHANGING and digests.get(name) == _digest_of(run / name)
            if not is_there or (delete_local and not store.holds(name, digests[name])):
                with (run / name).open("rb") as source:
                    digests[name], sent = store.put(name, source), sent + 1
        content = {"version": MANIFEST_VERSION, **history, "best": best, "files": digests}
        store.put(MANIFEST, io.BytesIO(json.dumps(content, indent=1).encode()))
        print(f"Uploaded {sent} files to {store.url}, and read each back.")
        if delete_local:
            spare = [name for name in models[:-1] if name != best and name in digests]
            safe = [name for name in spare if store.holds(name, _digest_of(run / name))]
            for name in safe:
                (run / name).unlink()
            print(f"Deleted {len(safe)} local policy files. The latest and the best stay, with what continuing needs.")
            if len(safe) < len(spare):
                raise UserError(f"{min(set(spare) - set(safe))} is missing or damaged at {store.url}, so it was kept.")


def fetch(run: Path, url: str, everything: bool) -> None:
    store = Store(url)
    with store.talking():
        if not (manifest := store.manifest()):
            raise UserError(f"There is no run at {store.url}. Upload one first.")
    history, digests = _history(run), manifest["files"]
    if history["run"] not in (None, manifest["run"]):
        raise UserError(f"{run} holds another run than {store.url} does. Fetch into a new folder.")
    names = _chosen([name for name in digests if name not in _CHANGING], manifest.get("best"), everything)
    if history["update"] <= manifest["update"]:  # or else the run has gone on here, and only its policies are wanted
        names += [name for name in reversed(_CHANGING) if name in digests]
    names = [name for name in names if not (run / name).is_file() or _digest_of(run / name) != digests[name]]
    if history["run"] is None and (clashes := [name for name in names if (run / name).exists()]):
        raise UserError(f"{run} already has another {clashes[0]}. Fetch into a new folder.")
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / files.LOCK_FILE, blocking=False):
            for name in names:
                with replacing(run / name) as target, store.talking(), store.open(name) as source:
                    if _digest(source, target) != digests[name]:
                        raise UserError(f"{name} at {store.url} does not match its checksum. Upload the run again.")
    except Timeout:
        raise UserError(f"Another process is training in {run}. Stop it, or fetch into a new folder.") from None
    print(f"Fetched {len(names)} files into {run}.")
