"""Copying a run to a store and back, so that a kill at any moment leaves one whole state in each place.

An upload adds its files beside the old ones, then replaces the manifest, and only then deletes.
"""

import io
import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.locks import unlock_hint
from nmmo_lab.config.files import CONFIG_FILE
from nmmo_lab.sync.run_history import History, saved_update
from nmmo_lab.sync.stores import CHANGING_FILES, Manifest, Store, digest_of
from reinforcement_learning.runs import run_files as files
from reinforcement_learning.runs.run_files import METRICS_FILE, STATE_FILE

Copies = Mapping[str, IO[bytes]]


def _copies(run: Path, names: Iterable[str], stack: ExitStack) -> Copies:
    """Of those that exist. The run may go on meanwhile, and Windows would not let it rename a file that is open."""
    copies: dict[str, IO[bytes]] = {}
    for name in names:
        with suppress(FileNotFoundError), (run / name).open("rb") as file:
            copies[name] = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file, copies[name])
            copies[name].seek(0)
    return copies


def _history(copies: Copies) -> History:
    saved = saved_update(copies[STATE_FILE]) if STATE_FILE in copies else None
    return History.of(copies.get(METRICS_FILE, io.BytesIO()), saved)


def _local_digest(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return digest_of(file)
    return None


def _best(copies: Copies) -> str | None:
    try:
        return str(json.load(copies[files.BEST_FILE])["policy"])
    except (ValueError, KeyError, TypeError):
        return None


def _policies(names: Iterable[str], up_to: int, best: str | None, everything: bool) -> list[str]:
    """A policy file that is ahead of the state is no part of it."""
    updates = {
        name: update for name in names if (update := files.update_number_of(name)) is not None and update <= up_to
    }
    ordered = sorted(updates, key=updates.__getitem__)
    return [name for name in ordered if everything or name in (ordered[-1], best)]


def _download(store: Store, manifest: Manifest, name: str, target: IO[bytes]) -> bool:
    """Whether it came whole."""
    return store.read(manifest.place_of(name), target) == manifest.files[name]


def _stored_update(store: Store, manifest: Manifest) -> tuple[int, str | None] | None:
    """That of the store's state, with its mark. None if an upload cut short has left a version 1 store broken."""
    if manifest.version > 1:
        return manifest.update, manifest.mark
    with tempfile.TemporaryFile() as state, tempfile.TemporaryFile() as metrics:
        copies: Copies = {STATE_FILE: state, METRICS_FILE: metrics}
        if not all(_download(store, manifest, name, copies[name]) for name in copies if name in manifest.files):
            return None
        stored = _history(copies)
    return stored.update, stored.mark


def _check_upload(run: Path, history: History, store: Store, manifest: Manifest) -> None:
    if manifest.run not in (None, history.run):
        raise UserError(f"{store.url} holds another run than {run} does. Choose another URL.")
    update, mark = _stored_update(store, manifest) or (manifest.update, history.marks.get(manifest.update))
    if update > history.update:
        raise UserError(f"{store.url} holds a later state of this run. Choose another URL, or --fetch.")
    if not history.includes(update, mark):
        raise UserError(f"{run} and {store.url} have diverged: each has updates of its own. Choose another URL.")


def _send(store: Store, name: str, copy: IO[bytes], new: Manifest, old: Manifest | None, verify: bool) -> bool:
    """Enter a file in `new`, and say whether it had to be sent. Nothing that `old` names is changed."""
    copy.seek(0)
    digest = digest_of(copy)
    is_listed = new.files.get(name) == digest
    if is_listed and (not verify or store.read(new.place_of(name)) == digest):
        return False
    copy.seek(0)
    new.stored_as[name], new.files[name] = store.add(name, copy)
    # A policy file keeps its own name where it can, so that other programs find it.
    if name not in CHANGING_FILES:
        mends = is_listed and old is not None and name in old.places
        if mends or store.read(name) in (None, digest):
            store.rename(new.stored_as.pop(name), name)
    return True


def _delete_local(run: Path, store: Store, manifest: Manifest) -> None:
    policies = _policies((path.name for path in files.model_files(run)), manifest.update, None, everything=True)
    spare = [name for name in policies[:-1] if name != manifest.best and name in manifest.files]
    safe = [name for name in spare if store.read(manifest.place_of(name)) == _local_digest(run / name)]
    for name in safe:
        (run / name).unlink(missing_ok=True)
    print(f"Deleted {len(safe)} local policy files. The latest and the best stay, with what continuing needs.")
    if len(safe) < len(spare):
        raise UserError(f"{min(set(spare) - set(safe))} is missing or damaged at {store.url}, so it was kept.")


def upload(run: Path, url: str, everything: bool, delete_local: bool) -> None:
    with ExitStack() as stack:
        copies = _copies(run, CHANGING_FILES if run.is_dir() else (), stack)
        if CONFIG_FILE not in copies or STATE_FILE not in copies:
            raise UserError(f"{run} is not a run with a checkpoint. Give a folder that has {STATE_FILE}.")
        store, history, best = Store(url), _history(copies), _best(copies)
        if store.is_folder(run):
            raise UserError(f"{store.url} is the run's own folder. Choose another URL.")
        if history.saved is None:
            raise UserError(f"{run / STATE_FILE} is damaged, so nothing was uploaded. Continue the run first.")
        if old := store.manifest():
            _check_upload(run, history, store, old)
        # Listed now, so that the files of an upload that begins after this one are not among them.
        earlier = store.tagged_files() | (old.places if old else set())
        kept = old.model_dump(include={"files", "stored_as"}) if old else {"files": {}}
        new = Manifest(run=history.run, update=history.update, mark=history.mark, best=best, **kept)
        sent = sum(_send(store, name, copy, new, old, verify=True) for name, copy in copies.items())
    local = [path.name for path in files.model_files(run)]
    needed = _policies(local, new.update, best, everything=False)  # by any fetch, so always read back
    for name in _policies(local, new.update, best, everything):
        with ExitStack() as stack:
            for copy in _copies(run, [name], stack).values():  # none, if a live run has pruned it
                sent += _send(store, name, copy, new, old, verify=delete_local or name in needed)
    store.commit(new, instead_of=old)
    for place in sorted(earlier - new.places):
        store.delete(place)
    print(f"Uploaded {sent} files to {store.url}, and read each back.")
    if delete_local:
        _delete_local(run, store, new)


def _fetch_file(store: Store, manifest: Manifest, name: str, target: IO[bytes]) -> None:
    if _download(store, manifest, name, target):
        return
    if store.manifest() != manifest:
        raise UserError(f"An upload to {store.url} has replaced {name} meanwhile. Fetch again.")
    raise UserError(f"{name} at {store.url} is missing, or does not match its checksum. Upload the run again.")


def _wants_state(run: Path, history: History, store: Store, manifest: Manifest) -> bool:
    """Not if the run has gone on here: then only its policies are wanted."""
    if history.run is None:
        return True
    if manifest.run != history.run:
        raise UserError(f"{run} holds another run than {store.url} does. Fetch into a new folder.")
    if not (stored := _stored_update(store, manifest)):
        raise UserError(f"The state at {store.url} does not match its checksum. Upload the run again.")
    if history.saved is not None and history.saved > stored[0]:
        if history.includes(*stored):
            return False
    else:
        with tempfile.TemporaryFile() as metrics:
            if METRICS_FILE in manifest.files:
                _fetch_file(store, manifest, METRICS_FILE, metrics)
            if History.of(metrics, None).includes(history.update, history.mark):
                return True
    raise UserError(f"{run} and {store.url} have diverged: each has updates of its own. Fetch into a new folder.")


def _fetch_into(run: Path, store: Store, manifest: Manifest, everything: bool) -> int:
    with ExitStack() as stack:
        history = _history(_copies(run, (STATE_FILE, METRICS_FILE), stack))
    changing = CHANGING_FILES if _wants_state(run, history, store, manifest) else ()
    wanted = [name for name in changing if name in manifest.files]
    wanted += _policies(manifest.files, manifest.update, manifest.best, everything)
    names = [name for name in wanted if _local_digest(run / name) != manifest.files[name]]
    if history.run is None and (clashes := [name for name in names if (run / name).exists()]):
        raise UserError(f"{run} already has another {clashes[0]}. Fetch into a new folder.")
    # These take their places in reverse, once all have come: the metrics, which say whose folder it is, go first
    # and the state last.
    with ExitStack() as stack:
        for name in sorted((name for name in names if name in changing), key=METRICS_FILE.__eq__):
            _fetch_file(store, manifest, name, stack.enter_context(atomic_write(run / name)))
        for name in (name for name in names if name not in changing):
            with atomic_write(run / name) as target:
                _fetch_file(store, manifest, name, target)
    return len(names)


def fetch(run: Path, url: str, everything: bool) -> None:
    store = Store(url)
    if not (manifest := store.manifest()):
        raise UserError(f"There is no run at {store.url}. Upload one first.")
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / files.LOCK_FILE, blocking=False):
            count = _fetch_into(run, store, manifest, everything)
    except Timeout:
        raise UserError(
            f"Another process is training in {run}. Stop it, or fetch into a new folder."
            + unlock_hint(run / files.LOCK_FILE)
        ) from None
    print(f"Fetched {count} files into {run}.")
