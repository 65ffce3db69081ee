"""Studies: planning their runs, dividing the machine, and training, failing and continuing."""

import json
import re
import shlex
import shutil
import signal
from functools import partial
from pathlib import Path

import psutil
import pytest

from nmmo_common.errors import UserError
from nmmo_lab import study
from nmmo_lab.cli.commands.study import read_run_spec
from nmmo_lab.experiments.studies.machine import divide_machine
from nmmo_lab.experiments.studies.plan import plan_study
from tests.helpers import (
    ROOT,
    SAMPLES,
    TINY,
    assert_same_run,
    code_blocks,
    have_ended,
    read_metrics,
    start,
    train,
    wait_until,
)
from tests.support.results import table

SMALL_GAME = ["--env.num-agents", "32", "--env.num-npcs", "8", "--env.max-episode-length", "6", "--env.num-maps", "1"]


def plan(grid, seeds, flags=()):
    """Return the plan of a study called `s`, given some flags of `train`."""
    return plan_study("s", grid, seeds, partial(read_run_spec, flags))


def commands_in_the_docs():
    """Return the arguments of each command that docs/guide/studies.md opens with."""
    script = code_blocks("guide/studies.md", "sh")[0].replace("\\\n", "")
    return [shlex.split(line)[1:] for line in script.splitlines()]


def files_in_the_docs():
    """Return the names in the first column of the table of a study's files in docs/guide/studies.md."""
    page = (ROOT / "docs/guide/studies.md").read_text()
    rows = page.partition("| In `runs/discount`")[2].partition("\n\n")[0].splitlines()
    return [name for row in rows for name in re.findall("`(.*?)`", row.partition(" | ")[0])]


@pytest.mark.slow
def test_the_ablation_in_the_docs_gives_every_file_that_they_list(succeeds):
    Path("two.yaml").write_text("tasks:\n- {predicate: TickGE, args: {num_tick: [5, 50]}}\n")
    smaller = {
        "study": [*TINY, "--train.total-timesteps", "700", "--train.checkpoint-interval", "1", "-j", "1"],
        "evaluate": [*SMALL_GAME, "-n", "1", "-t", "two.yaml", "--save-file-prefix", "eval_pve"],
    }
    commands = [[*command, *smaller.get(command[0], [])] for command in commands_in_the_docs()]
    outputs = [succeeds(*command) for command in commands]

    files = files_in_the_docs()
    assert len(files) > 10
    assert [name for name in files if not Path("runs/discount", name).exists()] == []
    groups = table("runs/discount/groups").sort("mode", "group")
    assert groups["group", "mode", "seeds"].rows() == [
        (f"swift, gamma {gamma}", mode, 3) for mode in ("pve", "pve-wrong-tasks") for gamma in (0.9, 0.997)
    ]
    assert groups["wrong_tasks_score"][:2].to_list() == groups["score"][2:].to_list()
    assert len(table("runs/discount/group_runs")) == 6 * (3 + 1)
    assert "Too few seeds for an interval on the probability of improvement" in outputs[3]

    # The same commands repeat no work, but a different evaluation of the same runs is played.
    study_command, evaluate_command, *_ = commands
    assert "Training" not in succeeds(*study_command)
    output = succeeds(*evaluate_command)
    assert output.count("already has these results") == 6
    assert "Wrote" not in output
    two_runs = sorted(Path("runs/discount").glob("*=1"))[:2]
    assert "Wrote" in succeeds("evaluate", *two_runs, *evaluate_command[2:], "-n", 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s --vary gamma=0.9", "Did you mean 'train.gamma'?"),
        ("s --vary train.gamma", "a setting and its values"),
        ("s --vary train.gamma=0.9,2", "train.gamma is '2'"),
        ("s --vary train.gamma=0.9,9e-1", "would train alike"),
        ("s --vary train.verbose=true,false", "would train alike"),
        ("s --vary train.gamma=0.9 --vary train.gamma=1", "twice"),
        ("s --vary train.gamma=0.9 --train.gamma 1", "both varied"),
        ("s --vary rules.NPC_LEVEL_MAX=3,4 --rule NPC_LEVEL_MAX=5", "both varied"),
        ("s --vary agent=swift,takeru -a swift", "both varied"),
        ("s --vary train.seed=1,2", "--seeds"),
        ("s --seeds 1e9", "the limit is 1,000"),
        ("s --train.max-minutes 1", "total_timesteps"),
        ("s -n run", "Leave out -n"),
        ("s --sedes 2", "Unknown argument"),
        ("a/b", "plain name"),
        ("-a swift s", "name comes first"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(refuses, arguments, message):
    assert message in refuses("study", *arguments.split())
    assert not Path("runs").exists()


def test_runs_are_named_by_their_values_and_every_combination_gets_its_first_seed_first():
    runs = plan({"train.learning-rate": ["1e-3", 0.01]}, seeds=2, flags=["--train.seed", "7"]).runs
    assert [run.path.name for run in runs] == [
        "learning_rate=0.001,seed=7",
        "learning_rate=0.01,seed=7",
        "learning_rate=0.001,seed=8",
        "learning_rate=0.01,seed=8",
    ]


def test_values_that_cannot_name_a_folder_still_get_a_folder_each():
    runs = plan({"run.curriculum": ["a/b.yaml", "a b.yaml"]}, seeds=[5]).runs
    assert len({run.path for run in runs}) == 2
    assert {run.path.parent for run in runs} == {Path("runs/s")}


def test_varied_values_are_read_as_their_flags_would_be():
    runs = plan({"env.death_fog_tick": ["~", "64"], "rules.NPC_LEVEL_MAX": ["3"]}, seeds=1).runs
    envs = [run.spec.request().settings.env for run in runs]
    assert [env.death_fog_tick for env in envs] == [None, 64]
    assert [env.rules for env in envs] == [{"NPC_LEVEL_MAX": 3}] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"jobs": 0}, "`jobs` cannot be 0"), ({"seed": 2}, "Did you mean 'seeds'"), ({"vary": {"a": 1}}, "`vary` cannot")],
)
def test_the_call_checks_its_arguments(options, message):
    with pytest.raises(UserError, match=message):
        study("s", **options)


