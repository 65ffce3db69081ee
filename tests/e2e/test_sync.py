"""`nmmo-lab sync`: round trips, damaged files, copies that diverge, and kills at every step."""

import hashlib
import itertools
import json
import multiprocessing
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import patch

import fsspec
import psutil
import pytest

from nmmo_lab.cli import main
from nmmo_lab.sync import stores, transfer
from nmmo_lab.sync.manifest import CHANGING_FILES
from tests.e2e.killed_sync import sync_until_killed
from tests.helpers import ONE_UPDATE, ROOT, SAMPLES, assert_same_run, train

STATE = "trainer_state.pt"
for_each_store_version = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.loopback)])
def url(request, monkeypatch, tmp_path):
    """The URL of an empty store, with brackets in it that must not be read as a glob."""
    if request.param == "folder":
        yield str(tmp_path / "my störe [1]" / "run")
        return

    from moto.server import ThreadedMotoServer  # It takes seconds to import.

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    host, port = server.get_host_and_port()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}:{port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "x")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    bucket = f"bucket-{abs(hash(tmp_path))}"
    fsspec.filesystem("s3", skip_instance_cache=True).mkdir(bucket)
    yield f"s3://{bucket}/runs[1]/first"
    server.stop()


@pytest.fixture(scope="module")
def after_update(tmp_path_factory):
    """Copies of one run as it was after each of its first three updates. Its first policy is the best."""
    folder = tmp_path_factory.mktemp("after_update")
    copies = {}
    for update in (1, 2, 3):
        assert main([*train("run", *ONE_UPDATE, "--train.data-dir", folder)]) == 0
        copies[update] = shutil.copytree(folder / "run", folder / str(update))
        (copies[update] / "best.json").write_text(json.dumps({"policy": "model_000001.pt"}))
    return copies


@pytest.fixture
def run(after_update):
    """A run of three updates that the test may change. Continuing it trains one more."""
    return shutil.copytree(after_update[3], Path("runs/run"))


def synced_files(folder):
    """Return the bytes of each file that a sync copies, by name."""
    paths = [path for path in Path(folder).iterdir() if path.name in CHANGING_FILES or path.suffix == ".pt"]
    return {path.name: path.read_bytes() for path in paths}


def fetched_files(url):
    """Return the bytes of each file that a fetch into an empty folder gives, by name."""
    shutil.rmtree("fetched", ignore_errors=True)
    transfer.fetch(Path("fetched"), url, all_policies=True)
    return synced_files("fetched")


def names_in_store(url):
    filesystem, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    return {Path(path).name for path in filesystem.ls(root, detail=False)}


def policy_updates(folder):
    return sorted(int(path.stem.removeprefix("model_")) for path in Path(folder).glob("model_*.pt"))


def overwrite(url, data):
    filesystem, path = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    if "file" in filesystem.protocol:
        filesystem.makedirs(Path(path).parent, exist_ok=True)
    filesystem.pipe_file(path, data)


