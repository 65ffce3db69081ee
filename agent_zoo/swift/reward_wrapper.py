"""The settings of swift's rewards, which reward_kernels.py computes."""

from agent_zoo.rewards import CompiledRewards
from agent_zoo.settings import WrapperSettings
from nmmo_sim.settings import Number


class SwiftRewards(CompiledRewards):
    """Small rewards for getting on in the game, whatever the task, and the filter of action_filter.py."""

    kernel_module = "agent_zoo.swift.reward_kernels"

    class Settings(WrapperSettings):
        task_weight: Number = 3.0
        """Reward for the whole task."""
        alive_weight: Number = 0.002
        """Reward for each tick lived."""
        needs_weight: Number = 0.1
        """Reward for filling health, food or water from empty; emptying it costs the same."""
        skill_weight: Number = 0.6
        """Reward for taking one skill to the top."""
        kill_weight: Number = 0.06
        """Reward for each NPC killed, times the root of its level."""
        gold_weight: Number = 0.1
        """Reward for a gain of 1 in the root of the gold held."""
        gear_weight: Number = 0.003
        """Reward for each point of defense put on."""
        depth_weight: Number = 0.02
        """Reward for each tile nearer the middle than ever before."""
        novelty_weight: Number = 0.02
        """Reward for each kind of event that is new to the agent."""
        trade_weight: Number = 0.0
        """Reward for each sale and each purchase."""
        aggression_cost: Number = 0.02
        """Cost of each hit on another agent."""
