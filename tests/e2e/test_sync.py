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
from moto.server import ThreadedMotoServer

from nmmo_lab.cli import main
from nmmo_lab.sync import stores, transfer
from tests.e2e.killed_sync import sync_until_killed
from tests.helpers import ONE_UPDATE, ROOT, SAMPLES, assert_same_run, train


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.loopback)])
def url(request, monkeypatch, tmp_path):
    if request.param == "folder":
        yield str(tmp_path / "my störe [1]" / "run")
        return
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    keys = {
        "ACCESS_KEY_ID": "x",
        "SECRET_ACCESS_KEY": "x",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in (keys | {"ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port())}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    bucket = f"bucket-{abs(hash(tmp_path))}"
    fsspec.filesystem("s3", skip_instance_cache=True).mkdir(bucket)
    yield f"s3://{bucket}/runs[1]/first"
    server.stop()


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """One run as it was after each of its first three updates, in the folders 1, 2 and 3."""
    folder = tmp_path_factory.mktemp("stages")
    for update in "123":
        assert main([*train("run", *ONE_UPDATE, "--train.data-dir", folder)]) == 0
        shutil.copytree(folder / "run", folder / update)
        (folder / update / "best.json").write_text(json.dumps({"policy": "model_000001.pt"}))
    return folder


@pytest.fixture
def run(stages):
    return shutil.copytree(stages / "3", Path("runs/run"))


def content(folder):
    """What a sync copies."""
    synced = [path for path in Path(folder).iterdir() if path.name in stores.CHANGING_FILES or path.suffix == ".pt"]
    return {path.name: path.read_bytes() for path in synced}


def fetched(url):
    shutil.rmtree("fetched", ignore_errors=True)
    transfer.fetch(Path("fetched"), url, everything=True)
    return content("fetched")


def listing(url):
    files, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    return {Path(path).name for path in files.ls(root, detail=False)}


def store_as_version_1(run, url):
    files = content(run)
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    lines = files["metrics.jsonl"].splitlines()
    manifest = {"version": 1, "run": hashlib.sha256(lines[0]).hexdigest()[:16], "update": len(lines), "files": digests}
    for name, data in (files | {"manifest.json": json.dumps(manifest).encode()}).items():
        overwrite(f"{url}/{name}", data)


def is_killed(step, *arguments):
    context = multiprocessing.get_context("forkserver")  # so that each process need not import torch
    context.set_forkserver_preload(["tests.e2e.killed_sync", "s3fs"])
    with patch.dict(os.environ, PYTHONPATH=str(ROOT)):  # some dependency installs a package named `tests` too
        (process := context.Process(target=sync_until_killed, args=(step, arguments, dict(os.environ)))).start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def policies(folder):
    return sorted(path.name[-4] for path in Path(folder).glob("model_*.pt"))


def overwrite(url, data):
    files, path = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    if "file" in files.protocol:
        files.makedirs(Path(path).parent, exist_ok=True)
    files.pipe_file(path, data)


def test_a_run_goes_there_and_back_and_continues_exactly(succeeds, refuses, run, url):
    assert "no run at" in refuses("sync", "runs/copy", url, "--fetch")
    succeeds("sync", run, url)
    succeeds("sync", "runs/copy", url, "--fetch", "--all")
    assert (policies(run), policies("runs/copy")) == (["1", "2", "3"], ["1", "3"])
    for name in ("run", "copy"):
        succeeds("train", "-n", name, "--train.max-minutes", "~")
    assert_same_run("run", "copy")
    later = (run / "trainer_state.pt").read_bytes()
    succeeds("sync", run, url, "--fetch")
    assert (run / "trainer_state.pt").read_bytes() == later

    succeeds(*train("other"))
    assert "holds another run" in refuses("sync", "runs/other", url)
    assert "holds another run" in refuses("sync", "runs/other", url, "--fetch")


def test_a_local_file_is_deleted_only_when_asked_and_verified(succeeds, refuses, run, url):
    succeeds("sync", run, url, "--delete-local")  # the second is neither the latest nor the best, so is not there
    succeeds("sync", run, url, "--all")
    assert policies(run) == ["1", "2", "3"]
    second = (run / "model_000002.pt").read_bytes()
    overwrite(f"{url}/model_000002.pt", second[:-1])
    assert "does not match its checksum" in refuses("sync", "runs/copy", url, "--fetch", "--all")
    succeeds("sync", run, url, "--all", "--delete-local")  # it is sent again first
    assert policies(run) == ["1", "3"]
    succeeds("sync", run, url, "--fetch", "--all")
    assert (run / "model_000002.pt").read_bytes() == second


def test_an_upload_that_arrives_damaged_replaces_and_deletes_nothing(succeeds, refuses, run, monkeypatch):
    succeeds("sync", run, "store")
    succeeds("train", "-n", "run")
    before, digest = {path: path.read_bytes() for path in Path("store").iterdir()}, stores.digest_of
    monkeypatch.setattr(stores, "digest_of", lambda source, to=None: (to and to.write(b"x"), digest(source, to))[1])
    assert "damaged" in refuses("sync", run, "store", "--all", "--delete-local")
    assert {path: path.read_bytes() for path in Path("store").iterdir()} == before
    assert policies(run) == ["1", "2", "3", "4"]


def test_bad_places_are_refused(succeeds, refuses, run):
    assert "own folder" in refuses("sync", run, run.resolve(), "--all", "--delete-local")
    assert "nowhere://x" in refuses("sync", run, "nowhere://me:secret@x")
    assert "not a run" in refuses("sync", "runs", "store")
    shutil.copytree(run, "store")
    Path("store/manifest.json").write_text(json.dumps({"version": 1, "run": None, "update": 1, "files": {"../x": ""}}))
    assert "manifest.json" in refuses("sync", "runs/copy", "store", "--fetch")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "url", ["folder", pytest.param("s3", marks=[pytest.mark.loopback, pytest.mark.cluster])], indirect=True
)
def test_after_a_kill_at_any_step_of_an_upload_the_store_holds_one_whole_state(stages, url, version):
    old, new, outcomes = stages / "1", stages / "2", []
    for step in itertools.count():
        place = f"{url}{step}"
        store_as_version_1(old, place) if version == 1 else transfer.upload(old, place, True, False)
        killed = is_killed(step, "sync", new, place, "--all")
        outcomes.append([content(old), content(new)].index(fetched(place)))
        if not killed:
            break
        transfer.upload(new, place, True, False)
        assert fetched(place) == content(new)
        left_over = listing(place) - stores.Store(place).manifest().places - {"manifest.json"}
        assert left_over <= (set(content(old)) if version == 1 else set())
    assert outcomes == sorted(outcomes)
    assert outcomes.count(0) > 8 < len(outcomes)
    assert outcomes.count(1) > 2
    assert len(listing(place)) == len(content(new)) + 1


@pytest.mark.parametrize("begun", [False, True])
def test_a_fetch_that_is_killed_at_any_step_is_finished_by_the_next(stages, begun):
    transfer.upload(stages / "2", "store", True, False)
    transfer.upload(stages / "3", "later", True, False)
    for step in itertools.count():
        run = shutil.copytree(stages / "1", Path(str(step))) if begun else Path(str(step))
        if not is_killed(step, "sync", run, "store", "--fetch", "--all"):
            break
        if (state := content(run).get("trainer_state.pt")) == content(stages / "2")["trainer_state.pt"]:
            assert content(run) == content(stages / "2")
        else:
            assert state == (content(stages / "1")["trainer_state.pt"] if begun else None)
        transfer.fetch(run, "later", True)
        assert content(run) == content(stages / "3")
    assert step > 6


@pytest.mark.parametrize("version", [1, 2])
def test_copies_that_both_went_on_overwrite_nothing_of_each_other(succeeds, refuses, run, stages, version):
    copy = shutil.copytree(stages / "2", Path("runs/copy"))
    store_as_version_1(run, "store") if version == 1 else succeeds("sync", run, "store", "--all", "--delete-local")
    assert "a later state" in refuses("sync", copy, "store")
    stored = fetched("store")
    for _ in range(2):  # level with the store, and then ahead of it
        succeeds("train", "-n", "copy", "--train.learning-rate", 0.01)
        own = content(copy)
        assert "diverged" in refuses("sync", copy, "store", "--all", "--delete-local")
        assert "diverged" in refuses("sync", copy, "store", "--fetch", "--all")
        assert (content(copy), fetched("store")) == (own, stored)
    succeeds("sync", copy, "further")
    assert "diverged" in refuses("sync", run, "further", "--fetch")


@pytest.mark.parametrize("version", [1, 2])
def test_updates_that_were_logged_but_not_saved_are_no_divergence(succeeds, run, stages, version):
    live = shutil.copytree(stages / "2", Path("runs/live"))
    shutil.copy(run / "metrics.jsonl", live)
    store_as_version_1(live, "store") if version == 1 else succeeds("sync", live, "store")
    succeeds("sync", run, "store", "--fetch")
    assert content(run) == content(stages / "3")
    succeeds("train", "-n", "live")  # plays the third update again, with other timings
    succeeds("sync", live, "store", "--all")
    assert fetched("store") == content(live)


def test_of_two_uploads_at_once_the_later_to_end_gives_way(refuses, run, stages, monkeypatch):
    transfer.upload(stages / "1", "store", True, False)
    commit = stores.Store.commit

    def overtaken(*arguments, **keywords):
        monkeypatch.setattr(stores.Store, "commit", commit)
        transfer.upload(stages / "1", "store", True, False)
        commit(*arguments, **keywords)

    monkeypatch.setattr(stores.Store, "commit", overtaken)
    assert "Another upload" in refuses("sync", run, "store")
    assert fetched("store") == content(stages / "1")


def test_a_damaged_state_does_not_replace_the_backup_and_a_damaged_backup_is_mended(succeeds, refuses, run, stages):
    store_as_version_1(stages / "2", "store")
    state = (run / "trainer_state.pt").read_bytes()
    (run / "trainer_state.pt").write_bytes(state[:-100])
    assert "is damaged" in refuses("sync", run, "store")
    assert fetched("store") == content(stages / "2")
    for folder in (run, Path("store")):  # as a version 1 upload left it when it was killed
        (folder / "trainer_state.pt").write_bytes(state)
    assert "Upload the run again" in refuses("sync", "copy", "store", "--fetch")
    succeeds("sync", run, "store")
    assert fetched("store") == content(run)


def test_none_of_a_runs_files_is_open_while_it_is_sent(succeeds, run, monkeypatch):
    """Windows would not let the trainer rename it."""
    add, open_files = stores.Store.add, []

    def watched(*arguments):
        open_files.append([file for file in psutil.Process().open_files() if Path(file.path).parent == run.resolve()])
        return add(*arguments)

    monkeypatch.setattr(stores.Store, "add", watched)
    succeeds("sync", run, "store", "--all")
    assert open_files == [[]] * (len(content(run)) + 1)


def test_the_stores_of_each_version_give_the_same_run():
    assert fetched(str(SAMPLES / "store_v2")) == fetched(str(SAMPLES / "formats_v1" / "store"))
    assert len(content("fetched")) == 6
