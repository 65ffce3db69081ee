"""RLlib on our environment and module, with the config of examples/rllib_train.py.

Ray is imported inside the tests, so that collecting them stays quick where they are not run.
"""

import runpy
import site
import subprocess
import sys

import numpy as np
import pytest

from nmmo_sim.actions import Head
from tests.helpers import ROOT

pytestmark = pytest.mark.loopback

EXAMPLE = ROOT / "examples" / "rllib_train.py"
POLICIES = {"even", "odd"}
TRAINING_EPISODE_LENGTH = 48
EVALUATION_EPISODE_LENGTH = 16


def example_config(algorithm_name="PPO"):
    return runpy.run_path(str(EXAMPLE))["configure"](algorithm_name)


def env_runner(config, **options):
    from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

    return MultiAgentEnvRunner(config, **options)


def weight_of(algorithm, policy, name):
    return algorithm.learner_group.get_weights()[policy][name].copy()


@pytest.fixture
def local_ray(monkeypatch, tmp_path):
    from nmmo_sim.vector.ray_workers import start_local_ray

    ray = start_local_ray(num_cpus=2, ignore_reinit_error=True)
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path), raising=False)
    monkeypatch.setattr("ray.rllib.algorithms.algorithm.DEFAULT_STORAGE_PATH", str(tmp_path), raising=False)
    yield ray
    ray.shutdown()


def watch_training_ticks(monkeypatch):
    """Check that every action is legal, and return a list that gets each training tick's (agent steps, deaths)."""
    from nmmo_lab.adapters.rllib_env import NmmoMultiAgentEnv

    step = NmmoMultiAgentEnv.step
    ticks = []

    def watched_step(env, actions):
        arena = env._env._arena
        legal = arena.acting.legal()
        for row, agent in enumerate(env._env.agents):
            assert all(legal[head][row, actions[agent][head]] for head in Head)
        results = step(env, actions)
        _, _, terminated, _, _ = results
        if arena.settings.max_episode_length == TRAINING_EPISODE_LENGTH:
            ticks.append((len(actions), sum(terminated[agent] for agent in actions)))
        return results

    monkeypatch.setattr(NmmoMultiAgentEnv, "step", watched_step)
    return ticks


def train_until_both_policies_have_a_loss(algorithm):
    """Return the last result, after at least two. APPO and IMPALA learn on another thread, and report when it has."""
    with_finite_loss = set()
    for iteration in range(20):
        result = algorithm.train()
        for policy, metrics in result.get("learners", {}).items():
            if np.isfinite(metrics.get("total_loss", np.nan)):
                with_finite_loss.add(policy)
        if iteration > 0 and with_finite_loss >= POLICIES:
            return result
    raise AssertionError(f"Only these policies had a finite loss: {with_finite_loss}")


@pytest.mark.parametrize("algorithm_name", ["PPO", "APPO", "IMPALA"])
def test_it_trains_two_policies_while_agents_die_and_counts_steps_rightly(local_ray, algorithm_name, monkeypatch):
    algorithm = example_config(algorithm_name).build_algo()
    ticks = watch_training_ticks(monkeypatch)
    before = {policy: weight_of(algorithm, policy, "network.own.weight") for policy in POLICIES}
    try:
        result = train_until_both_policies_have_a_loss(algorithm)
        after = {policy: weight_of(algorithm, policy, "network.own.weight") for policy in POLICIES}
    finally:
        algorithm.stop()

    for policy in POLICIES:
        assert np.isfinite(after[policy]).all()
        assert not np.array_equal(before[policy], after[policy])

    sampled = result["env_runners"]
    agent_steps, deaths = np.sum(ticks, axis=0)
    assert sampled["num_env_steps_sampled_lifetime"] == len(ticks)
    assert sum(sampled["num_agent_steps_sampled_lifetime"].values()) == agent_steps < 8 * len(ticks)
    assert sum(sampled["nmmo"][policy]["lives"] for policy in POLICIES) >= deaths > 0
    assert sampled["nmmo"]["odd"]["length"] > EVALUATION_EPISODE_LENGTH
    assert result["evaluation"]["env_runners"]["nmmo"]["odd"]["length"] <= EVALUATION_EPISODE_LENGTH


