"""Tasks that users write as code: predicates over arrays, and modules of nmmo's TaskSpecs."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from curriculum_generation import tasks_from
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.definitions import make_task
from nmmo_common.errors import UserError
from nmmo_sim.tasks.definition import NmmoSpec
from nmmo_sim.vector.engines import make_worlds
from tests.helpers import (
    ONE_UPDATE,
    ROOT,
    assert_frames_equal,
    assert_same_run,
    drive,
    make_world_config,
    read_metrics,
    train,
)

SPECS = """
from nmmo.systems import skill
from nmmo.task.base_predicates import AttainSkill, TickGE
from nmmo.task.task_spec import TaskSpec


def Patience(gs, subject, ticks):
    return TickGE(gs, subject, ticks) ** 2


curriculum = [
    TaskSpec(AttainSkill, {"skill": skill.Melee, "level": 2, "num_agent": 1}, sampling_weight=3),
    TaskSpec(TickGE, {"num_tick": 9}, reward_to="team"),
]
"""


def meals(agents, N):
    return agents.count("EAT_FOOD") / N


def hoard(agents, amount):
    return agents["gold"] / amount * (agents["health"] > 0)


@pytest.mark.parametrize("engine", ["native", pytest.param("nmmo", marks=pytest.mark.slow)])
def test_a_predicate_over_arrays_gives_the_frames_of_the_built_in_one_that_it_imitates(engine):
    survival = make_task("TickGE")
    built_in = [make_task("CountEvent", event="EAT_FOOD", N=3), make_task("HoardGold", amount=4), survival]
    custom = [*tasks_from(predicate=meals, args={"N": 3}), *tasks_from(predicate=hoard, args={"amount": 4}), survival]
    size = {"num_agents": 12, "num_npcs": 30, "max_episode_length": 35}
    custom_worlds = make_worlds(make_world_config(tasks=custom, **size), 2, engine, "serial")
    built_in_worlds = make_worlds(make_world_config(tasks=built_in, **size), 2)

    completed_meals = 0
    for frame, expected in zip(drive(custom_worlds, 2, 75), drive(built_in_worlds, 2, 75), strict=True):
        assert_frames_equal(frame, expected)
        completed_meals += np.count_nonzero((frame.agents["progress"] == 1) & (frame.agents["task"] == 0))
    assert completed_meals > 0


@pytest.fixture
def tasks_with_code():
    """A task file whose predicate is in a module that leaves the file `marker` when it is imported."""
    Path("mine").mkdir()
    Path("mine/meals.py").write_text(
        "open('marker', 'w')\ndef eat(agents, n):\n    return agents.count('EAT_FOOD') / n"
    )
    Path("mine/tasks.yaml").write_text("- {predicate: 'meals.py:eat', args: {n: [2, 9]}}")
    return "mine/tasks.yaml"


def test_code_that_a_file_names_is_not_run_unless_it_is_allowed(refuses, tasks_with_code):
    assert "--allow-import meals.py" in refuses(*train("run", "-c", tasks_with_code))
    Path("config.yaml").write_text("run: {curriculum: mine/meals.py}")
    assert "--allow-import mine/meals.py" in refuses(*train("run"))
    assert not Path("marker").exists()


@pytest.mark.slow
def test_a_run_with_a_custom_predicate_continues_exactly(succeeds, tasks_with_code):
    flags = ("-c", tasks_with_code, "--allow-import", "meals.py")
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds(*train("pieces", *flags, "--train.max-minutes", "~"))
    assert_same_run("whole", "pieces")
    task_metrics = read_metrics("runs/whole", "task_metrics.jsonl")[0]
    assert task_metrics["curriculum/Task_eat_(n:2)_reward_to:agent"]["max_progress"] > 0


def test_a_module_of_task_specs_runs_natively_if_its_predicates_are_nmmos(succeeds):
    Path("specs.py").write_text(SPECS)
    assert load_curriculum("specs.py").tasks == [
        make_task("AttainSkill", 3, skill="Melee", level=2, num_agent=1),
        replace(make_task("TickGE", num_tick=9), reward_to="team"),
    ]
    succeeds("tasks", "check", "specs.py")


PATIENCE = SPECS + "curriculum = [TaskSpec(Patience, {'ticks': 8})]"


def test_any_other_task_spec_runs_unchanged_in_nmmo_and_is_refused_by_name_natively(refuses):
    Path("specs.py").write_text(PATIENCE)
    [task] = load_curriculum("specs.py").tasks
    assert isinstance(task.goal, NmmoSpec)
    worlds = make_worlds(make_world_config(tasks=[task], num_agents=4, num_npcs=0), 1, "nmmo", "serial")
    *_, frame = drive(worlds, 1, 5)
    assert frame.agents["progress"].tolist() == [0.25] * 4

    output = refuses(*train("run", "-c", "specs.py"))
    assert "Task_Patience_(ticks:8)" in output
    assert "--engine nmmo" in output


@pytest.mark.slow
def test_workers_import_a_module_of_task_specs_again(succeeds):
    Path("specs.py").write_text(PATIENCE)
    succeeds(*train("run", "-c", "specs.py", "--engine", "nmmo", steps=256))


@pytest.mark.slow
def test_the_check_finds_which_task_spec_raises(refuses):
    Path("specs.py").write_text(SPECS + "curriculum += [TaskSpec(Patience, {'ticks': t}) for t in (8, 'x')]")
    output = refuses("tasks", "check", "specs.py", "--engine", "nmmo")
    assert "has 1 to put right" in output
    assert "Task_Patience_(ticks:x)_reward_to:agent: its predicate raised TypeError" in output


@pytest.mark.parametrize(
    ("code", "message"),
    [("tasks = [", "SyntaxError"), ("import absent", "No module named"), ("x = 1", "`curriculum` or `tasks`")],
)
def test_a_broken_module_is_refused_with_its_name_and_its_fault(refuses, code, message):
    Path("mine.py").write_text(code)
    output = refuses("tasks", "list", "mine.py")
    assert message in output
    assert "mine.py" in output


HOLDS = """
from nmmo.task.base_predicates import TickGE
from nmmo.task.task_api import HoldDurationTask
from nmmo.task.task_spec import TaskSpec

