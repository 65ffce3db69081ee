import json
import signal
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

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
"""


def test_callbacks_follow_the_run_and_one_that_fails_does_not_stop_it(succeeds, refuses):
    Path("mine.py").write_text(CALLBACKS)
    succeeds(*train("plain"))
    output = succeeds(*train("run", "--callback", "mine.py:Broken", "--callback", "mine.py:Diary"))
    assert output.count("Broken failed, and the run goes on without it. ConnectionError: no route") == 1
    assert_same_run("plain", "run")
    diary, lines = read_metrics(".", "diary.jsonl"), read_metrics("runs/run")
    assert [entry[1] for entry in diary if entry[0] == "update"] == [1, 2, 3, 4, 5, 6]
    lengths = [entry[2] for entry in diary if entry[0] == "episode" and entry[1].startswith("Task_")]
    assert sum(lengths) == pytest.approx(sum(line["agent_episodes"] * (line["length"] or 0) for line in lines))
    assert lengths
    assert diary[-1] == ["checkpoint", "model_000006.pt", True]
    assert "Did you mean 'Diary'" in refuses(*train("other", "--callback", "mine.py:Dairy"))
    assert "on_update" in refuses(*train("other", "--callback", "mine.py:Idle"))


def test_the_callback_in_the_docs_works(succeeds):
    Path("watchers.py").write_text(code_blocks("clusters.md", "python")[0])
    output = succeeds(*train("run", "--callback", "watchers.py:Printer"))
    assert "saved runs/run/model_000006.pt" in output
    assert "failed" not in output


@pytest.fixture
def no_account(wandb_at_home, monkeypatch, tmp_path):
    for name in ("MODE", "API_KEY", "BASE_URL", "IDENTITY_TOKEN_FILE", "DIR"):
        monkeypatch.delenv(f"WANDB_{name}", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setattr("wandb.sdk.wandb_setup._singleton", None)  # which keeps the settings that it has read
    monkeypatch.setattr("wandb.sdk.lib.wbauth.authenticate._session_auth", None)


@pytest.mark.parametrize(
    ("settings", "logged_in_at", "expected"),
    [
        ("", "default", True),
        ("", "localhost:8080", False),
        ("base_url = http://localhost:8080", "localhost:8080", True),  # wandb login --host
        ("mode = offline", None, True),  # wandb offline
        ("mode = disabled", "default", False),
    ],
)
def test_wandb_itself_says_whether_it_is_set_up(no_account, settings, logged_in_at, expected):
    from wandb.sdk.lib.urls import DEFAULT_BASE_URL

    Path("wandb_home").mkdir()
    Path("wandb_home/settings").write_text(f"[default]\n{settings}\n")
    if host := urlsplit(DEFAULT_BASE_URL).netloc if logged_in_at == "default" else logged_in_at:
        Path("netrc").write_text(f"machine {host}\n  login user\n  password {'0' * 40}\n")
    assert wandb_is_set_up() == expected


def test_without_an_account_one_line_says_so(succeeds, no_account):
    assert succeeds(*train("run", *ONE_UPDATE)).count("W&B") == 1
    assert "W&B" not in succeeds(*train("run", *ONE_UPDATE, "--no-track"))


def test_tensorboard_gets_each_update_once(succeeds):
    succeeds(*train("run", *ONE_UPDATE, "--train.tensorboard"))
    succeeds("train", "-n", "run", "--train.max-minutes", "~")
    events = EventAccumulator("runs/run/tensorboard").Reload().Scalars("losses/entropy")
    assert [(e.step, e.value) for e in events] == [
        (m["agent_step"], pytest.approx(m["losses/entropy"])) for m in read_metrics("runs/run")
    ]


def offline_records(path):
    """W&B's log is in LevelDB's format: blocks of 32 KB that hold records in fragments."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, record = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if -at % 32768 in range(1, 7):
            at += -at % 32768
        length, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        record, at = record + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


@pytest.fixture
def wandb_at_home(monkeypatch, tmp_path):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb_home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


@pytest.mark.loopback
def test_wandb_gets_the_metrics_the_settings_one_id_and_the_final_policy(wandb_at_home, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    for limit in ("1e-9", "~"):
        with start(*train("run", "--train.max-minutes", limit, "--wandb.project", "mine")) as process:
            output = process.stdout.read()
        assert process.returncode == 0
        assert "failed" not in output
    records = [
        record
        for path in sorted(Path("runs/run/wandb").glob("offline-run-*/*.wandb"))
        for record in offline_records(path)
    ]
    runs = [record.run for record in records if record.HasField("run")]
    assert [(run.run_id, run.project) for run in runs] == [
        (json.loads(Path("runs/run/wandb.json").read_text())["id"], "mine")
    ] * 2
    assert (
        json.loads(next(item.value_json for item in runs[0].config.update if item.key == "train"))["batch_size"] == 256
    )
    history = [
        {i.key or i.nested_key[0]: json.loads(i.value_json) for i in r.history.item}
        for r in records
        if r.HasField("history")
    ]
    logged = [(line["global_step"], line["losses/entropy"]) for line in history if "SPS" in line]
    assert logged == [(line["agent_step"], line["losses/entropy"]) for line in read_metrics("runs/run")]
    assert any("stats/cod/starved" in line for line in history)
    [artifact] = [
        record.artifact for record in records if record.HasField("artifact") and record.artifact.type == "model"
    ]
    assert [entry.path for entry in artifact.manifest.contents] == ["model_000006.pt"]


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
    records = list(offline_records(next(Path("wandb").glob("offline-run-*/*.wandb"))))
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [exit_code]
    assert any(record.HasField("preempting") for record in records) == preempting


def test_a_run_that_diverges_tells_its_callbacks(refuses):
    Path("mine.py").write_text("class Told:\n    def on_failure(self, reason):\n        print('Told of', reason)")
    assert "Told of LossNotFinite" in refuses(
        *train("run", "--train.learning-rate", 1e30, "--callback", "mine.py:Told")
    )
