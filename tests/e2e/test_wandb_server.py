"""The real W&B client against a stand-in for its server, which takes no artifacts."""

import gzip
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.helpers import read_metrics, read_until, start, train
from tests.nmmo_lab.experiments.test_sweeps import settings_of, sweep, trials
from tests.reinforcement_learning.test_tracking import wandb_at_home  # noqa: F401

pytestmark = [pytest.mark.loopback, pytest.mark.usefixtures("wandb_at_home")]
PROJECT = {"id": "1", "name": "nmmo-lab", "entity": {"id": "2", "name": "me"}}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.refusing, self.sweeps, self.trials, self.streamed = False, [], [], []

    def answer(self, query, variables):
        if "upsertSweep" in query:
            self.sweeps.append(yaml.safe_load(variables["config"]))
            return {"upsertSweep": {"sweep": {"name": "abc", "project": PROJECT}}}
        if "agentHeartbeat" in query:
            return {
                "agentHeartbeat": {
                    "agent": {"id": "a"},
                    "commands": json.dumps([self.trials.pop(0)] if self.trials else []),
                }
            }
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "a"}}}
        if "upsertBucket" in query:
            return {"upsertBucket": {"bucket": {"id": "b", "name": variables.get("name") or "b", "project": PROJECT}}}
        if "createRunFiles" in query:
            files = [
                {"name": name, "uploadUrl": f"http://127.0.0.1:{self.server_port}/{name}"}
                for name in variables["files"]
            ]
            return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
        if "viewer" in query:
            return {
                "viewer": {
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
            }
        return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request, answer = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body), {}
        if "query" in request:
            answer = {"data": self.server.answer(request["query"], request.get("variables") or {})}
        else:
            self.server.streamed += request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        self.send_response(401 if self.server.refusing else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        yield server
        server.shutdown()


def test_a_server_that_refuses_does_not_stop_training(server):
    server.refusing = True
    with start(*train("run")) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    assert "WeightsAndBiases failed, and the run goes on" in output
    assert "Traceback" not in output
    assert len(read_metrics("runs/run")) == 6


def test_wandb_chooses_a_sweeps_trials_and_gets_their_metric(server):
    Path("config.yaml").write_text(
        "sweep: {metric: {name: episodic_return}, parameters: {train.batch_size: {values: [8, 300]}}}"
    )
    server.trials = [{"type": "run", "run_id": f"r{n}", "args": {"train.batch_size": {"value": n}}} for n in (8, 300)]
    with start(*sweep("--wandb-sweep", "--trials", 2)) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    assert server.sweeps[0]["metric"]["name"] == "return"
    assert server.sweeps[0]["parameters"]["train.batch_size"]["values"] == [8, 300]
    assert server.sweeps[0]["run_cap"] == 2
    assert "Not starting" in output
    assert [(run.name, settings_of(run)["batch_size"]) for run in trials()] == [("trial_r300", 300)], output
    assert any("return" in json.loads(line) for line in server.streamed), output


def one_trial(server, name, value):
    Path("config.yaml").write_text(f"sweep: {{parameters: {{{name}: {{value: {value}}}}}}}")
    server.trials = [{"type": "run", "run_id": "r", "args": {name: {"value": value}}}]
    return "--wandb-sweep", "--trials", 1


def test_a_signal_saves_the_trial_and_ends_the_sweep(server):
    with start(*sweep(*one_trial(server, "train.gamma", 0.9), steps=10**8)) as process:
        read_until(process, "update 2")
        process.send_signal(signal.SIGTERM)
        output = process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM, output
    assert "--wandb-sweep abc" in output
    assert "Traceback" not in output
    [run] = trials()
    assert (run / f"model_{read_metrics(run)[-1]['update']:06d}.pt").exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("train.batch_size", 8, "error: No trial"),
        pytest.param("train.learning_rate", 1e30, "error: No trial", marks=pytest.mark.cluster),
        pytest.param("run.curriculum", "absent.yaml", "error: 'absent.yaml'", marks=pytest.mark.cluster),
    ],
)
def test_a_sweep_whose_trials_all_fail_fails(server, name, value, message):
    with start(*sweep(*one_trial(server, name, value))) as process:
        output = process.stdout.read()
    assert process.returncode == 2, output
    assert message in output
    assert "Traceback" not in output
