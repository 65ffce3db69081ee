"""The baseline of the NeurIPS 2023 competition: plain encoders and one LSTM layer. Start with network.py."""

from agent_zoo.neurips23_start_kit.reward_wrapper import StartKitRewards
from agent_zoo.registry import PUBLISHED_PRESETS, Agent

AGENT = Agent(
    network=".network:StartKit",
    reward_wrapper=StartKitRewards,
    presets=PUBLISHED_PRESETS,
    overrides={"reward_wrapper": {"heal_bonus_weight": 0.03, "explore_bonus_weight": 0.01}},
)
