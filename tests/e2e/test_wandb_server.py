"""The real W&B client, against a local stand-in for its server that takes no artifacts."""

import gzip
import json
import signal
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.helpers import TINY, read_metrics, read_until, start, train, wait_until

pytestmark = pytest.mark.loopback

GZIP_MAGIC = b"\x1f\x8b"
PROJECT = {"id": "1", "name": "nmmo-lab", "entity": {"id": "2", "name": "me"}}
VIEWER = {
    "id": "v",
    "entity": "me",
    "username": "me",
    "name": "me",
    "admin": False,
    "flags": "{}",
    "email": None,
    "deletedAt": None,
    "teams": {"edges": []},
    "apiKeys": None,
}


class Server(ThreadingHTTPServer):
    """As much of W&B's server as a run and a sweep need."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_refusing = False
        self.waiting_trials = []  # what it will tell a sweep's agent to run
        self.sweep_configs = []  # what it has been sent
        self.opened_runs = []  # the id and the sweep of each run that it has been told of
        self.history_lines = []  # the metrics that it has been sent, each as JSON

    def add_trial(self, run_id, setting, value):
        self.waiting_trials.append({"type": "run", "run_id": run_id, "args": {setting: {"value": value}}})

    def answer(self, query, variables):
        """Return the data that answers a GraphQL query."""
        if "upsertSweep" in query:
            self.sweep_configs.append(yaml.safe_load(variables["config"]))
            return {"upsertSweep": {"sweep": {"name": "abc", "project": PROJECT}}}
        if "agentHeartbeat" in query:
            commands = [self.waiting_trials.pop(0)] if self.waiting_trials else []
            return {"agentHeartbeat": {"agent": {"id": "a"}, "commands": json.dumps(commands)}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "a"}}}
        if "upsertBucket" in query:
            if variables.get("name"):
                self.opened_runs.append((variables["name"], variables.get("sweep")))
            return {"upsertBucket": {"bucket": {"id": "b", "name": variables.get("name") or "b", "project": PROJECT}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
        if "viewer" in query:
            return {"viewer": VIEWER}
        return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        """Answer a GraphQL query, or take in some lines of a run's files."""
        body = self.read_body()
        request = json.loads(gzip.decompress(body) if body.startswith(GZIP_MAGIC) else body)
        answer = {}
        if "query" in request:
            answer["data"] = self.server.answer(request["query"], request.get("variables") or {})
        else:
            history = request.get("files", {}).get("wandb-history.jsonl", {})
            self.server.history_lines += history.get("content", [])

        self.send_response(HTTPStatus.UNAUTHORIZED if self.server.is_refusing else HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_PUT(self):
        """Accept an upload, and drop it."""
        self.read_body()
        self.send_response(HTTPStatus.OK)
        self.end_headers()

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Give a running server, with the client set to talk to it alone and to keep its files in the test's folder."""
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "wandb_home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        yield server
        server.shutdown()


def start_sweep(sweep_section, num_trials, steps=1200):
    Path("config.yaml").write_text(yaml.safe_dump({"sweep": sweep_section}))
    training = ("-a", "hybrid", *TINY, "--train.total-timesteps", steps, "--train.save-seconds", 0.5)
    return start("train", "-m", "sweep", *training, "--wandb-sweep", "--trials", num_trials)


def start_sweep_of_one_trial(server, setting, value, steps=1200):
    server.add_trial("r", setting, value)
    return start_sweep({"parameters": {setting: {"value": value}}}, num_trials=1, steps=steps)


def trial_folders():
    return sorted(Path("runs/sweep_hybrid").glob("trial_*"))


def test_a_server_that_refuses_does_not_stop_training(server):
    server.is_refusing = True
    with start(*train("run")) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    assert "WeightsAndBiases failed, and the run goes on" in output
    assert "Traceback" not in output
    assert len(read_metrics("runs/run")) == 6


def test_wandb_chooses_a_sweeps_trials_and_gets_their_metric(server):
    batch_sizes = [8, 300]  # The first is too small to train with.
    for batch_size in batch_sizes:
        server.add_trial(f"r{batch_size}", "train.batch_size", batch_size)
    section = {"metric": {"name": "episodic_return"}, "parameters": {"train.batch_size": {"values": batch_sizes}}}
    with start_sweep(section, num_trials=2) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output

    sent = server.sweep_configs[0]
    assert sent["metric"]["name"] == "return"
    assert sent["parameters"]["train.batch_size"]["values"] == batch_sizes
    assert sent["run_cap"] == 2

    assert "Not starting" in output
    assert [folder.name for folder in trial_folders()] == ["trial_r300"], output
    [trial] = trial_folders()
    assert yaml.safe_load((trial / "config.yaml").read_text())["train"]["batch_size"] == 300
    assert any("return" in json.loads(line) for line in server.history_lines), output


def test_a_signal_saves_the_trial_and_ends_the_sweep(server):
    with start_sweep_of_one_trial(server, "train.gamma", 0.9, steps=10**8) as process:
        read_until(process, "update 2")
        process.send_signal(signal.SIGTERM)
        output = process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM, output
    assert "The same command continues the sweep abc" in output
    assert "-n trial" not in output
    assert "Traceback" not in output

    [trial] = trial_folders()
    last_update = read_metrics(trial)[-1]["update"]
    assert (trial / f"model_{last_update:06d}.pt").exists()


@pytest.mark.parametrize(
    ("stop", "is_handed_out_again"),
    [(signal.SIGTERM, True), pytest.param(signal.SIGKILL, False, marks=pytest.mark.cluster)],
    ids=["requeued", "killed"],
)
def test_the_same_command_goes_on_with_the_same_sweep_and_trial(server, stop, is_handed_out_again):
    section = {"parameters": {"train.gamma": {"values": [0.9, 0.8]}}}
    server.add_trial("r1", "train.gamma", 0.9)
    with start_sweep(section, num_trials=2, steps=12_000) as process:
        wait_until(Path("runs/sweep_hybrid/trial_r1/trainer_state.pt").exists)
        process.send_signal(stop)
        process.stdout.read()
    assert read_metrics("runs/sweep_hybrid/trial_r1")[-1]["agent_step"] < 12_000

    server.opened_runs.clear()
    if is_handed_out_again:  # W&B's server does so with a run that has said that it is preempted.
        server.add_trial("r1", "train.gamma", 0.9)
    server.add_trial("r2", "train.gamma", 0.8)
    with start_sweep(section, num_trials=2, steps=12_000) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    assert len(server.sweep_configs) == 1
    assert "Continuing from update" in output
    assert server.opened_runs[0] == ("r1", "abc")
    assert ("r2", "abc") in server.opened_runs
    assert [trial.name for trial in trial_folders()] == ["trial_r1", "trial_r2"]
    for trial in trial_folders():
        metrics = read_metrics(trial)
        assert [line["update"] for line in metrics] == list(range(1, len(metrics) + 1))
        assert metrics[-1]["agent_step"] >= 12_000


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("train.batch_size", 8, "error: No trial"),
        pytest.param("train.learning_rate", 1e30, "error: No trial", marks=pytest.mark.cluster),
        pytest.param("run.curriculum", "absent.yaml", "error: 'absent.yaml'", marks=pytest.mark.cluster),
    ],
)
def test_a_sweep_whose_trials_all_fail_fails(server, setting, value, message):
    with start_sweep_of_one_trial(server, setting, value) as process:
        output = process.stdout.read()
    assert process.returncode == 2, output
    assert message in output
    assert "Traceback" not in output
