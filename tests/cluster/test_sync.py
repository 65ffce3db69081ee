import json
import shutil
from pathlib import Path

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from nmmo_lab import syncing
from tests.helpers import ONE_UPDATE, assert_same_run, train


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.loopback)])
def url(request, monkeypatch, tmp_path):
    if request.param == "folder":
        yield str(tmp_path / "my störe" / "run")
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
    yield f"s3://{bucket}/runs/first"
    server.stop()


@pytest.fixture
def run(succeeds):
    for _ in range(3):
        succeeds(*train("run", *ONE_UPDATE))
    Path("runs/run/best.json").write_text(json.dumps({"policy": "model_000001.pt"}))
    return Path("runs/run")


def policies(folder):
    return sorted(path.name[-4] for path in Path(folder).glob("model_*.pt"))


def overwrite(url, content):
    with fsspec.open(url, "wb", skip_instance_cache=True) as file:
        file.write(content)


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
    before, digest = {path: path.read_bytes() for path in Path("store").iterdir()}, syncing._digest
    monkeypatch.setattr(syncing, "_digest", lambda source, to=None: (to and to.write(b"x"), digest(source, to))[1])
    assert "damaged" in refuses("sync", run, "store", "--all", "--delete-local")
    assert {path: path.read_bytes() for path in Path("store").iterdir()} == before
    assert policies(run) == ["1", "2", "3"]


def test_bad_places_are_refused(succeeds, refuses, run):
    assert "own folder" in refuses("sync", run, run.resolve(), "--all", "--delete-local")
    assert "nowhere://x" in refuses("sync", run, "nowhere://me:secret@x")
    assert "not a run" in refuses("sync", "runs", "store")
    shutil.copytree(run, "store")
    Path("store/manifest.json").write_text(json.dumps({"version": 1, "run": None, "update": 1, "files": {"../x": ""}}))
    assert "manifest.json" in refuses("sync", "runs/copy", "store", "--fetch")