def hold(ticks):
    return TaskSpec(TickGE, {"num_tick": 1}, task_cls=HoldDurationTask, task_kwargs={"hold_duration": ticks})

def constant(value):
    return TaskSpec(lambda gs, subject: value, {})
"""


def test_specs_that_differ_only_in_task_kwargs_are_two_tasks():
    Path("specs.py").write_text(HOLDS + "curriculum = [hold(2), hold(8), hold(2)]")
    curriculum = load_curriculum("specs.py")
    assert [(task.name, task.weight) for task in curriculum.tasks] == [
        ("HoldDurationTask_TickGE_(num_tick:1_hold_duration:2)_reward_to:agent", 2),
        ("HoldDurationTask_TickGE_(num_tick:1_hold_duration:8)_reward_to:agent", 1),
    ]
    assert not np.array_equal(*curriculum.vectors(curriculum.encoder, 16))
    worlds = make_worlds(make_world_config(tasks=curriculum.tasks, num_agents=16, num_npcs=0), 1, "nmmo", "serial")
    *_, frame = drive(worlds, 1, 5)
    assert set(frame.agents[["task", "progress"]].tolist()) == {(0, 1), (1, 0.5)}


def test_only_specs_that_share_a_name_get_longer_names():
    Path("specs.py").write_text(HOLDS + "curriculum = [constant(0.1), hold(2), constant(0.2)]")
    assert [task.name.removesuffix("_reward_to:agent") for task in load_curriculum("specs.py").tasks] == [
        "Task_<lambda>_(variant:1)",
        "HoldDurationTask_TickGE_(num_tick:1)",
        "Task_<lambda>_(variant:2)",
    ]


def test_other_entries_that_share_a_name_are_refused_beside_specs_too(refuses):
    Path("specs.py").write_text(HOLDS + "curriculum = [hold(2), *({'name': 'A', 'goal': g} for g in (0.1, 0.2))]")
    assert "entry 3: An earlier entry is also called Task_A" in refuses("tasks", "list", "specs.py")


@pytest.mark.parametrize("line", ["from nmmo.task import constraint", "from nmmo.lib.log import EventCode"])
def test_a_module_for_an_older_nmmo_is_told_so(refuses, line):
    Path("old.py").write_text(line)
    assert "written for nmmo 2.0" in refuses("tasks", "list", "old.py")


def test_another_version_of_nmmo_is_refused_with_both_versions(refuses, monkeypatch):
    Path("site/nmmo-2.0.4.dist-info").mkdir(parents=True)
    Path("site/nmmo-2.0.4.dist-info/METADATA").write_text("Name: nmmo\nVersion: 2.0.4\n")
    monkeypatch.syspath_prepend(Path("site").resolve())
    message = "nmmo 2.0.4 is installed, and nmmo-lab needs nmmo 2.1.2"
    Path("new.py").write_text("from nmmo.task import only_in_a_later_one")
    assert message in refuses("tasks", "list", "new.py")
    with pytest.raises(UserError, match=message):
        runpy.run_path(str(ROOT / "nmmo_sim" / "reference" / "package.py"))
