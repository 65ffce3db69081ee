"""docs/reference/python.md names all that is public and nothing that is gone, and the Python guide's examples run."""

import dataclasses
import inspect
import pkgutil
import re
import shutil

import pytest

import nmmo_lab
from agent_zoo.batch import Batch
from agent_zoo.core.policies.policy import Policy
from nmmo_common.moved_modules import MOVED_MODULES
from nmmo_sim.frame import Frame
from reinforcement_learning.runs.callbacks import EVENTS
from scripts.site_hooks import first_column, names_in, table_rows
from tests.helpers import ROOT, busy_frames, code_blocks, make_actor, make_policy
from tests.test_public_names import NAMES as PROMISES

PAGE = (ROOT / "docs" / "reference" / "python.md").read_text()
# The adapters that need an optional library, by the start of their names.
OPTIONAL_LIBRARIES = {
    "nmmo_lab.adapters.puffer": "pufferlib",
    "nmmo_lab.adapters.real": "nmmo",
    "nmmo_lab.adapters.rllib": "ray.rllib",
}


def library_needed_by(name):
    return next((library for start, library in OPTIONAL_LIBRARIES.items() if name.startswith(start)), None)


@pytest.mark.parametrize("library", [None, "nmmo", "pufferlib", pytest.param("ray.rllib", marks=pytest.mark.slow)])
def test_every_name_can_be_imported(library):
    if library:
        pytest.importorskip(library)
    names = [name for name in first_column(PAGE, "Name") if library_needed_by(name) == library]
    assert names
    for name in names:
        is_constant = name.rpartition(".")[2].isupper()
        assert callable(pkgutil.resolve_name(name)) or is_constant


def test_the_other_names_can_be_imported():
    rows = table_rows(PAGE, "Other name")
    assert rows
    for other_name, name in map(names_in, rows):
        other, usual = pkgutil.resolve_name(other_name), pkgutil.resolve_name(name)
        assert other is usual or inspect.signature(other) == inspect.signature(usual)


def test_the_page_has_every_name_that_a_release_promised():
    listed = {*first_column(PAGE, "Name"), *first_column(PAGE, "Other name")}
    for module, promises in PROMISES.items():
        if not module.startswith("<"):
            names = {re.split(r"[.(]", promise)[0] for promise in promises}
            assert {f"{MOVED_MODULES.get(module, module)}.{name}" for name in names} <= listed


def test_the_page_leaves_nothing_out():
    assert {f"nmmo_lab.{name}" for name in nmmo_lab.__all__} <= set(first_column(PAGE, "Name"))
    assert set(first_column(PAGE, "`Batch`")) == {field.name for field in dataclasses.fields(Batch)}
    assert set(first_column(PAGE, "`Callback`")) == set(EVENTS)
    frame = Frame.zeros()
    assert set(vars(frame)) <= set(first_column(PAGE, "`Frame`")) <= set(dir(frame))
    agent_fields = set(first_column(PAGE, "Field of `agents`"))
    assert set(PROMISES["<frame.agents>"]) <= agent_fields <= set(frame.agents.dtype.names)
    for name in ("train", "study", "evaluate", "summarize", "report"):
        section = PAGE.partition(f"### {name}\n")[2].partition("\n#")[0]
        arguments = inspect.signature(getattr(nmmo_lab, name)).parameters.keys() - {"sections", "quiet"}
        assert not [argument for argument in arguments if f"`{argument}" not in section]


def test_the_example_network_plays():
    [example] = code_blocks("reference/python.md", "python")
    names = {}
    exec(example, names)
    template = make_policy()
    network = names["Lookout"](template.network.shape)
    policy = Policy(template.agent, network, template.wrapper, template.task_encoder)
    frame = busy_frames()[0]
    frame = frame.select(~frame.ended)
    assert make_actor(policy).act(frame).value.unique().numel() > len(frame) / 2


@pytest.mark.cluster
def test_the_examples_of_the_guide_run_in_order(tmp_path):
    """They run as written, except that a config file stops each run after its first update."""
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    (tmp_path / "config.yaml").write_text("train: {max_minutes: 1.0e-9}")
    names = {}
    for block in code_blocks("guide/python.md", "python"):
        exec(block, names)
    assert names["lives"]["policy"].unique().sort().to_list() == ["first/model_000001", "swift"]
    assert "Scores" in (tmp_path / "runs" / "first" / "report.html").read_text()
