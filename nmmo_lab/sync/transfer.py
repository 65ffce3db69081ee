"""Copying a run to a store and back, so that a kill at any moment leaves one whole state at each end.

An upload adds its files beside the old ones, then replaces the manifest, and only then deletes. A fetch downloads all
its files before it replaces the run's logs and state. Neither overwrites updates that the other end does not have.

A killed upload leaves tagged files that no manifest names, and the next upload deletes them. A killed fetch may leave
the new logs beside the old state, and the next fetch finishes the job.
"""

import io
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.locks import unlock_hint
from nmmo_common.partial_files import naming_full_disk
from nmmo_lab.config.files import CONFIG_FILE
from nmmo_lab.sync.lineage import Lineage, MarkedUpdate, read_saved_update
from nmmo_lab.sync.manifest import CHANGING_FILES, MANIFEST_VERSION, Manifest, is_changing, update_of_policy
from nmmo_lab.sync.stores import Store, checksum_of
from reinforcement_learning.runs.run_files import (
    BEST_FILE,
    LOCK_FILE,
    METRICS_FILE,
    STATE_FILE,
    model_files,
    population_folders,
)

# Temporary copies of some of a run's files, by the files' names.
Copies = Mapping[str, IO[bytes]]


# Uploading


def upload(run: Path, url: str, all_policies: bool = False, delete_local: bool = False) -> None:
    """Copy a run to a store. The run may go on training meanwhile.

    Args:
        run: The run's folder.
        url: The run's folder in the store, such as `s3://bucket/runs/first`.
        all_policies: Whether to send every policy file, and not only the latest and the best.
        delete_local: Whether to then delete the run's older policy files, as far as the store holds them.
    """
    prefixes = _prefixes_of_populations(run)
    changing_files = [prefix + name for prefix in ("", *prefixes) for name in CHANGING_FILES]
    with _temporary_copies(run, changing_files if run.is_dir() else ()) as copies:
        if CONFIG_FILE not in copies or STATE_FILE not in copies:
            raise UserError(f"{run} is not a run with a checkpoint. Give a folder that has {STATE_FILE}.")
        store = Store(url)
        lineage = _lineage_of(copies)
        if store.is_same_folder(run):
            raise UserError(f"{store.url} is the run's own folder. Choose another URL.")
        if lineage.saved_update is None:
            raise UserError(f"{run / STATE_FILE} is damaged, so nothing was uploaded. Continue the run first.")
        old_manifest = store.read_manifest()
        if old_manifest:
            _check_run_continues_store(run, lineage, store, old_manifest)

        pending = _PendingUpload(store, old_manifest, lineage, best=_best_policy(copies))
        if prefixes:
            pending.manifest.version = MANIFEST_VERSION
            best_policies = (_best_policy(copies, prefix) for prefix in prefixes)
            pending.manifest.best_of_populations = list(filter(None, best_policies))
        for name, copy in copies.items():
            pending.send(name, copy, verify=True)

    _send_policies(run, pending, all_policies, verify_all=delete_local)
    pending.commit()
    print(f"Uploaded {pending.num_sent} files to {store.url}, and read each back.")
    if delete_local:
        _delete_local_policies(run, store, pending.manifest)


