"""The kernels of yaofeng's reward shaping and action filter."""

import numpy as np

from agent_zoo.core.inputs.frame_access import close_option, forbid_giving, seen_row
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import EXP_COLUMN, EntityColumn, NpcType

_DEFENSE_UNIT = 45  # A tool's defense, summed over the three styles.
_EXPERIENCE_COLUMNS = tuple(int(column) for column in EXP_COLUMN.values())


@device_function
def _worth(weights: Record, agent: Record) -> float:
    """Return the weighted sum of all that the agent is paid for gaining. Only its best skill counts."""
    experience = 0
    for column in _EXPERIENCE_COLUMNS:
        experience = max(experience, agent.state[column])
    # As published, the coin that an agent is born with counts as gained.
    gold = 0 if agent.born else agent.state[EntityColumn.GOLD.value]
    return (
        weights.hp_bonus_weight * agent.state[EntityColumn.HEALTH.value]
        + weights.exp_bonus_weight * experience
        + weights.attack_bonus_weight * agent.damage_inflicted
        + weights.gold_bonus_weight * gold
    )


@device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    """Pay for the change in an agent's worth, and for its equipped defense, except when it dies or is cut off."""
    weights = settings[0]
    agent = after.agents[index]
    if not (agent.died or agent.revived or agent.cut_off):
        gain = _worth(weights, agent) - _worth(weights, before.agents[index])
        defense = weights.defense_bonus_weight * agent.defense / _DEFENSE_UNIT
        out[index] = weights.custom_bonus_scale * (gain + defense)


@device_function
def restrict(index: int, settings: np.ndarray, frame: FrameArrays, previous_actions: np.ndarray) -> None:
    """Close giving, and attacks on the NPCs that fight back."""
    agent = frame.agents[index]
    if settings[0].disable_give:
        forbid_giving(agent.masks)
    if settings[0].donot_attack_dangerous_npc:
        for option in range(agent.seen_count):
            npc_type = frame.entities[seen_row(frame, agent, option), EntityColumn.NPC_TYPE.value]
            if npc_type > NpcType.PASSIVE.value:
                close_option(agent.masks, Head.ATTACK_TARGET.value, option)


BONUS = Kernel(bonus)
RESTRICT = Kernel(restrict)
