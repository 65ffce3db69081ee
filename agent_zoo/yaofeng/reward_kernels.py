import numpy as np

from agent_zoo.core.inputs.frame_access import close_option, forbid_giving
from nmmo_common.compute.device_functions import Record, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import EXP_COLUMN, EntityColumn, NpcType

_DEFENSE_UNIT = 45  # a tool's, over the three styles
_EXPERIENCE = tuple(map(int, EXP_COLUMN.values()))


@device_function
def _worth(weights: Record, agent: Record) -> float:
    experience = 0
    for column in _EXPERIENCE:
        experience = max(experience, agent.state[column])
    gold = 0 if agent.born else agent.state[EntityColumn.GOLD.value]  # the first coin counts as gained
    return (
        weights.hp_bonus_weight * agent.state[EntityColumn.HEALTH.value]
        + weights.exp_bonus_weight * experience
        + weights.attack_bonus_weight * agent.damage_inflicted
        + weights.gold_bonus_weight * gold
    )


@device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    weights, agent = settings[0], after.agents[index]
    if not (agent.died or agent.cut_off):
        defense = weights.defense_bonus_weight * agent.defense / _DEFENSE_UNIT
        out[index] = weights.custom_bonus_scale * (
            _worth(weights, agent) - _worth(weights, before.agents[index]) + defense
        )


@device_function
def restrict(index: int, settings: np.ndarray, frame: FrameArrays, previous_actions: np.ndarray) -> None:
    agent = frame.agents[index]
    if settings[0].disable_give:
        forbid_giving(agent.masks)
    if settings[0].donot_attack_dangerous_npc:
        for option in range(agent.seen_count):
            if (
                frame.entities[frame.seen[agent.seen_start + option], EntityColumn.NPC_TYPE.value]
                > NpcType.PASSIVE.value
            ):
                close_option(agent.masks, Head.ATTACK_TARGET.value, option)


BONUS, RESTRICT = Kernel(bonus), Kernel(restrict)
