"""docs/python.md names all that is public and nothing that is gone, and its examples run."""

import dataclasses
import inspect
import pkgutil
import re
import shutil

import pytest

import nmmo_lab
from agent_zoo.batch import Batch
from agent_zoo.core.policies.policy import Policy
from nmmo_sim.frame import Frame
from reinforcement_learning.runs.callbacks import EVENTS
from tests.helpers import ROOT, busy_frames, code_blocks, make_actor, make_policy

PAGE = (ROOT / "docs" / "python.md").read_text()
# The adapters that need an optional library, by the start of their names.
OPTIONAL_LIBRARIES = {"nmmo_lab.adapters.puffer": "pufferlib", "nmmo_lab.adapters.rllib": "ray.rllib"}


def first_column(heading):
    """Return the names in the tables whose first column has this heading."""
    rows = "".join(re.findall(rf"^\| {heading} \|.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE))
    first_cells = [row.split("|")[1] for row in rows.splitlines()]
    return [name for cell in first_cells for name in re.findall(r"`([\w.]+)", cell)]


def library_needed_by(name):
    return next((library for start, library in OPTIONAL_LIBRARIES.items() if name.startswith(start)), None)


@pytest.mark.parametrize("library", [None, "pufferlib", pytest.param("ray.rllib", marks=pytest.mark.slow)])
def test_every_name_can_be_imported(library):
    if library:
        pytest.importorskip(library)
    names = [name for name in first_column("Name") if library_needed_by(name) == library]
    assert names
    assert all(callable(pkgutil.resolve_name(name)) for name in names)


def test_the_page_leaves_nothing_out():
    assert {f"nmmo_lab.{name}" for name in nmmo_lab.__all__} <= set(first_column("Name"))
    assert set(first_column("`Batch`")) == {field.name for field in dataclasses.fields(Batch)}
    assert set(first_column("`Callback`")) == set(EVENTS)
    assert set(vars(Frame.zeros())) <= set(first_column("`Frame`")) <= set(dir(Frame.zeros()))
    for name in ("train", "evaluate", "summarize", "report"):
        section = PAGE.partition(f"### {name}\n")[2].partition("\n#")[0]
        arguments = inspect.signature(getattr(nmmo_lab, name)).parameters.keys() - {"sections", "quiet"}
        assert not [argument for argument in arguments if f"`{argument}" not in section]


def test_the_example_network_plays():
    [example] = [block for block in code_blocks("python.md", "python") if "class Lookout" in block]
    names = {}
    exec(example, names)
    template = make_policy()
    network = names["Lookout"](template.network.shape)
    policy = Policy(template.agent, network, template.wrapper, template.task_encoder)
    frame = busy_frames()[0]
    frame = frame.select(~frame.ended)
    assert make_actor(policy).act(frame).value.unique().numel() > len(frame) / 2


@pytest.mark.cluster
def test_the_examples_run_in_order(tmp_path):
    """They run as written, except that a config file stops each run after its first update."""
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    (tmp_path / "config.yaml").write_text("train: {max_minutes: 1.0e-9}")
    names = {}
    for block in code_blocks("python.md", "python"):
        exec(block, names)
    assert names["lives"]["policy"].unique().sort().to_list() == ["first/model_000001", "swift"]
    assert "Leaderboard" in (tmp_path / "runs" / "first" / "report.html").read_text()
