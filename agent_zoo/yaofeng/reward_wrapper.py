import numpy as np

from agent_zoo.rewards import GivingSettings, RewardWrapper, forbid_giving
from nmmo_sim.actions import Head, Legal
from nmmo_sim.frame import Frame
from nmmo_sim.game import EXP_COLUMN, EntityColumn, NpcType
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
_DEFENSE_UNIT = 45  # a tool's, over the three styles


class YaofengRewards(RewardWrapper):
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

    def _worth(self, frame: Frame) -> np.ndarray:
        agents, settings = frame.agents, self.settings
        state = agents["state"].astype(float)
        gold = state[:, EntityColumn.GOLD] * ~agents["born"]  # the first coin counts as gained
        return (
            settings.hp_bonus_weight * state[:, EntityColumn.HEALTH]
            + settings.exp_bonus_weight * state[:, list(EXP_COLUMN.values())].max(axis=1)
            + settings.attack_bonus_weight * agents["damage_inflicted"]
            + settings.gold_bonus_weight * gold
        )

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        defense = self.settings.defense_bonus_weight * after.agents["defense"] / _DEFENSE_UNIT
        return self.settings.custom_bonus_scale * (self._worth(after) - self._worth(before) + defense) * ~after.ended

    def restrict(self, frame: Frame, legal: Legal, previous_actions: np.ndarray) -> None:
        if self.settings.disable_give:
            forbid_giving(legal)
        if self.settings.donot_attack_dangerous_npc:
            agent, option, entities = frame.in_view()
            legal[Head.ATTACK_TARGET][agent, option] &= entities[:, EntityColumn.NPC_TYPE] <= NpcType.PASSIVE
