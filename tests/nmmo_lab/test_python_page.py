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


def first_column(heading):
    """The names in the tables whose first column has this heading."""
    rows = "".join(re.findall(rf"^\| {heading} \|.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE))
    return [name for row in rows.splitlines() for name in re.findall(r"`([\w.]+)", row.split("|")[1])]


@pytest.mark.parametrize("library", [None, "puffer", "rllib"])
def test_every_name_can_be_imported(library):
    needs = {"puffer": "pufferlib", "rllib": "ray.rllib"}
    if library:
        pytest.importorskip(needs[library])
    names = [n for n in first_column("Name") if next((k for k in needs if f"adapters.{k}" in n), None) == library]
    assert names and all(callable(pkgutil.resolve_name(name)) for name in names)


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
    names, other = {}, make_policy()
    exec(next(block for block in code_blocks("python.md", "python") if "class Lookout" in block), names)
    policy = Policy(other.agent, names["Lookout"](other.network.shape), other.wrapper, other.task_encoder)
    frame = busy_frames()[0].select(~busy_frames()[0].ended)
    assert make_actor(policy).act(frame).value.unique().numel() > len(frame) / 2


@pytest.mark.cluster
def test_the_examples_run_in_order(tmp_path):
    """As written, but that each run stops after its first update."""
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    (tmp_path / "config.yaml").write_text("train: {max_minutes: 1.0e-9}")
    names = {}
    for block in code_blocks("python.md", "python"):
        exec(block, names)
    assert names["lives"]["policy"].unique().sort().to_list() == ["first/model_000001", "swift"]
    assert "Leaderboard" in (tmp_path / "runs" / "first" / "report.html").read_text()