def test_the_call_in_the_docs_plans_the_same_runs_as_the_command(monkeypatch, succeeds):
    plans = []
    monkeypatch.setattr("nmmo_lab.experiments.studies.running.run_study", lambda plan, jobs: plans.append(plan))
    exec(code_blocks("guide/studies.md", "python")[0], {})
    succeeds(*commands_in_the_docs()[0])

    def settings_of(plan):
        return [request.settings for request in plan.requests.values()]

    by_call, by_command = plans
    assert [run.path for run in by_call.runs] == [run.path for run in by_command.runs]
    assert settings_of(by_call) == settings_of(by_command)


def test_a_stored_study_refuses_other_settings():
    shutil.copytree(SAMPLES / "study_v1", "runs/s")
    Path("runs/s/gamma=0.9,seed=1").mkdir()
    Path("runs/s/gamma=0.9,seed=1/trainer_state.pt").touch()
    with pytest.raises(UserError, match=r"train\.total_timesteps was 1000, and is 2000"):
        study("s", "swift", vary={"train.gamma": [0.9]}, train={"total_timesteps": 2e3, "device": "cpu"})


@pytest.mark.parametrize(
    ("free_gigabytes", "jobs", "cores_of_each"), [(99, None, [1] * 6), (2.5, None, [4, 4]), (0, 3, [2] * 3)]
)
def test_six_runs_divide_eight_cores_equally_as_far_as_memory_goes(monkeypatch, free_gigabytes, jobs, cores_of_each):
    memory = psutil.virtual_memory()._replace(available=int(free_gigabytes * 1e9))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr("nmmo_common.compute.cgroups._OWN_PROCESS", Path("absent"))
    monkeypatch.setattr("nmmo_common.compute.cores._core_limits", list)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: set(range(8)), raising=False)
    [request] = plan({}, seeds=6, flags=TINY).requests.values()

    workers = divide_machine([request.settings], num_runs=6, jobs=jobs)
    assert [len(worker.cores) for worker in workers] == cores_of_each
    assert len({core for worker in workers for core in worker.cores}) == sum(cores_of_each)


@pytest.mark.cluster
@pytest.mark.parametrize(("stop", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_study_ends_with_the_runs_of_an_unbroken_one(succeeds, stop, exit_code):
    steps = 12_000
    folder = Path("runs/s")
    command = ["study", "s", "-a", "hybrid", *TINY, "--train.total-timesteps", steps, "--seeds", 2, "-j", 2]
    with start(*command) as process:
        wait_until(lambda: any(folder.glob("*/metrics.jsonl")))
        workers = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert process.wait() == exit_code
        wait_until(lambda: have_ended(workers))
    assert len(workers) == 2
    assert all(read_metrics(path.parent)[-1]["agent_step"] < steps for path in folder.glob("*/metrics.jsonl"))

    assert "All 2 runs" in succeeds(*command)
    assert any("Continuing from update" in path.read_text() for path in folder.glob("*.log"))
    succeeds(*train("alone", "--train.seed", 2, steps=steps))
    assert_same_run("alone", "s/seed=2")


def test_a_run_that_fails_is_named_and_the_others_finish():
    # A policy file without a trainer's state cannot be continued.
    Path("runs/s/seed=4").mkdir(parents=True)
    Path("runs/s/seed=4/model_000003.pt").touch()
    sections = {
        "env": {"num_agents": 16, "num_npcs": 16, "num_maps": 2, "task_size": 16},
        "train": {"total_timesteps": 1, "num_envs": 1, "batch_size": 64, "batch_rows": 2},
    }
    with pytest.raises(UserError, match=r"(?s)1 of the 2 runs did not finish.*seed=4.log: .*cannot be continued"):
        study("s", "swift", seeds=[4, 9], jobs=1, track=False, **sections)

    shutil.rmtree("runs/s/seed=4")
    assert study("s", "swift", seeds=[9], track=False, **sections) == Path("runs/s")
    assert json.loads(Path("runs/s/study.json").read_text())["version"] == 2
