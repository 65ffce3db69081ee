"""What must work on every system, with no extra installed. The GitHub workflow runs it on macOS and Windows."""

import importlib
import json
import sys
from types import SimpleNamespace

from nmmo_lab.benchmarks import training
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, train


def test_a_run_continues_exactly_and_is_evaluated_and_summarized(succeeds):
    succeeds(*train("whole", steps=700))
    succeeds(*train("run", *ONE_UPDATE, steps=700))
    succeeds("train", "-n", "run", "--train.max-minutes", "~")
    assert_same_run("whole", "run")
    assert "finished" in succeeds("status")

    succeeds("evaluate", "runs/run", "pvp", "-n", 2, "--env.max-episode-length", 5, "--yardstick", "random")
    assert "model_000001" in succeeds("summarize", "runs/run")


def test_the_benchmark_reports_peak_memory(succeeds, monkeypatch):
    monkeypatch.setattr(training, "_SIDE", 64)
    figures = json.loads(succeeds("bench", "train", "--json", "--updates", 1, *TINY))
    assert 50 < figures["peak_memory_mb"] < 50_000


def test_the_benchmark_needs_no_resource_module_on_windows(monkeypatch):
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(peak_wset=7))
    monkeypatch.setitem(sys.modules, "resource", None)
    importlib.reload(training)
    monkeypatch.setattr(training, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(training, "psutil", SimpleNamespace(Process=lambda: process))
    assert training._peak_bytes() == 7
