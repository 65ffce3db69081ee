"""Our own agent: a small recurrent network on features relative to the agent, built to learn on a CPU.

Start with fields.py, which names the features, and network.py. The observer computes them with features.py, which draws
on stats.py for fights, routes.py for walks and rows.py for what a head can point at. reward_kernels.py has the shaping.
"""

from agent_zoo.registry import Agent
from agent_zoo.swift.reward_wrapper import SwiftRewards

AGENT = Agent(
    network=".network:Swift",
    observer=".observer:SwiftObserver",
    observation_store=".store:FeatureStore",
    reward_wrapper=SwiftRewards,
    overrides={
        "run": {"curriculum": "training_balanced"},
        "env": {"resilient_population": 0},
        "train": {
            # In runs of 2M steps, Muon at a high rate scored a few points more than Adam did.
            "optimizer": "muon",
            "learning_rate": 4e-3,
            # Agents lived longer than with 0.99, for about the same progress on their tasks.
            "gamma": 0.997,
            # In runs of 2M steps, 0.5 scored more than 0.25, 0.75 and 0.9.
            "gae_lambda": 0.5,
            # A second epoch gained nothing for the same time.
            "update_epochs": 1,
            "clip_coef": 0.2,
            "clip_vloss": False,
            "ent_coef": 0.0005,
            "vf_coef": 1.0,
            "batch_size": 32768,
            "batch_rows": 128,
            "bptt_horizon": 16,
            "num_envs": 12,
        },
        # swift's rows have a fixed width, so hidden_size sets only that of the LSTM.
        "policy": {"input_size": 192, "hidden_size": 64},
        "reward_wrapper": {"early_stop_agent_num": 12},
    },
    presets={
        "gpu": {
            "train": {
                "num_envs": 256,
                "stagger_episodes": True,
                "batch_size": 196_608,
                "batch_rows": 2048,
                "bptt_horizon": 8,
                "total_timesteps": 180_000_000,
                "learning_rate": 2e-3,
                "gae_lambda": 0.7,
                "ent_coef": 0.003,
                "bf16": True,
            }
        }
    },
)
