"""Three training iterations of RLlib on a small game, with two policies on alternate seats.

Run it as `python examples/rllib_train.py [PPO|APPO|IMPALA]`.
"""

import sys
from typing import Any

from ray.rllib.algorithms import AlgorithmConfig, appo, impala, ppo
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec

from nmmo_lab.adapters.rllib_env import EpisodeStatisticsCallback, NmmoMultiAgentEnv
from nmmo_lab.adapters.rllib_module import NmmoModule
from nmmo_sim.vector.ray_workers import start_local_ray

CONFIG_CLASSES = {"PPO": ppo.PPOConfig, "APPO": appo.APPOConfig, "IMPALA": impala.IMPALAConfig}
POLICIES = ("even", "odd")
BATCH_TICKS = 64

# An `env_config` holds the keywords of `nmmo_lab.parallel_env`.
SMALL_GAME = {"num_agents": 8, "num_npcs": 32, "num_maps": 2, "task_size": 64}
TRAINING_ENV = {**SMALL_GAME, "max_episode_length": 48, "reward_wrapper": "takeru"}
EVALUATION_ENV = {**SMALL_GAME, "max_episode_length": 16, "curriculum": "heldout"}


def policy_of(agent_id: int, episode: Any) -> str:
    """Return the name of the policy that plays an agent."""
    return POLICIES[agent_id % 2]


def configure(algorithm_name: str) -> AlgorithmConfig:
    """Return the config of PPO, APPO or IMPALA, which samples and learns in this process."""
    module = RLModuleSpec(NmmoModule, model_config={"width": 32, "max_seq_len": 8})
    modules = MultiRLModuleSpec(rl_module_specs=dict.fromkeys(POLICIES, module))
    config = (
        CONFIG_CLASSES[algorithm_name]()
        .environment(NmmoMultiAgentEnv, env_config=TRAINING_ENV)
        .multi_agent(policies=set(POLICIES), policy_mapping_fn=policy_of)
        .rl_module(rl_module_spec=modules)
        .env_runners(num_env_runners=0, rollout_fragment_length=BATCH_TICKS)
        .learners(num_learners=0)
        .training(train_batch_size_per_learner=BATCH_TICKS)
        .callbacks(EpisodeStatisticsCallback)
        .reporting(min_time_s_per_iteration=0)
        .evaluation(evaluation_interval=1, evaluation_duration=1, evaluation_config={"env_config": EVALUATION_ENV})
    )
    if algorithm_name == "PPO":
        config = config.training(num_epochs=1, minibatch_size=BATCH_TICKS)
    return config


def main() -> None:
    algorithm_name = sys.argv[1] if len(sys.argv) > 1 else "PPO"
    start_local_ray(num_cpus=2)  # On a cluster of your own, call ray.init() instead.
    algorithm = configure(algorithm_name).build_algo()

    for _ in range(3):
        metrics = algorithm.train()["env_runners"]
        ticks = metrics["num_env_steps_sampled_lifetime"]
        # EpisodeStatisticsCallback logs each policy's lives under "nmmo", once one has ended.
        lifespans = {policy: round(lives["length"], 1) for policy, lives in metrics.get("nmmo", {}).items()}
        print(f"{ticks:.0f} ticks, lifespans {lifespans}")
    algorithm.stop()


if __name__ == "__main__":
    main()