class _PendingUpload:
    """The files that an upload has sent so far, and the manifest that will name them.

    Until `commit`, a fetch still gives the old manifest's state.
    """

    def __init__(self, store: Store, old_manifest: Manifest | None, lineage: Lineage, best: str | None) -> None:
        self._store = store
        self._old_manifest = old_manifest
        self._old_names = old_manifest.stored_names if old_manifest else set()
        # Only these may be deleted in the end. They are listed before anything is sent, so that the files of an upload
        # that begins after this one are not among them.
        self._earlier_files = store.tagged_files() | self._old_names
        self.num_sent = 0
        self.manifest = Manifest(
            run=lineage.run_id,
            update=lineage.latest.update,
            mark=lineage.latest.mark,
            best=best,
            files=dict(old_manifest.files) if old_manifest else {},
            stored_as=dict(old_manifest.stored_as) if old_manifest else {},
        )

    def send(self, name: str, copy: IO[bytes], verify: bool) -> None:
        """Enter a file in the new manifest, and send it unless the store has it already.

        With `verify`, the old manifest is not taken at its word, and a file that it lists is read back.
        """
        store = self._store
        manifest = self.manifest
        copy.seek(0)
        checksum = checksum_of(copy)
        is_listed = manifest.files.get(name) == checksum
        if is_listed and (not verify or store.read(manifest.stored_name(name)) == checksum):
            return

        copy.seek(0)
        manifest.stored_as[name], manifest.files[name] = store.add(name, copy)
        self.num_sent += 1

        # A policy file drops its tag, so that other programs find it, unless that would replace a different file.
        if not is_changing(name):
            mends_damaged_file = is_listed and name in self._old_names
            if mends_damaged_file or store.read(name) in (None, checksum):
                store.rename(manifest.stored_as.pop(name), name)

    def commit(self) -> None:
        """Replace the store's manifest, and then delete the earlier files that the new one does not name."""
        self._store.commit(self.manifest, instead_of=self._old_manifest)
        for stored_name in sorted(self._earlier_files - self.manifest.stored_names):
            self._store.delete(stored_name)


def _check_run_continues_store(run: Path, lineage: Lineage, store: Store, manifest: Manifest) -> None:
    """Refuse an upload that would replace updates which the local run does not have."""
    if manifest.run not in (None, lineage.run_id):
        raise UserError(f"{store.url} holds another run than {run} does. Choose another URL.")
    stored = _stored_update(store, manifest)
    if stored is None:
        # The store is broken, and any copy of the run that has come as far may mend it.
        stored = MarkedUpdate(manifest.update, lineage.marks.get(manifest.update))
    if stored.update > lineage.latest.update:
        raise UserError(f"{store.url} holds a later state of this run. Choose another URL, or --fetch.")
    if not lineage.includes(stored):
        raise UserError(f"{run} and {store.url} have diverged: each has updates of its own. Choose another URL.")


def _prefixes_of_populations(run: Path) -> list[str]:
    """Return how the names of each population's files begin, as in "populations/swift/"."""
    return [f"{folder.relative_to(run).as_posix()}/" for folder in population_folders(run)]


def _best_policy(copies: Copies, prefix: str = "") -> str | None:
    """Return the name of the run's or a population's best policy file, or None without a readable record of one."""
    try:
        return prefix + str(json.load(copies[prefix + BEST_FILE])["policy"])
    except (ValueError, KeyError, TypeError):
        return None


def _send_policies(run: Path, pending: _PendingUpload, all_policies: bool, verify_all: bool) -> None:
    """Send the run's policy files. Every fetch needs the latest and the best, so those are always read back."""
    policies = _local_policies(run, pending.manifest.update)
    essential = _latest_and_best(policies, pending.manifest)
    for name in policies if all_policies else essential:
        with _temporary_copies(run, [name]) as copies:
            if name in copies:  # A live run may have pruned it meanwhile.
                pending.send(name, copies[name], verify=verify_all or name in essential)


def _delete_local_policies(run: Path, store: Store, manifest: Manifest) -> None:
    """Delete the run's policy files that the store holds intact, except for the latest and the best."""
    policies = _local_policies(run, manifest.update)
    essential = _latest_and_best(policies, manifest)
    spare = [name for name in policies if name not in essential and name in manifest.files]
    intact = [name for name in spare if store.read(manifest.stored_name(name)) == _local_checksum(run / name)]
    for name in intact:
        (run / name).unlink(missing_ok=True)
    print(f"Deleted {len(intact)} local policy files. The latest and the best stay, with what continuing needs.")

    damaged = set(spare) - set(intact)
    if damaged:
        raise UserError(f"{min(damaged)} is missing or damaged at {store.url}, so it was kept.")


