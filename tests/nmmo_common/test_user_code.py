"""The user's own code runs as it is on disk, and its hash tells one version of it from another."""

import ast
import importlib
import os
import pickle
import py_compile
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.registry import BUILTIN_AGENTS, CORE_FOLDER, find_agent
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.identity import tasks_hash
from nmmo_common.errors import UserError
from nmmo_common.imports import code_hash, import_code, import_name
from nmmo_common.user_code.loader import UNKNOWN_CODE, one_version_of_code
from nmmo_common.user_code.sources import SHIPPED_IN_ZOO, SHIPPED_PACKAGES
from nmmo_common.user_code.syntax import read_syntax
from reinforcement_learning.runs.callbacks import import_callback
from tests.helpers import ROOT

AGENT = """
from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper
from . import amounts

class Pay(RewardWrapper):
    pay = amounts.PAY

AGENT = Agent(".network:Net", Pay)
"""
NETWORK = "from .parts.sizes import WIDTH\nclass Net:\n    width = WIDTH\n"


@pytest.fixture(autouse=True)
def _with_cached_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


def write(files):
    """Write files that all seem to be from the same second, so that Python trusts any bytecode of the same length."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        os.utime(name, (1e9, 1e9))


def write_agent(folder):
    files = {"__init__.py": AGENT, "amounts.py": "PAY = 1", "network.py": NETWORK, "parts/sizes.py": "WIDTH = 1"}
    write({f"{folder}/{name}": text for name, text in files.items()})


@pytest.mark.parametrize(("folder", "source"), [("payer", "payer"), ("agent_zoo/pay", "pay"), ("lab/pay", "lab.pay")])
def test_an_agent_that_is_edited_runs_its_new_code_in_every_submodule(folder, source):
    sys.path.append(str(Path.cwd()))
    write_agent(folder)
    first = find_agent(source)
    assert (first.reward_wrapper.pay, first.network_class().width) == (1, 1)
    assert find_agent(source) == first

    write({f"{folder}/parts/sizes.py": "WIDTH = 2"})
    second = find_agent(source)
    assert second.network_class().width == 2

    write({f"{folder}/amounts.py": "PAY = 3"})
    third = find_agent(source)
    assert (third.reward_wrapper.pay, first.reward_wrapper.pay) == (3, 1)
    assert len({first.code, second.code, third.code}) == 3


def test_a_module_that_is_imported_late_runs_from_the_bytes_that_were_hashed():
    write_agent("payer")
    agent = find_agent("payer")
    write({"payer/parts/sizes.py": "WIDTH = 2"})
    assert agent.network_class().width == 1


def test_an_edit_does_not_change_a_job_midway():
    write_agent("payer")
    with one_version_of_code():
        first = find_agent("payer")
        write({"payer/amounts.py": "PAY = 3"})
        assert find_agent("payer") == first
    assert find_agent("payer").reward_wrapper.pay == 3


@pytest.mark.parametrize("source", ["mine.py", "mine"])
@pytest.mark.parametrize(
    "statements",
    [
        "from helper import SIGN\ndef sign(): return SIGN",
        "def sign():\n    import helper\n    return helper.SIGN",
        "import importlib\ndef sign(): return importlib.import_module('helper').SIGN",
        "from tools import *\ndef sign(): return inner.SIGN",
        "import tools\ndef sign(): return tools.load('inner').SIGN",
        "import sys, os\nsys.path.append(os.path.abspath('lib'))\nimport far\ndef sign(): return far.SIGN",
    ],
)
def test_an_edit_of_a_helper_runs_and_changes_the_hash(source, statements):
    helpers = ("helper.py", "tools/inner.py", "lib/far.py")
    tools = "import importlib\n__all__ = ['inner']\ndef load(name): return importlib.import_module('tools.' + name)"
    write({"mine.py": statements, "tools/__init__.py": tools})
    hashes = set()
    for sign in (1, 2, 1):
        write(dict.fromkeys(helpers, f"SIGN = {sign}"))
        function = import_name(f"{source}:sign")
        assert function() == sign
        hashes.add(code_hash(function))
    assert len(hashes) == 2


def test_stale_bytecode_is_not_used():
    write({"mine.py": "SIGN = 1"})
    py_compile.compile("mine.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    write({"mine.py": "SIGN = 2"})
    assert import_code("mine").SIGN == 2


def test_a_callback_sees_the_edit_of_a_helper_that_a_learner_has_loaded_again():
    user = "from helper import SIGN\nclass Mine:\n    def on_update(self): return SIGN"
    write({"learner.py": user, "callback.py": user, "helper.py": "SIGN = 1"})
    first = import_callback("callback:Mine")
    write({"helper.py": "SIGN = 2"})
    import_name("learner:Mine")
    second = import_callback("callback:Mine")
    assert (first.on_update(), second.on_update()) == (1, 2)
    assert code_hash(first) != code_hash(second)


def test_two_folders_each_get_their_own_helper():
    for folder in "ab":
        write({f"{folder}/mine.py": "from helper import FOLDER", f"{folder}/helper.py": f"FOLDER = {folder!r}"})
    assert [import_code(f"{folder}/mine.py").FOLDER for folder in "aba"] == ["a", "b", "a"]

    sys.path.insert(0, str(Path("a").resolve()))  # The program's own choice wins.
    assert import_code("b/mine.py").FOLDER == "a"


def test_a_broken_or_deleted_helper_is_reported_and_can_be_mended():
    write({"mine.py": "from helper import SIGN", "helper.py": "SIGN = 1"})
    import_code("mine.py")
    write({"helper.py": "SIGN = ("})
    with pytest.raises(UserError, match=r"SyntaxError.*helper\.py"):
        import_code("mine.py")
    write({"helper.py": "SIGN = 2"})
    assert import_code("mine.py").SIGN == 2
    Path("helper.py").unlink()
    with pytest.raises(UserError, match=r"No module named 'helper' \(mine.py, line 1\)"):
        import_code("mine.py")


def test_a_module_that_the_program_imported_itself_is_brought_up_to_date_and_stays_shared():
    sys.path.append(str(Path.cwd()))
    write({"mine.py": "SIGN = 1\nclass Mine: pass"})
    held_by_program = importlib.import_module("mine")
    write({"mine.py": "SIGN = 2\nclass Mine: pass"})
    assert code_hash(held_by_program.Mine()) == UNKNOWN_CODE
    assert import_code("mine") is held_by_program
    assert held_by_program.SIGN == 2
    assert isinstance(pickle.loads(pickle.dumps(held_by_program.Mine())), held_by_program.Mine)

    write({"mine.py": "SIGN = 33"})
    assert importlib.reload(held_by_program).SIGN == 33


def test_the_hash_is_the_same_in_another_place_and_process_and_ignores_what_does_not_run():
    write_agent("payer")
    here = find_agent("payer").code
    shutil.copytree("payer", "elsewhere/renamed")
    write({"elsewhere/renamed/plots.py": "print('never imported')"})
    Path("elsewhere/renamed/amounts.py").write_bytes(b'\xef\xbb\xbf"""Pay."""\r\nPAY = (\r\n  1  # each tick\r\n)\r\n')
    program = f"""