def store_as_version_1(run, url):
    files = synced_files(run)
    metrics_lines = files["metrics.jsonl"].splitlines()
    manifest = {
        "version": 1,
        "run": hashlib.sha256(metrics_lines[0]).hexdigest()[:16],
        "update": len(metrics_lines),
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    for name, data in files.items():
        overwrite(f"{url}/{name}", data)
    overwrite(f"{url}/manifest.json", json.dumps(manifest).encode())


def store_as_version(version, run, url, **upload_options):
    if version == 1:
        store_as_version_1(run, url)
    else:
        transfer.upload(run, url, **upload_options)


def was_killed_at(step, *arguments):
    """Run a command in a process that dies at the given step, and return whether it got that far."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.e2e.killed_sync", "s3fs"])
    with patch.dict(os.environ, PYTHONPATH=str(ROOT)):  # Some dependency installs a package named `tests` too.
        process = context.Process(target=sync_until_killed, args=(step, arguments, dict(os.environ)))
        process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def test_a_fetched_run_continues_exactly_as_the_original_does(succeeds, refuses, run, url):
    assert "no run at" in refuses("sync", "runs/copy", url, "--fetch")
    succeeds("sync", run, url)
    succeeds("sync", "runs/copy", url, "--fetch", "--all")
    assert policy_updates(run) == [1, 2, 3]
    assert policy_updates("runs/copy") == [1, 3]  # Only the best and the latest were uploaded.

    for name in ("run", "copy"):
        succeeds("train", "-n", name, "--train.max-minutes", "~")
    assert_same_run("run", "copy")

    # The run has gone further than the store, so a fetch must leave its state alone.
    later_state = (run / STATE).read_bytes()
    succeeds("sync", run, url, "--fetch")
    assert (run / STATE).read_bytes() == later_state


def test_another_run_is_refused_in_both_directions(succeeds, refuses, run, url):
    succeeds("sync", run, url)
    succeeds(*train("other", *ONE_UPDATE))
    assert "holds another run" in refuses("sync", "runs/other", url)
    assert "holds another run" in refuses("sync", "runs/other", url, "--fetch")


def test_a_local_file_is_deleted_only_when_asked_and_verified(succeeds, refuses, run, url):
    # The second policy is neither the latest nor the best, so this does not upload it, and must keep it.
    succeeds("sync", run, url, "--delete-local")
    succeeds("sync", run, url, "--all")
    assert policy_updates(run) == [1, 2, 3]

    second_policy = (run / "model_000002.pt").read_bytes()
    overwrite(f"{url}/model_000002.pt", second_policy[:-1])
    assert "does not match its checksum" in refuses("sync", "runs/copy", url, "--fetch", "--all")

    # The damaged file is sent again before the local one is deleted.
    succeeds("sync", run, url, "--all", "--delete-local")
    assert policy_updates(run) == [1, 3]
    succeeds("sync", run, url, "--fetch", "--all")
    assert (run / "model_000002.pt").read_bytes() == second_policy


def test_an_upload_that_arrives_damaged_replaces_and_deletes_nothing(succeeds, refuses, run, monkeypatch):
    succeeds("sync", run, "store")
    succeeds("train", "-n", "run")
    store_before = {path: path.read_bytes() for path in Path("store").iterdir()}
    checksum_of = stores.checksum_of

    def copy_with_an_extra_byte(source, copy_to=None):
        if copy_to:
            copy_to.write(b"x")
        return checksum_of(source, copy_to)

    monkeypatch.setattr(stores, "checksum_of", copy_with_an_extra_byte)
    assert "damaged" in refuses("sync", run, "store", "--all", "--delete-local")
    assert {path: path.read_bytes() for path in Path("store").iterdir()} == store_before
    assert policy_updates(run) == [1, 2, 3, 4]


def test_a_bad_folder_or_url_is_refused_without_showing_a_password(refuses, run):
    assert "own folder" in refuses("sync", run, run.resolve(), "--all", "--delete-local")
    assert "nowhere://x" in refuses("sync", run, "nowhere://me:secret@x")
    assert "not a run" in refuses("sync", "runs", "store")


def test_a_manifest_that_names_a_file_outside_the_run_is_refused(refuses, run):
    shutil.copytree(run, "store")
    Path("store/manifest.json").write_text(json.dumps({"version": 1, "run": None, "update": 1, "files": {"../x": ""}}))
    assert "manifest.json" in refuses("sync", "runs/copy", "store", "--fetch")


@pytest.mark.slow
@for_each_store_version
@pytest.mark.parametrize(
    "url", ["folder", pytest.param("s3", marks=[pytest.mark.loopback, pytest.mark.cluster])], indirect=True
)
def test_after_a_kill_at_any_step_of_an_upload_the_store_holds_one_whole_state(after_update, url, version):
    old_files = synced_files(after_update[1])
    new_files = synced_files(after_update[2])
    holds_new_state = []
    for step in itertools.count():
        store_url = f"{url}{step}"
        store_as_version(version, after_update[1], store_url, all_policies=True)
        was_killed = was_killed_at(step, "sync", after_update[2], store_url, "--all")
        fetched = fetched_files(store_url)
        assert fetched in (old_files, new_files)
        holds_new_state.append(fetched == new_files)
        if not was_killed:
            break

        # The next upload finishes the job, and deletes all that was left over, except version 1's untagged files.
        transfer.upload(after_update[2], store_url, all_policies=True)
        assert fetched_files(store_url) == new_files
        in_use = stores.Store(store_url).read_manifest().stored_names | {"manifest.json"}
        left_over = names_in_store(store_url) - in_use
        assert left_over <= (set(old_files) if version == 1 else set())

    assert holds_new_state == sorted(holds_new_state)  # One step changes the state, for good.
    assert holds_new_state.count(False) > 8
    assert holds_new_state.count(True) > 2
    assert len(names_in_store(store_url)) == len(new_files) + 1  # The one more is the manifest.


@pytest.mark.slow
@pytest.mark.parametrize("into_earlier_copy", [False, True])
def test_a_fetch_that_is_killed_at_any_step_is_finished_by_the_next(after_update, into_earlier_copy):
    transfer.upload(after_update[2], "store", all_policies=True)
    transfer.upload(after_update[3], "later_store", all_policies=True)
    stored_files = synced_files(after_update[2])
    earlier_state = synced_files(after_update[1])[STATE] if into_earlier_copy else None
    for step in itertools.count():
        run = Path(f"killed_at_{step}")
        if into_earlier_copy:
            shutil.copytree(after_update[1], run)
        if not was_killed_at(step, "sync", run, "store", "--fetch", "--all"):
            break

        # The state lands last, so where it is the store's, so is everything else.
        state = synced_files(run).get(STATE)
        if state == stored_files[STATE]:
            assert synced_files(run) == stored_files
        else:
            assert state == earlier_state
        transfer.fetch(run, "later_store", all_policies=True)
        assert synced_files(run) == synced_files(after_update[3])
    assert step > 6


@pytest.mark.parametrize("version", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_copies_that_both_went_on_overwrite_nothing_of_each_other(succeeds, refuses, run, after_update, version):
    copy = shutil.copytree(after_update[2], Path("runs/copy"))
    store_as_version(version, run, "store", all_policies=True, delete_local=True)
    assert "a later state" in refuses("sync", copy, "store")

    stored_files = fetched_files("store")
    for _ in range(2):  # The copy is first level with the store, and then ahead of it.
        succeeds("train", "-n", "copy", "--train.learning-rate", 0.01)
        own_files = synced_files(copy)
        assert "diverged" in refuses("sync", copy, "store", "--all", "--delete-local")
        assert "diverged" in refuses("sync", copy, "store", "--fetch", "--all")
        assert synced_files(copy) == own_files
        assert fetched_files("store") == stored_files

    succeeds("sync", copy, "further_store")
    assert "diverged" in refuses("sync", run, "further_store", "--fetch")


@for_each_store_version
def test_updates_that_were_logged_but_not_saved_are_no_divergence(succeeds, run, after_update, version):
    # This run has logged its third update, and saved only its second.
    live = shutil.copytree(after_update[2], Path("runs/live"))
    shutil.copy(run / "metrics.jsonl", live)
    store_as_version(version, live, "store")
    succeeds("sync", run, "store", "--fetch")
    assert synced_files(run) == synced_files(after_update[3])

    succeeds("train", "-n", "live")  # It plays the third update again, with other timings.
    succeeds("sync", live, "store", "--all")
    assert fetched_files("store") == synced_files(live)


def test_of_two_uploads_at_once_the_later_to_end_gives_way(refuses, run, after_update, monkeypatch):
    transfer.upload(after_update[1], "store", all_policies=True)
    commit = stores.Store.commit

    def commit_after_another_upload(*arguments, **keywords):
        monkeypatch.setattr(stores.Store, "commit", commit)
        transfer.upload(after_update[1], "store", all_policies=True)
        commit(*arguments, **keywords)

    monkeypatch.setattr(stores.Store, "commit", commit_after_another_upload)
    assert "Another upload" in refuses("sync", run, "store")
    assert fetched_files("store") == synced_files(after_update[1])


def test_a_damaged_state_does_not_replace_the_backup(refuses, run, after_update):
    store_as_version_1(after_update[2], "store")
    (run / STATE).write_bytes((run / STATE).read_bytes()[:-100])
    assert "is damaged" in refuses("sync", run, "store")
    assert fetched_files("store") == synced_files(after_update[2])


def test_an_upload_mends_a_store_that_a_killed_upload_of_version_1_left_broken(succeeds, refuses, run, after_update):
    store_as_version_1(after_update[2], "store")
    shutil.copy(run / STATE, "store")  # The state was replaced, and the manifest was not.
    assert "Upload the run again" in refuses("sync", "copy", "store", "--fetch")
    succeeds("sync", run, "store")
    assert fetched_files("store") == synced_files(run)


def test_none_of_a_runs_files_is_open_while_it_is_sent(succeeds, run, monkeypatch):
    """Windows would not let the trainer rename a file that is open."""
    add = stores.Store.add
    open_at_each_send = []

    def add_and_list_open_files(*arguments):
        open_paths = [Path(file.path) for file in psutil.Process().open_files()]
        open_at_each_send.append([path for path in open_paths if path.parent == run.resolve()])
        return add(*arguments)

    monkeypatch.setattr(stores.Store, "add", add_and_list_open_files)
    succeeds("sync", run, "store", "--all")
    num_sends = len(synced_files(run)) + 1  # The one more is the manifest.
    assert open_at_each_send == [[]] * num_sends


def test_the_sample_stores_of_each_version_give_the_same_run():
    from_version_1 = fetched_files(str(SAMPLES / "formats_v1" / "store"))
    from_version_2 = fetched_files(str(SAMPLES / "store_v2"))
    assert from_version_1 == from_version_2
    assert len(from_version_1) == 6
