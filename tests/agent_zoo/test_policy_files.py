"""Saving and loading policy files, ours and upstream's, and refusing bad ones."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import agent_zoo
import nmmo_lab
from agent_zoo.core.policies.policy_file import load_policy, policy_metadata, save_policy
from agent_zoo.registry import PUBLISHED_AGENTS
from nmmo_common.errors import UserError
from tests.helpers import RunsOnLoad, make_policy, reference, same_weights


@pytest.mark.parametrize("name", PUBLISHED_AGENTS)
def test_a_policy_survives_saving_and_needs_no_code_to_read(name):
    policy = make_policy(name, layers=2, row_width=5, use_custom_reward=False)
    save_policy(policy, Path("ünï code.pt"))
    assert torch.load("ünï code.pt", weights_only=True)["version"] == 1
    loaded = load_policy(Path("ünï code.pt"))
    assert policy_metadata(loaded) == policy_metadata(policy)
    assert same_weights(loaded.network.state_dict(), policy.network.state_dict())


@pytest.mark.parametrize(("name", "layers"), [("neurips23_start_kit", 1), ("takeru", 0), ("yaofeng", 2), ("hybrid", 1)])
def test_upstreams_checkpoints_are_described_and_converted(succeeds, refuses, name, layers):
    theirs = reference("agents", f"{name}.pt")
    facts = yaml.safe_load(succeeds("inspect", theirs))
    assert (facts["agent"], facts["shape"]["lstm_layers"], facts["shape"]["width"]) == (name, layers, 32)
    succeeds("import", theirs, "new.pt")
    assert yaml.safe_load(succeeds("inspect", "new.pt")) == facts | {"format": "nmmo-lab policy 1"}
    assert same_weights(torch.load("new.pt", weights_only=True)["weights"], load_policy(theirs).network.state_dict())
    assert "already exists" in refuses("import", theirs, "new.pt")


@pytest.mark.slow
def test_upstreams_checkpoint_loads_without_its_libraries():
    code = "import sys, agent_zoo; agent_zoo.load(sys.argv[1]); print({'pufferlib', 'gym', 'nmmo'} & set(sys.modules))"
    imported = subprocess.check_output([sys.executable, "-c", code, reference("agents", "yaofeng.pt")], text=True)
    assert imported == "set()\n"


@pytest.mark.slow
def test_upstreams_policy_plays_only_with_upstreams_task_vectors(succeeds, refuses):
    Path("pool").mkdir()
    shutil.copy(reference("agents", "takeru.pt"), "pool")
    message = refuses("evaluate", "pool", "pve", "-n", 1)
    assert "takeru.pt" in message
    assert "-t" in message
    succeeds("evaluate", "pool", "pve", "-n", 1, "-t", reference("tasks", "heldout_task_with_embedding.pkl"))


def with_entries(**changes):
    """Return a function that writes a good policy file with these entries changed."""

    def write(path):
        save_policy(make_policy(), path)
        torch.save(torch.load(path, weights_only=True) | changes, path)

    return write


def write_cut_short(path):
    save_policy(make_policy(), path)
    path.write_bytes(path.read_bytes()[:5000])


def write_not_finite(path):
    policy = make_policy()
    policy.network.value.bias.data.fill_(float("nan"))
    save_policy(policy, path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no policy file"),
        (lambda path: path.write_text("hello"), "not a policy file"),
        (write_cut_short, "cut short"),
        (lambda path: torch.save({"weights": torch.zeros(3)}, path), "not an nmmo-lab policy file"),
        (lambda path: torch.save(torch.nn.Linear(2, 2), path), "none of upstream's"),
        (lambda path: torch.save(RunsOnLoad(), path), "not a policy file"),
        (lambda path: torch.save({"format": "nmmo-lab policy", "x": RunsOnLoad()}, path), "not a policy file"),
        (with_entries(version=4), "version 4"),
        (with_entries(agent="lost"), "'lost', cannot be found"),
        (with_entries(agent="yaofeng"), "does not fit"),
        (write_not_finite, "not finite"),
    ],
)
def test_a_bad_file_is_named_and_not_run(refuses, write, message):
    write(Path("bad.pt"))
    output = refuses("inspect", "bad.pt")
    assert "bad.pt" in output
    assert message in output
    assert not Path("marker").exists()


def test_a_policy_file_cannot_make_code_be_imported(refuses):
    Path("trap").mkdir()
    Path("trap/__init__.py").write_text("open('marker', 'w').close()")
    for name in ("trap", "./trap", "../trap"):
        with_entries(agent=name)(Path("bad.pt"))
        assert "cannot be found" in refuses("inspect", "bad.pt")
    assert not Path("marker").exists()


def test_a_loaded_policy_plays_whole_episodes_in_real_nmmo():
    save_policy(make_policy("yaofeng", layers=2), Path("policy.pt"))
    env = nmmo_lab.nmmo_env("heldout", num_agents=6, num_maps=1, task_size=16, max_episode_length=30)
    agent = agent_zoo.load("policy.pt", seed=0)
    first_values = []
    for _ in range(2):
        observations, _ = env.reset(seed=1)
        agent.reset()
        first_values.append(agent.predict(observations).value)
        while env.agents:
            actions = agent.act(observations)
            for agent_id, action in actions.items():
                masks = observations[agent_id]["ActionTargets"]
                assert all(masks[name][key][option] for name in masks for key, option in action[name].items())
            observations, *_ = env.step(actions)
    np.testing.assert_array_equal(*first_values)  # So `reset` forgot the first episode.


def test_a_task_observation_of_another_width_is_refused():
    save_policy(make_policy(), Path("policy.pt"))
    observations, _ = nmmo_lab.parallel_env("heldout", num_agents=2, num_maps=1, task_size=32).reset(seed=1)
    with pytest.raises(UserError, match="32 wide, and this policy's is 16"):
        agent_zoo.load("policy.pt").act(observations)