import sys
sys.path += [{str(ROOT)!r}, "elsewhere"]
import renamed.plots, renamed.amounts
from agent_zoo.registry import find_agent
from nmmo_common.imports import code_hash, import_name
class Mine: pass
print(find_agent("renamed").code, code_hash(Mine()), code_hash(import_name("__main__:Mine")))
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split()[-3:] == [here, UNKNOWN_CODE, UNKNOWN_CODE]


def test_libraries_and_nmmo_lab_itself_do_not_count():
    sys.path.append(str(Path("site-packages").resolve()))
    hashes = set()
    for version in (1, 2):
        write({"mine.py": "import library, numpy, agent_zoo.swift", "site-packages/library.py": f"V = {version}"})
        hashes.add(code_hash(import_code("mine.py")))
    assert len(hashes) == 1
    assert {find_agent(name).code for name in BUILTIN_AGENTS} == {None}
    assert code_hash(import_name("agent_zoo.rewards:RewardWrapper")) is None
    assert code_hash(import_code("library")) is not None  # What the user names is theirs, wherever it is.


def test_the_shipped_code_is_listed_whole():
    included = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]["find"]["include"]
    assert {name.removesuffix("*") for name in included} == set(SHIPPED_PACKAGES)
    assert set(SHIPPED_IN_ZOO) == {CORE_FOLDER, *BUILTIN_AGENTS}


@pytest.mark.parametrize("task_file", ["tasks.yaml", "tasks.py"])
def test_a_predicates_helper_is_part_of_the_tasks(task_file):
    write(
        {
            "wealthy.py": "from helper import GOLD\ndef wealthy(agents): return GOLD",
            "tasks.yaml": "- predicate: wealthy.py:wealthy",
            "tasks.py": "from wealthy import wealthy\ntasks = [{'predicate': wealthy}]",
        }
    )
    hashes = []
    for gold in (1, 2, 1):
        write({"helper.py": f"GOLD = {gold}"})
        curriculum = load_curriculum(task_file, allow_import=["wealthy.py"])
        assert curriculum.tasks[0].goal.function(None) == gold
        hashes.append(tasks_hash(curriculum))
    assert hashes[0] == hashes[2] != hashes[1]


_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "1", "1.0", "True", "None", "''", "'a'", "()", "f'{a}'", "f'{a!r:>{b}}'"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(["({} + {})", "({} - {})", "f({}, {})", "f({}, k={})", "[{}, {}]", "a[{}:{}]", "a[{}::{}]"]),
        parts,
        parts,
    ),
    max_leaves=4,
)


@given(_EXPRESSIONS, _EXPRESSIONS, st.sampled_from(["\n", "\r\n"]))
def test_two_files_have_one_hash_exactly_if_they_have_one_syntax_tree(first, second, newline):
    plain = f"def f():\n  return {first}\n"
    for expression in (first, second):
        adorned = f'def f():  # A comment\n\n    """Text."""\n    return ({expression})\nif __name__ == "__main__": f()'
        is_same_hash = read_syntax(adorned.replace("\n", newline).encode()).digest == read_syntax(plain.encode()).digest
        assert is_same_hash == (ast.dump(ast.parse(expression)) == ast.dump(ast.parse(first)))


def test_the_hash_is_the_same_in_every_version_of_python_and_of_nmmo_lab():
    code = b"class A(B):\n  async def f(self, *, k, j=u'\\xe9'): return f'{k!r:>{j}} {k=}' 'x', {**j, 1: None}"
    assert read_syntax(code).digest[:16] == "96693c79f0c6862f"
