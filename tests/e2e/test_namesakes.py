"""A user's file with the name of one of nmmo-lab's packages either does no harm, or is named as the one to rename."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY

NEVER_RUN = "raise SystemExit('The namesake was run.')\n"


def python(*arguments):
    """Run Python as a user does, with the working folder before nmmo-lab, and return its exit code and output."""
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}, check=False
    )
    return done.returncode, done.stdout + done.stderr


def write_namesakes():
    for name in ("evaluation.py", "agent_zoo.py", "analysis/__init__.py", "reinforcement_learning/notes.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(NEVER_RUN)


def test_a_command_works_beside_namesakes():
    write_namesakes()
    exit_code, output = python("-m", "nmmo_lab", "evaluate", "--help")
    assert exit_code == 0, output


def test_a_script_works_beside_namesakes_or_as_one_and_hears_which_it_cannot_import():
    Path("evaluation.py").write_text(NEVER_RUN)
    Path("analysis.py").write_text("from nmmo_lab import summarize\nimport analysis.results.groups\n")
    exit_code, output = python("analysis.py")
    assert exit_code == 0, output
    assert "evaluation.py has the name of one of nmmo-lab's packages. To import it in this program" in output
    assert "analysis.py" not in output


def test_a_namesake_that_is_in_use_is_named_by_what_needs_our_package_and_by_nothing_else():
    Path("evaluation.py").write_text("MINE = 1")
    program = "import evaluation, nmmo_lab.adapters; print('mine', evaluation.MINE); nmmo_lab.train"
    _, output = python("-c", program)
    assert "mine 1" in output
    assert f"UserError: {Path('evaluation.py').resolve()} has the name of one of nmmo-lab's packages" in output


@pytest.mark.parametrize("name", ["nmmo_common.py", "nmmo_sim.py"])
def test_a_namesake_of_a_package_that_workers_need_is_named(name):
    Path(name).write_text(NEVER_RUN)
    exit_code, output = python("-c", "import nmmo_lab")
    assert exit_code
    assert f"{name} has the name of one of nmmo-lab's packages, and hides it. Rename it." in output


@pytest.mark.parametrize("learner", ["analysis:Mine", "mine.py:Mine"])
def test_a_namesake_that_the_users_code_needs_is_named(refuses, learner):
    Path("analysis.py").write_text("class Mine: pass")
    Path("mine.py").write_text("from analysis import Mine")
    assert "analysis.py has the name of one of nmmo-lab's packages" in refuses("train", *TINY, "--learner", learner)


@pytest.mark.slow
def test_a_studys_workers_and_their_evaluations_work_beside_namesakes():
    write_namesakes()
    flags = ("--train.total-timesteps", "256", "--train.eval-interval", "1", "--train.eval-episodes", "1")
    exit_code, output = python("-m", "nmmo_lab", "study", "s", "--seeds", "1", *TINY, *flags)
    assert exit_code == 0, output
    [evaluations] = Path().rglob("evaluations.jsonl")
    assert "score" in evaluations.read_text()
