import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from nmmo_sim.parity import scenarios
from tests.helpers import ROOT, TINY


def test_the_wheel_trains_evaluates_and_summarizes_in_an_empty_folder():
    """Dependencies are borrowed from this environment; the package itself comes only from the wheel."""
    shutil.copytree(
        ROOT,
        "source",
        ignore=shutil.ignore_patterns(".*", "runs", "tests", "policies", "*.egg-info", "__pycache__", "build"),
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "source"], check=True, capture_output=True
    )
    venv.create("env")
    install = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([*install, *Path("source/dist").glob("*.whl")], check=True, capture_output=True)
    shutil.rmtree("source")
    (site,) = Path("env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    Path("empty").mkdir()

    def run(program, *arguments):
        # As a user has it, with Numba's cache beside the installed code
        env = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
        command = [Path("env/bin", program).absolute(), *arguments]
        result = subprocess.run(command, cwd="empty", env=env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    assert str(site.absolute()) in run("python", "-c", "import nmmo_sim; print(nmmo_sim.__file__)")
    run("nmmo-lab", "new-agent", "mine")
    assert "Compiling" in run("nmmo-lab", "train", "-a", "mine", "-n", "run", *TINY, "--train.total-timesteps", "300")
    compiled = {path: path.stat().st_mtime for path in site.rglob("kernels.*.nbc")}
    run("nmmo-lab", "evaluate", "runs/run", "pve", "-n", "1")
    assert compiled == {path: path.stat().st_mtime for path in site.rglob("kernels.*.nbc")} != {}
    assert "model_000002" in run("nmmo-lab", "summarize", "runs/run")


@pytest.mark.parametrize("script", ["train.py", "evaluate.py", "analysis/proc_eval_result.py"])
def test_launchers_work_from_any_folder_and_fail_without_a_traceback(script):
    result = subprocess.run([sys.executable, ROOT / script, "--nonsense"], capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr.startswith("error: ")
    assert result.stderr.count("\n") == 1


def test_without_nmmo_the_message_gives_the_command_that_installs_it():
    code = "import sys; sys.modules['nmmo'] = None; from nmmo_lab.cli import main; sys.exit(main(sys.argv[1:]))"
    result = subprocess.run(
        [sys.executable, "-c", code, "train", "--engine", "nmmo"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert result.stderr.endswith("nmmo-lab install nmmo\n")


def test_verify_reports_what_it_covered(succeeds, monkeypatch):
    monkeypatch.setattr(scenarios, "_ROTATION", [{"driver": "outlaw", "num_agents": 5, "max_episode_length": 6}])
    output = succeeds("verify", "--seeds", 2, "--workers", 1)
    assert "No difference in 60 agent steps and 2 seeds" in output
    assert "FullyArmed" in output.split("not reached")[1]


def _die(scenario):
    os._exit(9)


def test_verify_says_so_when_a_worker_dies(refuses, monkeypatch):
    monkeypatch.setattr("nmmo_sim.parity.side_by_side.play_side_by_side", _die)
    assert "A worker died" in refuses("verify", "--seeds", 1)


def test_benchmarks_report_their_baselines(succeeds, monkeypatch):
    from nmmo_lab.benchmarks import engine, training

    monkeypatch.setattr(engine, "_LEAST_SECONDS", 1e-9)
    monkeypatch.setattr(engine, "_MANY_WORLDS", 2)
    monkeypatch.setattr(training, "_SIDE", 64)
    figures = json.loads(succeeds("bench", "engine", "--json", "--steps", 1))
    assert figures["times_nmmo"] == pytest.approx(figures["native"] / figures["nmmo"])
    figures = json.loads(succeeds("bench", "train", "--json", *TINY))
    assert figures["agent_steps"] == 512
    assert figures.keys() >= {"steps_per_second", "cpu_matmul_gflops", "peak_memory_mb"}


def test_an_unknown_command_gets_the_nearest(refuses):
    assert "Did you mean 'evaluate'" in refuses("evalute")
