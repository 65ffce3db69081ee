"""The kernels of takeru's reward shaping and action filter."""

import numpy as np

from agent_zoo.core.inputs.frame_access import forbid_giving
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.frame import FrameArrays


@device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    """Pay for new kinds of event, except when it dies or is cut off."""
    weights = settings[0]
    agent = after.agents[index]
    if not (agent.died or agent.revived or agent.cut_off):
        out[index] = weights.explore_bonus_weight * min(agent.new_events, weights.clip_unique_event)


@device_function
def restrict(index: int, settings: np.ndarray, frame: FrameArrays, previous_actions: np.ndarray) -> None:
    if settings[0].disable_give:
        forbid_giving(frame.agents[index].masks)


BONUS = Kernel(bonus)
RESTRICT = Kernel(restrict)
