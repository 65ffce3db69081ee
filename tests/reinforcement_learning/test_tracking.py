"""Callbacks, TensorBoard and Weights & Biases. W&B only ever runs offline here."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from reinforcement_learning.runs.callbacks import Callbacks
from reinforcement_learning.runs.trackers import WeightsAndBiases, wandb_is_set_up
from tests.helpers import ONE_UPDATE, assert_same_run, code_blocks, read_metrics, start, train

CALLBACKS = """
import json

class Diary:
    def write(self, *entry):
        with open("diary.jsonl", "a") as file:
            print(json.dumps(entry), file=file)
    def on_update(self, metrics):
        self.write("update", metrics.pop("update"))
    def on_episode_end(self, episode):
        self.write("episode", episode["task"], episode["length"])
    def on_checkpoint(self, policy_file):
        self.write("checkpoint", policy_file.name, policy_file.exists())

class Broken:
    def on_update(self, metrics):
        raise ConnectionError("no route")

class Idle:
    pass

class Told:
    def on_failure(self, reason):
        print("Told of", reason)
"""


@pytest.fixture
def own_callbacks():
    Path("mine.py").write_text(CALLBACKS)


@pytest.fixture
def wandb_at_home(monkeypatch, tmp_path):
    """Keep all of wandb's own files in the test's folder."""
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb_home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


@pytest.fixture
def no_account(wandb_at_home, monkeypatch, tmp_path):
    """Hide whatever W&B account this machine has, and whatever wandb has remembered from earlier tests."""
    for name in ("MODE", "API_KEY", "BASE_URL", "IDENTITY_TOKEN_FILE", "DIR"):
        monkeypatch.delenv(f"WANDB_{name}", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setattr("wandb.sdk.wandb_setup._singleton", None)
    monkeypatch.setattr("wandb.sdk.lib.wbauth.authenticate._session_auth", None)


def test_callbacks_follow_the_run_and_one_that_fails_does_not_stop_it(succeeds, whole_run, own_callbacks):
    output = succeeds(*train("run", "--callback", "mine.py:Broken", "--callback", "mine.py:Diary"))
    assert output.count("Broken failed, and the run goes on without it. ConnectionError: no route") == 1
    assert_same_run("whole", "run")

    diary = read_metrics(".", "diary.jsonl")
    assert [entry[1] for entry in diary if entry[0] == "update"] == [1, 2, 3, 4, 5, 6]
    assert diary[-1] == ["checkpoint", "model_000006.pt", True]

    lengths = [entry[2] for entry in diary if entry[0] == "episode" and entry[1].startswith("Task_")]
    logged_ticks = sum(line["agent_episodes"] * (line["length"] or 0) for line in read_metrics("runs/run"))
    assert lengths
    assert sum(lengths) == pytest.approx(logged_ticks)


def test_what_is_not_a_callback_is_refused(refuses, own_callbacks):
    assert "Did you mean 'Diary'" in refuses(*train("run", "-c", "heldout", "--callback", "mine.py:Dairy"))
    assert "on_update" in refuses(*train("run", "-c", "heldout", "--callback", "mine.py:Idle"))


def test_a_run_that_diverges_tells_its_callbacks(refuses, own_callbacks):
    output = refuses(*train("run", "-c", "heldout", "--train.learning-rate", 1e30, "--callback", "mine.py:Told"))
    assert "Told of LossNotFinite" in output


@pytest.mark.slow
def test_the_callback_in_the_docs_works(succeeds):
    Path("watchers.py").write_text(code_blocks("guide/clusters.md", "python")[0])
    output = succeeds(*train("run", "-c", "heldout", "--callback", "watchers.py:Printer"))
    assert "saved runs/run/model_000006.pt" in output
    assert "failed" not in output


def test_tensorboard_gets_each_update_once(succeeds):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    succeeds(*train("run", "-c", "heldout", *ONE_UPDATE, "--train.tensorboard"))
    succeeds("train", "-n", "run", "--train.max-minutes", "~")

    events = EventAccumulator("runs/run/tensorboard").Reload().Scalars("losses/entropy")
    expected = [(line["agent_step"], pytest.approx(line["losses/entropy"])) for line in read_metrics("runs/run")]
    assert [(event.step, event.value) for event in events] == expected


@pytest.mark.parametrize(
    ("settings", "logged_in_at", "expected"),
    [
        ("", "default", True),
        ("", "localhost:8080", False),
        ("base_url = http://localhost:8080", "localhost:8080", True),  # as after `wandb login --host`
        ("mode = offline", None, True),  # as after `wandb offline`
        ("mode = disabled", "default", False),
    ],
)
def test_wandb_itself_says_whether_it_is_set_up(no_account, settings, logged_in_at, expected):
    from wandb.sdk.lib.urls import DEFAULT_BASE_URL

    Path("wandb_home").mkdir()
    Path("wandb_home/settings").write_text(f"[default]\n{settings}\n")
    host = urlsplit(DEFAULT_BASE_URL).netloc if logged_in_at == "default" else logged_in_at
    if host:
        Path("netrc").write_text(f"machine {host}\n  login user\n  password {'0' * 40}\n")
    assert wandb_is_set_up() == expected


def test_without_an_account_one_line_says_so(succeeds, no_account):
    command = train("run", "-c", "heldout", *ONE_UPDATE)
    assert succeeds(*command).count("W&B") == 1
    assert "W&B" not in succeeds(*command, "--no-track")


def read_offline_log(path):
    """Yield the records of a W&B log, which has LevelDB's format: blocks that hold records in fragments."""
    from wandb.proto.wandb_internal_pb2 import Record

    block_bytes = 32768
    header_bytes = 7  # of the file, and of each fragment
    whole_record, last_fragment = 1, 4

    content = path.read_bytes()
    offset = header_bytes
    record = b""
    while offset + header_bytes <= len(content):
        left_in_block = -offset % block_bytes
        if left_in_block < header_bytes:  # The rest of the block is padding.
            offset += left_in_block
        length = int.from_bytes(content[offset + 4 : offset + 6], "little")
        kind = content[offset + 6]
        offset += header_bytes
        record += content[offset : offset + length]
        offset += length
        if kind in (whole_record, last_fragment):
            yield Record.FromString(record)
            record = b""


