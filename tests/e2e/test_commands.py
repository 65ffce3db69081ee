"""The commands as a user starts them: from a wheel, through the launchers, and without nmmo."""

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


def not_source(folder, names):
    """Return the entries of a folder of the checkout that a wheel is not built from."""
    patterns = [".*", "*.egg-info", "__pycache__"]
    if Path(folder) == ROOT:  # Deeper down, `runs` is a package.
        patterns += ["runs", "tests", "build"]
    return shutil.ignore_patterns(*patterns)(folder, names)


def install_wheel_in(environment):
    """Build the wheel and install it in a new virtual environment. Return that environment's site-packages.

    Dependencies are borrowed from this environment, and the package itself comes only from the wheel.
    """
    shutil.copytree(ROOT, "source", ignore=not_source)
    # This builds a source distribution, and the wheel from that.
    build = [sys.executable, "-m", "build", "--no-isolation", "source"]
    subprocess.run(build, check=True, capture_output=True)

    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    [wheel] = Path("source/dist").glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-index", wheel], check=True, capture_output=True)
    shutil.rmtree("source")

    [site] = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return site


@pytest.mark.slow
def test_the_wheel_trains_evaluates_and_summarizes_in_an_empty_folder():
    site = install_wheel_in(Path("env"))
    Path("empty").mkdir()
    # As for a user, Numba's cache is beside the installed code, and no checkout is on the path.
    variables = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "PYTHONPATH"))}

    def run(program, *arguments):
        command = [Path("env/bin", program).absolute(), *arguments]
        result = subprocess.run(command, cwd="empty", env=variables, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def compile_times():
        return {path: path.stat().st_mtime for path in site.rglob("kernels.*.nbc")}

    assert str(site.absolute()) in run("python", "-c", "import nmmo_sim; print(nmmo_sim.__file__)")
    run("nmmo-lab", "new-agent", "mine")
    assert "Compiling" in run("nmmo-lab", "train", "-a", "mine", "-n", "run", *TINY, "--train.total-timesteps", "300")
    after_training = compile_times()
    assert after_training
    run("nmmo-lab", "evaluate", "runs/run", "pve", "-n", "1")
    assert compile_times() == after_training
    assert "model_000002" in run("nmmo-lab", "summarize", "runs/run")

    def installed_data():
        return {path for path in site.rglob("*") if "__pycache__" not in path.parts}

    as_installed = installed_data()
    assert {path.name for path in site.rglob("*.pt")} == {"adept.pt", "generalist.pt"}
    game = ("--env.max-episode-length", "5")
    run("nmmo-lab", "evaluate", "builtin:adept", "builtin:generalist", "pvp", "-n", "1", *game)
    [results] = Path("empty/evaluations").iterdir()
    assert "generalist" in run("nmmo-lab", "summarize", results.absolute())
    run("nmmo-lab", "watch", "builtin:adept", "--gif", "game.gif", *game)
    assert Path("empty/game.gif").is_file()
    assert installed_data() == as_installed


@pytest.mark.parametrize("script", ["train.py", "evaluate.py", "analysis/proc_eval_result.py"])
def test_launchers_work_from_any_folder_and_fail_without_a_traceback(script):
    result = subprocess.run([sys.executable, ROOT / script, "--nonsense"], capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr.startswith("error: ")
    assert result.stderr.count("\n") == 1


@pytest.mark.slow
def test_without_nmmo_the_message_gives_the_command_that_installs_it():
    code = "import sys; sys.modules['nmmo'] = None; from nmmo_lab.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "train", "--engine", "nmmo"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr.endswith("nmmo-lab install nmmo\n")


@pytest.mark.slow
def test_verify_reports_what_it_covered(succeeds, monkeypatch):
    monkeypatch.setattr(scenarios, "_ROTATION", [{"driver": "outlaw", "num_agents": 5, "max_episode_length": 6}])
    output = succeeds("verify", "--seeds", 2, "--workers", 1)
    assert "No difference in 60 agent steps and 2 seeds" in output
    assert "FullyArmed" in output.split("not reached")[1]


@pytest.mark.slow
def test_verify_counts_a_seed_once_however_many_scenarios_it_has(succeeds):
    small_game = ("--game", "survive", "--rule", "PLAYER_N=4", "--rule", "HORIZON=3", "--rule", "MAP_N=1")
    assert " and 1 seed.\n" in succeeds("verify", *small_game, "--steps", 10, "--workers", 1)


def _die(scenario):
    """Stand in for playing a scenario, in a worker that the system kills."""
    os._exit(9)


@pytest.mark.slow
def test_verify_says_so_when_a_worker_dies(refuses, monkeypatch):
    monkeypatch.setattr("nmmo_sim.parity.side_by_side.play_side_by_side", _die)
    assert "A worker died" in refuses("verify", "--seeds", 1)


@pytest.mark.slow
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


def test_an_unknown_command_is_refused_with_the_nearest_one(refuses):
    assert "Did you mean 'evaluate'" in refuses("evalute")
