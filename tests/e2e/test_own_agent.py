"""A user can write an agent of their own by following docs/guide/own-agent.md, command by command."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from nmmo_sim.reference.package import nmmo
from tests.helpers import ROOT, TINY, read_metrics


def code_blocks(page, heading, language):
    """Return the code blocks in one language between a heading of a guide's page and its next section."""
    text = (ROOT / "docs" / "guide" / page).read_text()
    section = text.split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def run_commands(block):
    """Run each `nmmo-lab` command of a code block in a process of its own, and return what the last one printed."""
    for line in block.splitlines():
        _, *arguments = shlex.split(line, comments=True)
        command = [sys.executable, "-m", "nmmo_lab", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_walk_through_works_as_written():
    [first_commands] = code_blocks("own-agent.md", "Writing an agent", "sh")
    [later_commands] = code_blocks("own-agent.md", "Change the rewards", "sh")
    [new_rewards] = code_blocks("own-agent.md", "Change the rewards", "python")

    run_commands(first_commands)
    Path("agent_zoo/scout/reward_wrapper.py").write_text(new_rewards)
    assert "model_0000" in run_commands(later_commands)

    policy = torch.load(max(Path("runs/scout-1").glob("model_*.pt")), weights_only=True)
    assert policy["reward_wrapper"]["explore_bonus"] == 0.05
    assert policy["shape"]["options"] == {"view_radius": 3}


def test_the_documented_lines_play_a_policy_in_real_nmmo():
    [lines] = code_blocks("agents.md", "Play a policy in nmmo", "python")
    shutil.copytree(ROOT / "policies", "policies")
    names = {}
    exec(lines.replace('"heldout"', '"heldout", num_agents=4, max_episode_length=20'), names)
    assert isinstance(names["env"], nmmo.Env)
    assert all(view["Task"].any() for view in names["observations"].values())
    assert {view["CurrentTick"] for view in names["observations"].values()} == {20}


def test_an_agent_is_found_by_folder_or_import_path_and_mixes_with_others(succeeds, refuses, monkeypatch):
    succeeds("new-agent", "roamer")
    assert "taken" in refuses("new-agent", "roamer")
    assert "cannot name" in refuses("new-agent", "my agent")
    Path("agent_zoo").rename("my_agents")
    package = Path("my_agents/roamer/__init__.py")
    package.write_text(package.read_text().replace('".network:SmallNetwork"', '"agent_zoo.takeru.network:Takeru"'))
    monkeypatch.syspath_prepend(Path.cwd())

    training_flags = (*TINY, "--train.total-timesteps", 1, "--reward-wrapper.meal-bonus", 1)
    evaluation_flags = ("pve", "-n", 1, "--env.max-episode-length", 5)
    for run, source in (("a", "my_agents/roamer/"), ("b", "my_agents.roamer")):
        succeeds("train", "-a", source, "-n", run, *training_flags)
        assert len(read_metrics(f"runs/{run}")) == 1
        assert "'roamer', cannot be found" in refuses("evaluate", f"runs/{run}", *evaluation_flags)
        succeeds("evaluate", f"runs/{run}", *evaluation_flags, "-a", source)


def test_a_folder_in_upstreams_style_is_shown_the_way_to_port_it(refuses):
    for name, code in (("plain", "class Policy: pass"), ("importing", "from pufferlib.absent import Policy")):
        Path(name).mkdir()
        Path(name, "__init__.py").write_text(code)
        assert "puffer_network" in refuses("train", "-a", name)
