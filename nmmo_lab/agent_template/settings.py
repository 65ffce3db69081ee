"""The settings of the agent's network, which reads them from `shape.options`."""

from pydantic import Field

from agent_zoo.settings import PolicySettings
from nmmo_sim.settings import Count


class NetworkSettings(PolicySettings):
    # Each field is a flag, here --policy.view-radius. The text below it is its help.
    view_radius: Count = Field(default=4, ge=1, le=7)
    """How many tiles the network sees in each direction."""
