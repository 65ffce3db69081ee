"""The march to the centre, with `policy.march_tick`.

The NPCs near the centre kill an agent who comes alone, but a crowd can kill them. An **escort** is an agent that has
already worn what its own task asks for, and so has no score left to lose. From the tick of the march, it is shown an
explorer's goal in place of its own. The explorers, whose tasks do lead to the centre, wait and then follow the escorts.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function

HEAD_START = 300  # The ticks for which the escorts fight the NPCs before the explorers follow.
MARCHER = np.dtype([("has_worn_goal", "i8")], align=True)  # What an agent remembers for the march.


@device_function
def is_escort(agent: Record, goal: Record, needs: Record, march_tick: int, marcher: Record) -> bool:
    """Remember whether the agent has worn all that its goal asks for, and return whether it is marching for that."""
    if agent.born:
        marcher.has_worn_goal = 0
    wears_goal = (goal.equip or goal.arm) and needs.worn > 0.9  # The fractions of five pieces need not add up to 1.
    if wears_goal:
        marcher.has_worn_goal = 1
    return marcher.has_worn_goal == 1 and agent.tick >= march_tick


@device_function
def set_out_at(tick: int, agent: Record, needs: Record) -> None:
    """Keep an agent that will go to the centre in training until this tick and no longer, however fit it is."""
    if agent.tick < tick:
        needs.trained = agent.tick / tick
        needs.prey_level = 1
    else:
        needs.trained = 1
        needs.prey_level = 0