# Fetching


def fetch(run: Path, url: str, all_policies: bool = False) -> None:
    """Copy a run from a store into a folder, which is new or holds a copy of the same run.

    Args:
        run: The run's folder.
        url: The run's folder in the store.
        all_policies: Whether to fetch every policy file, and not only the latest and the best.
    """
    store = Store(url)
    manifest = store.read_manifest()
    if not manifest:
        raise UserError(f"There is no run at {store.url}. Upload one first.")
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / LOCK_FILE, blocking=False):
            names = _files_to_fetch(run, store, manifest, all_policies)
            _fetch_files(run, store, manifest, names)
    except Timeout:
        raise UserError(
            f"Another process is training in {run}. Stop it, or fetch into a new folder.{unlock_hint(run / LOCK_FILE)}"
        ) from None
    print(f"Fetched {len(names)} files into {run}.")


def _files_to_fetch(run: Path, store: Store, manifest: Manifest, all_policies: bool) -> list[str]:
    """Return the names of the files that the folder should get from the store, and does not have already."""
    with _temporary_copies(run, (STATE_FILE, METRICS_FILE)) as copies:
        lineage = _lineage_of(copies)

    wanted = []
    if _should_take_stored_state(run, lineage, store, manifest):
        wanted += [name for name in CHANGING_FILES if name in manifest.files]
        wanted += [name for name in manifest.files if is_changing(name) and name not in CHANGING_FILES]
    policies = _policies_up_to(manifest.update, manifest.files)
    wanted += policies if all_policies else _latest_and_best(policies, manifest)
    names = [name for name in wanted if _local_checksum(run / name) != manifest.files[name]]

    if lineage.run_id is None:  # Nothing shows that what the folder holds is this run's.
        for name in names:
            if (run / name).exists():
                raise UserError(f"{run} already has another {name}. Fetch into a new folder.")
    return names


def _should_take_stored_state(run: Path, lineage: Lineage, store: Store, manifest: Manifest) -> bool:
    """Return whether to replace the folder's state and logs. A run that has gone further here takes only policies.

    It is refused if the folder holds another run, or if each end has updates that the other lacks.
    """
    if lineage.run_id is None:
        return True
    if manifest.run != lineage.run_id:
        raise UserError(f"{run} holds another run than {store.url} does. Fetch into a new folder.")
    stored = _stored_update(store, manifest)
    if stored is None:
        raise UserError(f"The state at {store.url} does not match its checksum. Upload the run again.")

    is_ahead_here = lineage.saved_update is not None and lineage.saved_update > stored.update
    if is_ahead_here and lineage.includes(stored):
        return False
    if not is_ahead_here and _logged_lineage(store, manifest).includes(lineage.latest):
        return True
    raise UserError(f"{run} and {store.url} have diverged: each has updates of its own. Fetch into a new folder.")


def _logged_lineage(store: Store, manifest: Manifest) -> Lineage:
    """Return the lineage of all the updates that the store's metrics hold, whether or not they were saved."""
    with _temporary_file() as metrics_file:
        if METRICS_FILE in manifest.files:
            _download(store, manifest, METRICS_FILE, metrics_file)
        return Lineage.read(metrics_file, saved_update=None)


def _fetch_files(run: Path, store: Store, manifest: Manifest, names: Sequence[str]) -> None:
    """Download files into the run's folder, in an order that lets the next fetch finish one that was killed."""
    policies = [name for name in names if not is_changing(name)]
    changing = [name for name in names if is_changing(name)]
    for name in names:
        (run / name).parent.mkdir(parents=True, exist_ok=True)
    # The changing files replace the folder's own when the stack unwinds: after all downloads, and in reverse order.
    # The metrics must land first, since they tell the next fetch which run this is, so they go to the end of the list.
    # The state heads the list and so lands last, which keeps it from ever being ahead of its logs.
    changing.sort(key=lambda name: name == METRICS_FILE)
    with ExitStack() as stack:
        for name in changing:
            target = stack.enter_context(atomic_write(run / name))
            _download(store, manifest, name, target)
            target.flush()  # A full disk must show before any file is replaced.
        for name in policies:
            with atomic_write(run / name) as target:
                _download(store, manifest, name, target)


