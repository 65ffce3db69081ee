from pathlib import Path

import numpy as np
import pytest

from curriculum_generation import tasks_from
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.definitions import make_task
from nmmo_sim.engines import make_worlds
from nmmo_sim.tasks import NmmoSpec
from tests.helpers import ONE_UPDATE, assert_frames_equal, assert_same_run, drive, read_metrics, rules, train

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


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_predicate_over_arrays_gives_the_frames_of_the_built_in_one_that_it_imitates(engine):
    plain = [make_task("CountEvent", event="EAT_FOOD", N=3), make_task("HoardGold", amount=4), make_task("TickGE")]
    custom = [*tasks_from(predicate=meals, args={"N": 3}), *tasks_from(predicate=hoard, args={"amount": 4}), plain[2]]
    size = {"num_agents": 12, "num_npcs": 30, "max_episode_length": 35}
    ours, theirs = (
        make_worlds(rules(tasks=custom, **size), 2, engine, "serial"),
        make_worlds(rules(tasks=plain, **size), 2),
    )
    completed = 0
    for frame, expected in zip(drive(ours, 2, 75), drive(theirs, 2, 75), strict=True):
        assert_frames_equal(frame, expected)
        completed += np.count_nonzero((frame.agents["progress"] == 1) & (frame.agents["task"] == 0))
    assert completed


def test_code_that_a_file_names_runs_only_when_allowed_and_then_continues_exactly(succeeds, refuses):
    Path("mine").mkdir()
    Path("mine/meals.py").write_text(
        "open('marker', 'w')\ndef eat(agents, n):\n    return agents.count('EAT_FOOD') / n"
    )
    Path("mine/tasks.yaml").write_text("- {predicate: 'meals.py:eat', args: {n: [2, 9]}}")
    assert "--allow-import meals.py" in refuses(*train("whole", "-c", "mine/tasks.yaml"))
    Path("config.yaml").write_text("run: {curriculum: mine/meals.py}")
    assert "--allow-import mine/meals.py" in refuses(*train("whole"))
    assert not Path("marker").exists()

    flags = ("-c", "mine/tasks.yaml", "--allow-import", "meals.py")
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds(*train("pieces", *flags, "--train.max-minutes", "~"))
    assert_same_run("whole", "pieces")
    assert read_metrics("runs/whole", "task_metrics.jsonl")[0]["curriculum/Task_eat_(n:2)_reward_to:agent"][
        "max_progress"
    ]


def test_a_module_of_task_specs_runs_natively_if_its_predicates_are_nmmos(succeeds):
    Path("specs.py").write_text(SPECS)
    assert load_curriculum("specs.py").tasks == [make_task("AttainSkill", 3, skill="Melee", level=2, num_agent=1)]
    assert "1 tasks are for teams" in succeeds("tasks", "check", "specs.py")


def test_any_other_task_spec_runs_unchanged_in_nmmo_and_is_refused_by_name_natively(succeeds, refuses):
    Path("specs.py").write_text(SPECS + "curriculum = [TaskSpec(Patience, {'ticks': 8})]")
    [task] = load_curriculum("specs.py").tasks
    assert isinstance(task.goal, NmmoSpec)
    *_, frame = drive(make_worlds(rules(tasks=[task], num_agents=4, num_npcs=0), 1, "nmmo", "serial"), 1, 5)
    assert frame.agents["progress"].tolist() == [0.25] * 4
    assert "Task_Patience_(ticks:8)" in (output := refuses(*train("run", "-c", "specs.py")))
    assert "--engine nmmo" in output
    succeeds(*train("run", "-c", "specs.py", "--engine", "nmmo", steps=256))  # in workers, which import it again

    Path("specs.py").write_text(SPECS + "curriculum += [TaskSpec(Patience, {'ticks': t}) for t in (8, 'x')]")
    output = refuses("tasks", "check", "specs.py", "--engine", "nmmo")
    assert "has 1 to put right" in output
    assert "Task_Patience_(ticks:x)_reward_to:agent: its predicate raised TypeError" in output


@pytest.mark.parametrize(
    ("code", "message"),
    [("tasks = [", "SyntaxError"), ("import absent", "No module named"), ("x = 1", "`curriculum` or `tasks`")],
)
def test_a_broken_module_is_named(refuses, code, message):
    Path("mine.py").write_text(code)
    assert message in (output := refuses("tasks", "list", "mine.py"))
    assert "mine.py" in output
