"""RLlib on the real game, with two policies on alternate seats: python examples/rllib_train.py [PPO|APPO|IMPALA]"""

import sys

from ray.rllib.algorithms import AlgorithmConfig, appo, impala, ppo
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec

from nmmo_lab.adapters.rllib_env import EpisodeStatisticsCallback, NmmoMultiAgentEnv
from nmmo_lab.adapters.rllib_module import NmmoModule
from nmmo_sim.vector.ray_workers import start_local_ray

POLICIES = ("even", "odd")
GAME = {"num_agents": 8, "num_npcs": 32, "num_maps": 2, "task_size": 64, "max_episode_length": 48}


def configure(name: str) -> AlgorithmConfig:
    module = RLModuleSpec(NmmoModule, model_config={"width": 32, "max_seq_len": 8})
    config = (
        {"PPO": ppo.PPOConfig, "APPO": appo.APPOConfig, "IMPALA": impala.IMPALAConfig}[name]()
        .environment(NmmoMultiAgentEnv, env_config=GAME | {"reward_wrapper": "takeru"})
        .multi_agent(policies=set(POLICIES), policy_mapping_fn=lambda agent, episode: POLICIES[agent % 2])
        .rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=dict.fromkeys(POLICIES, module)))
        .env_runners(num_env_runners=0, rollout_fragment_length=64)
        .learners(num_learners=0)
        .training(train_batch_size_per_learner=64)
        .callbacks(EpisodeStatisticsCallback)
        .reporting(min_time_s_per_iteration=0)
        .evaluation(
            evaluation_interval=1,
            evaluation_duration=1,
            evaluation_config={"env_config": GAME | {"curriculum": "heldout", "max_episode_length": 16}},
        )
    )
    return config.training(num_epochs=1, minibatch_size=64) if name == "PPO" else config


if __name__ == "__main__":
    start_local_ray(num_cpus=2)  # or ray.init() on a cluster of yours
    algorithm = configure(sys.argv[1] if len(sys.argv) > 1 else "PPO").build_algo()
    for _ in range(3):
        played = algorithm.train()["env_runners"]
        lifespans = {name: round(figures["length"], 1) for name, figures in played.get("nmmo", {}).items()}
        print(f"{played['num_env_steps_sampled_lifetime']:.0f} ticks, lifespans {lifespans}")
    algorithm.stop()
