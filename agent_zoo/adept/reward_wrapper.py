"""The settings of adept's rewards, which rules.py works out."""

from agent_zoo.rewards import CompiledRewards
from agent_zoo.swift.reward_wrapper import SwiftRewards
from nmmo_sim.settings import Number


class AdeptRewards(CompiledRewards):
    rules = "agent_zoo.adept.rules"

    class Settings(SwiftRewards.Settings):
        hit_weight: Number = 0.01
        """In a game with a goal of its own, reward for each hit on a foe, in place of aggression_cost."""
        defeat_weight: Number = 0.1
        """In such a game, reward for each foe killed."""
