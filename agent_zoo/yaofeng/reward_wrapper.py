"""The settings of yaofeng's rewards, which reward_kernels.py computes."""

from agent_zoo.rewards import CompiledRewards, GivingSettings
from nmmo_sim.settings import Number

PUBLISHED_REWARDS = {
    "hp_bonus_weight": 0.03,
    "exp_bonus_weight": 0.002,
    "defense_bonus_weight": 0.04,
    "attack_bonus_weight": 0.0,
    "gold_bonus_weight": 0.001,
    "custom_bonus_scale": 0.1,
    "disable_give": True,
    "donot_attack_dangerous_npc": True,
}


class YaofengRewards(CompiledRewards):
    """Rewards for health, experience, gold and defense, and a filter against giving and against dangerous NPCs."""

    kernel_module = "agent_zoo.yaofeng.reward_kernels"

    class Settings(GivingSettings):
        hp_bonus_weight: Number = 0.0
        """Reward for each point of health gained, and penalty for each lost."""
        exp_bonus_weight: Number = 0.0
        """Reward for each point of experience in the most practised skill."""
        defense_bonus_weight: Number = 0.0
        """Reward on every tick for each 45 points of equipped defense."""
        attack_bonus_weight: Number = 0.0
        """Reward for each point of damage inflicted."""
        gold_bonus_weight: Number = 0.0
        """Reward for each piece of gold gained, and penalty for each lost."""
        custom_bonus_scale: Number = 1.0
        """A factor on all of the above."""
        donot_attack_dangerous_npc: bool = True
        """Never attack neutral or aggressive NPCs."""
