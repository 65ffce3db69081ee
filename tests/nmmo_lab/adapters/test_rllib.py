import runpy
import site
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.loopback
EXAMPLE = ROOT / "examples" / "rllib_train.py"


@pytest.fixture
def configure(monkeypatch, tmp_path):
    from nmmo_sim.vector.ray_workers import start_local_ray

    ray = start_local_ray(num_cpus=2, ignore_reinit_error=True)
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path), raising=False)
    monkeypatch.setattr("ray.rllib.algorithms.algorithm.DEFAULT_STORAGE_PATH", str(tmp_path), raising=False)
    yield runpy.run_path(str(EXAMPLE))["configure"]
    ray.shutdown()


@pytest.mark.parametrize("name", ["PPO", "APPO", "IMPALA"])
def test_it_trains_two_policies_while_agents_die_and_counts_steps_rightly(configure, name, monkeypatch):
    from nmmo_lab.adapters.rllib_env import NmmoMultiAgentEnv
    from nmmo_sim.actions import HEADS

    algorithm, step, played = configure(name).build_algo(), NmmoMultiAgentEnv.step, []

    def counted_step(env, actions):
        legal = env._env._arena.acting.legal()
        assert all(
            legal[head][row, actions[agent][head]]
            for row, agent in enumerate(env._env.agents)
            for head in range(len(HEADS))
        )
        results = step(env, actions)
        if env._env._settings.max_episode_length == 48:
            played.append((len(actions), sum(results[2][agent] for agent in actions)))
        return results

    def weights():
        return {
            policy: algorithm.learner_group.get_weights()[policy]["network.own.weight"].copy()
            for policy in ("even", "odd")
        }

    monkeypatch.setattr(NmmoMultiAgentEnv, "step", counted_step)
    before, losses = weights(), {}
    for iteration in range(20):  # the last two learn on another thread, and report when it has
        result = algorithm.train()
        losses |= {
            p: f["total_loss"]
            for p, f in result.get("learners", {}).items()
            if np.isfinite(f.get("total_loss", np.nan))
        }
        if iteration and losses.keys() >= before.keys():
            break
    after = weights()
    algorithm.stop()

    assert losses.keys() >= before.keys()
    assert all(
        np.isfinite(after[policy]).all() and not np.array_equal(before[policy], after[policy]) for policy in before
    )
    sampled, (agent_steps, deaths) = result["env_runners"], np.sum(played, axis=0)
    assert sampled["num_env_steps_sampled_lifetime"] == len(played)
    assert sum(sampled["num_agent_steps_sampled_lifetime"].values()) == agent_steps < 8 * len(played)
    assert sum(sampled["nmmo"][policy]["lives"] for policy in before) >= deaths > 0
    assert sampled["nmmo"]["odd"]["length"] > 16 >= result["evaluation"]["env_runners"]["nmmo"]["odd"]["length"]


@pytest.mark.cluster
def test_it_trains_with_tokens_and_logs_the_game(configure):
    game = {"game": "comm_together", "team_size": 4, "max_episode_length": 20, "num_npcs": 256}
    config = configure("PPO").environment(env_config=game).evaluation(evaluation_interval=None)
    algorithm = config.build_algo()
    before = algorithm.learner_group.get_weights()["odd"]["network.heads.12.weight"].copy()
    result = algorithm.train()
    after = algorithm.learner_group.get_weights()["odd"]["network.heads.12.weight"]
    algorithm.stop()
    assert np.isfinite(after).all() and not np.array_equal(before, after)
    logged = result["env_runners"]["nmmo_games"]["comm_together"]
    assert logged == {"length": 20, "decided": 0, "won_by/odd": 0, "won_by/even": 0}


def test_the_example_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # RLlib writes ~/ray_results
    assert "192 ticks, lifespans {" in subprocess.check_output([sys.executable, EXAMPLE], text=True)


def first_games(runner=1, seed=None, rllib_seed=None):
    """What agent 1 first sees in each of the two environments of a runner, once RLlib has checked them."""
    from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

    example = runpy.run_path(str(EXAMPLE))
    config = example["configure"]("PPO").environment(env_config={"seed": seed}).debugging(seed=rllib_seed)
    made = MultiAgentEnvRunner(config.env_runners(num_envs_per_env_runner=2), worker_index=runner)
    games = made.sample(num_timesteps=2, random_actions=True)
    made.stop()
    return [
        game.get_observations(0)[1]["Entity"].tobytes() + game.get_observations(0)[1]["Tile"].tobytes()
        for game in games
    ]


@pytest.mark.parametrize("setting", ["seed", "rllib_seed"])
def test_each_copy_plays_its_own_game_and_the_seed_counts(setting):
    games = first_games(**{setting: 1})
    assert first_games(**{setting: 1}) == games
    assert len({*games, *first_games(runner=2, **{setting: 1}), *first_games(**{setting: 2})}) == 6


@pytest.mark.cluster
def test_a_policy_whose_agents_died_early_is_logged_as_having_lost():
    from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

    game = {"game": "protect_the_king", "num_agents": 6, "team_size": 2, "max_episode_length": 200, "seed": 1}
    config = runpy.run_path(str(EXAMPLE))["configure"]("PPO").environment(env_config=game)
    runner = MultiAgentEnvRunner(config.multi_agent(policy_mapping_fn=lambda a, _: "odd" if a < 3 else "even"))
    wins, forgotten = [], False
    while not (forgotten and any(wins)) and len(wins) < 30:
        part = runner.sample(num_timesteps=1, random_actions=True)[0]
        if part.is_done:
            winners = next(iter(part.get_infos(-1).values()))["result"]["winners"]
            wins, forgotten = [*wins, winners == [1, 2]], forgotten or not {1, 2} & part.agent_ids
    logged = runner.metrics.peek(("nmmo_games", "protect_the_king"))
    runner.stop()
    assert forgotten and logged["won_by/odd"] == pytest.approx(np.mean(wins))


def test_without_a_seed_no_game_is_repeated():
    assert len({*first_games(), *first_games()}) == 4


def test_local_workers_look_for_the_users_packages_where_we_do(configure):
    import ray

    assert ray.get(ray.remote(lambda: __import__("site").getuserbase()).remote()) == site.getuserbase()