@pytest.mark.cluster
def test_it_trains_with_tokens_and_logs_the_game(local_ray):
    game = {"game": "comm_together", "team_size": 4, "max_episode_length": 20, "num_npcs": 256}
    algorithm = example_config().environment(env_config=game).evaluation(evaluation_interval=None).build_algo()
    token_head = "network.heads.12.weight"
    before = weight_of(algorithm, "odd", token_head)
    result = algorithm.train()
    after = weight_of(algorithm, "odd", token_head)
    algorithm.stop()

    assert np.isfinite(after).all()
    assert not np.array_equal(before, after)
    logged = result["env_runners"]["nmmo_games"]["comm_together"]
    assert logged == {"length": 20, "decided": 0, "won_by/odd": 0, "won_by/even": 0}


def test_the_example_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # RLlib writes to ~/ray_results.
    assert "192 ticks, lifespans {" in subprocess.check_output([sys.executable, EXAMPLE], text=True)


def first_games(runner_index=1, config_seed=None, rllib_seed=None):
    """Return what agent 1 first sees in each of the two environments of a runner, once RLlib has checked them."""
    config = example_config().environment(env_config={"seed": config_seed}).debugging(seed=rllib_seed)
    runner = env_runner(config.env_runners(num_envs_per_env_runner=2), worker_index=runner_index)
    episodes = runner.sample(num_timesteps=2, random_actions=True)
    runner.stop()
    observations = [episode.get_observations(0)[1] for episode in episodes]
    return [observation["Entity"].tobytes() + observation["Tile"].tobytes() for observation in observations]


@pytest.mark.parametrize("kind_of_seed", ["config_seed", "rllib_seed"])
def test_a_seed_repeats_its_games_and_each_copy_plays_its_own(kind_of_seed):
    games = first_games(**{kind_of_seed: 1})
    assert first_games(**{kind_of_seed: 1}) == games
    of_another_runner = first_games(runner_index=2, **{kind_of_seed: 1})
    of_another_seed = first_games(**{kind_of_seed: 2})
    assert len({*games, *of_another_runner, *of_another_seed}) == 6


def test_without_a_seed_no_game_is_repeated():
    assert len({*first_games(), *first_games()}) == 4


@pytest.mark.cluster
def test_a_policy_whose_agents_died_early_is_logged_as_having_lost():
    """RLlib cuts an episode into parts, and its last part may have forgotten those agents."""
    game = {"game": "protect_the_king", "num_agents": 6, "team_size": 2, "max_episode_length": 200, "seed": 1}
    first_team = [1, 2]
    config = example_config().environment(env_config=game)
    config = config.multi_agent(policy_mapping_fn=lambda agent, episode: "odd" if agent in first_team else "even")
    runner = env_runner(config)

    first_team_won = []
    was_forgotten = False
    while not (was_forgotten and any(first_team_won)) and len(first_team_won) < 30:
        part = runner.sample(num_timesteps=1, random_actions=True)[0]
        if part.is_done:
            last_info = next(iter(part.get_infos(-1).values()))
            first_team_won.append(last_info["result"]["winners"] == first_team)
            was_forgotten |= part.agent_ids.isdisjoint(first_team)
    logged = runner.metrics.peek(("nmmo_games", "protect_the_king"))
    runner.stop()
    assert was_forgotten
    assert logged["won_by/odd"] == pytest.approx(np.mean(first_team_won))


def test_local_workers_look_for_the_users_packages_where_we_do(local_ray):
    user_base_in_worker = local_ray.remote(lambda: __import__("site").getuserbase())
    assert local_ray.get(user_base_in_worker.remote()) == site.getuserbase()
