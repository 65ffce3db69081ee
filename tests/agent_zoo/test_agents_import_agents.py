"""One agent of the user's own can import another, wherever the two are kept."""

import subprocess
import sys
from pathlib import Path

import pytest

from agent_zoo.registry import find_agent
from tests.helpers import TINY, code_blocks, final_weights

SMALL = (*TINY, "-c", "heldout", "--train.total-timesteps", "1")


def write_ranger(folder, prefix):
    """Write the guide's agent into a folder. It imports scout as `prefix` followed by that name."""
    [code] = [block for block in code_blocks("guide/own-agent.md", "python") if "class Deeper" in block]
    package = prefix if prefix == ".." else prefix.removesuffix(".")
    code = code.replace("from agent_zoo import scout", f"from {package} import scout" if package else "import scout")
    code = code.replace("agent_zoo.scout", f"{prefix}scout")
    Path(folder, "ranger").mkdir()
    Path(folder, "ranger", "__init__.py").write_text(code)


@pytest.mark.parametrize(
    ("folder", "prefix", "source"),
    [
        ("agent_zoo", "agent_zoo.", "ranger"),
        ("agent_zoo", "..", "agent_zoo/ranger"),
        ("elsewhere/agent_zoo", "agent_zoo.", "elsewhere/agent_zoo/ranger"),
        ("kept", "", "kept/ranger"),
        ("kept", "kept.", "kept/ranger"),
        ("kept", "..", "kept.ranger"),
    ],
)
def test_it_is_found_and_an_edit_of_the_other_is_run_and_changes_its_hash(succeeds, folder, prefix, source):
    succeeds("new-agent", "scout")
    Path(folder).parent.mkdir(exist_ok=True)
    Path("agent_zoo").rename(folder)
    write_ranger(folder, prefix)
    before = find_agent(source)
    assert before.network_class().__mro__[1].__name__ == "SmallNetwork"

    network = Path(folder, "scout", "network.py")
    network.write_text(f"{network.read_text()}\nSmallNetwork.edited = True\n")
    after = find_agent(source)
    assert after.network_class().edited
    assert after.code != before.code


def test_an_agent_that_borrows_a_network_starts_from_the_lenders_policy(succeeds):
    succeeds("new-agent", "scout")
    Path("agent_zoo/twin").mkdir()
    Path("agent_zoo/twin/__init__.py").write_text(
        "from dataclasses import replace\nfrom ..scout import AGENT\n"
        "AGENT = replace(AGENT, network='agent_zoo.scout.network:SmallNetwork')"
    )
    succeeds("train", "-a", "scout", "-n", "first", *SMALL)
    succeeds("train", "-a", "twin", "-n", "second", "--init-from", "runs/first", *SMALL)
    assert final_weights("runs/first").keys() == final_weights("runs/second").keys()


@pytest.mark.slow
def test_the_guides_agent_trains_and_is_evaluated_in_new_processes(succeeds):
    succeeds("new-agent", "scout")
    write_ranger("agent_zoo", "agent_zoo.")
    evaluate = ("evaluate", "runs/run", "pve", "-n", "2", "--jobs", "2", "--env.max-episode-length", "5")
    for command in (("train", "-a", "ranger", "-n", "run", *SMALL), evaluate):
        # As under the installed command, the working folder is not on the import path.
        subprocess.run([sys.executable, "-P", "-m", "nmmo_lab", *command], check=True)
    assert "second.weight" in final_weights("runs/run")
    assert list(Path("runs/run").glob("eval_*.json"))
