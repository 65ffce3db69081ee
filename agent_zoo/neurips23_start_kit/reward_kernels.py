"""The kernels of the start kit's reward shaping and action filter."""

import numpy as np

from agent_zoo.core.inputs.frame_access import close_option
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import PRICES


@device_function
def bonus(index: int, settings: np.ndarray, before: FrameArrays, after: FrameArrays, out: np.ndarray) -> None:
    """Pay for new kinds of event, and for a tick on which food and water restored health."""
    weights = settings[0]
    agent = after.agents[index]
    novelty = weights.explore_bonus_weight * min(agent.new_events, weights.clip_unique_event)
    has_healed = agent.health_restore > 0 and not agent.died
    out[index] = novelty + (weights.heal_bonus_weight if has_healed else 0.0)


@device_function
def restrict(index: int, settings: np.ndarray, frame: FrameArrays, previous_actions: np.ndarray) -> None:
    """Close the selling price that the agent chose on the last tick."""
    price = previous_actions[index, Head.SELL_PRICE.value]
    if 0 <= price < PRICES:
        close_option(frame.agents[index].masks, Head.SELL_PRICE.value, price)


BONUS = Kernel(bonus)
RESTRICT = Kernel(restrict)