def _download(store: Store, manifest: Manifest, name: str, target: IO[bytes]) -> None:
    """Copy a stored file into `target`, or raise a `UserError` that says why it did not come intact."""
    if _try_download(store, manifest, name, target):
        return
    if store.read_manifest() != manifest:
        raise UserError(f"An upload to {store.url} has replaced {name} meanwhile. Fetch again.")
    raise UserError(f"{name} at {store.url} is missing, or does not match its checksum. Upload the run again.")


# What both directions use


def _try_download(store: Store, manifest: Manifest, name: str, target: IO[bytes]) -> bool:
    """Copy a stored file into `target`, and return whether it came intact."""
    return store.read(manifest.stored_name(name), target) == manifest.files[name]


def _stored_update(store: Store, manifest: Manifest) -> MarkedUpdate | None:
    """Return the update after which the store's state was saved.

    A manifest of version 1 does not say, so it is read from the stored files. An upload that was cut short could leave
    a store of that version broken, and the result is then None.
    """
    if manifest.version > 1:
        return MarkedUpdate(manifest.update, manifest.mark)
    with _temporary_file() as state_file, _temporary_file() as metrics_file:
        copies: Copies = {STATE_FILE: state_file, METRICS_FILE: metrics_file}
        for name, copy in copies.items():
            if name in manifest.files and not _try_download(store, manifest, name, copy):
                return None
        return _lineage_of(copies).latest


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    with naming_full_disk(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        yield file


@contextmanager
def _temporary_copies(run: Path, names: Iterable[str]) -> Iterator[Copies]:
    """Yield a copy of each named file that the run has.

    The run may go on training while its files are sent, and Windows would not let it rename a file that is open.
    """
    with ExitStack() as stack:
        copies = {}
        for name in names:
            with suppress(FileNotFoundError), (run / name).open("rb") as original:
                copy = stack.enter_context(_temporary_file())
                shutil.copyfileobj(original, copy)
                copy.seek(0)
                copies[name] = copy
        yield copies


def _lineage_of(copies: Copies) -> Lineage:
    saved_update = read_saved_update(copies[STATE_FILE]) if STATE_FILE in copies else None
    return Lineage.read(copies.get(METRICS_FILE, io.BytesIO()), saved_update)


def _local_checksum(path: Path) -> str | None:
    """Return a file's checksum, or None if it is not there."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return checksum_of(file)
    return None


def _policies_up_to(saved_update: int, names: Iterable[str]) -> list[str]:
    """Return the policy files among `names`, oldest first. One that is ahead of the saved state is no part of it."""
    updates = {}
    for name in names:
        update = update_of_policy(name)
        if update is not None and update <= saved_update:
            updates[name] = update
    return sorted(updates, key=lambda name: updates[name])


def _local_policies(run: Path, saved_update: int) -> list[str]:
    names = [
        prefix + path.name for prefix in ("", *_prefixes_of_populations(run)) for path in model_files(run / prefix)
    ]
    return _policies_up_to(saved_update, names)


def _latest_and_best(policies: Sequence[str], manifest: Manifest) -> list[str]:
    """Return the two policy files of each folder that are always copied, out of a list that ends with the latest."""
    latest_by_folder = {name.rpartition("/")[0]: name for name in policies}
    essential = {*latest_by_folder.values(), manifest.best, *manifest.best_of_populations}
    return [name for name in policies if name in essential]
