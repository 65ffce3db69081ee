"""The scripts in examples/. RLlib's is in test_rllib.py."""

import runpy

import pytest

from tests.helpers import ROOT, code_blocks

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    "name",
    [
        "vector_loop",
        "supersuit_vector",
        pytest.param("pettingzoo_loop", marks=pytest.mark.slow),
        pytest.param("team_qmix", marks=pytest.mark.slow),
        pytest.param("pufferlib_vector", marks=pytest.mark.slow),
    ],
)
def test_the_example_runs_and_prints_a_count(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert int(printed.split()[0]) > 0
    assert "nan" not in printed


@pytest.mark.slow
def test_the_torchrl_example_runs_and_prints_a_count(capsys):
    with pytest.warns(UserWarning, match="PettingZoo in TorchRL"):
        runpy.run_path(str(EXAMPLES / "torchrl_rollout.py"))
    assert int(capsys.readouterr().out.split()[0]) > 0


def test_the_docs_show_the_vector_example_as_it_is():
    _docstring, _, code = (EXAMPLES / "vector_loop.py").read_text().partition("\n\n")
    assert code in code_blocks("guide/integrations.md", "python")