def offline_records(folder, kind):
    """Return the records of one kind from all the offline W&B runs in a folder, oldest first."""
    paths = sorted(Path(folder).glob("offline-run-*/*.wandb"))
    return [getattr(record, kind) for path in paths for record in read_offline_log(path) if record.HasField(kind)]


@pytest.mark.loopback
def test_wandb_gets_the_metrics_the_settings_one_id_and_the_final_policy(wandb_at_home, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    for limit in ("1e-9", "~"):
        with start(*train("run", "--train.max-minutes", limit, "--wandb.project", "mine")) as process:
            output = process.stdout.read()
        assert process.returncode == 0
        assert "failed" not in output

    runs = offline_records("runs/run/wandb", "run")
    run_id = json.loads(Path("runs/run/wandb.json").read_text())["id"]
    assert [(run.run_id, run.project) for run in runs] == [(run_id, "mine")] * 2
    train_settings = next(json.loads(item.value_json) for item in runs[0].config.update if item.key == "train")
    assert train_settings["batch_size"] == 256

    history = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in line.item}
        for line in offline_records("runs/run/wandb", "history")
    ]
    logged = [(line["global_step"], line["losses/entropy"]) for line in history if "SPS" in line]
    assert logged == [(line["agent_step"], line["losses/entropy"]) for line in read_metrics("runs/run")]
    assert any("stats/cod/starved" in line for line in history)

    [model] = [artifact for artifact in offline_records("runs/run/wandb", "artifact") if artifact.type == "model"]
    assert [entry.path for entry in model.manifest.contents] == ["model_000006.pt"]


@pytest.mark.loopback
@pytest.mark.parametrize(
    ("ending", "exit_code", "preempting"),
    [(lambda: None, 0, False), (lambda: 1 / 0, 1, False), (lambda: signal.raise_signal(signal.SIGTERM), 1, True)],
    ids=["out of time", "crash", "signal"],
)
def test_wandb_is_told_how_a_run_ended(no_account, monkeypatch, ending, exit_code, preempting):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "offline")
    callbacks = Callbacks([WeightsAndBiases(None, None, None)])
    with suppress(ZeroDivisionError), callbacks.following(Path.cwd(), {}, lambda: False):
        ending()
    wandb.teardown()
    assert [record.exit_code for record in offline_records("wandb", "exit")] == [exit_code]
    assert bool(offline_records("wandb", "preempting")) == preempting
