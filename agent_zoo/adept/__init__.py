"""Our agent for every game: swift's view of the world, and also teams, messages, fog and each game's targets."""

from pydantic import Field

from agent_zoo import swift
from agent_zoo.adept.reward_wrapper import AdeptRewards
from agent_zoo.registry import Agent
from agent_zoo.settings import PolicySettings
from nmmo_sim.settings import Count


class AdeptSettings(PolicySettings):
    blocks: Count = Field(2, ge=0, le=16)
    """Residual blocks in the trunk."""


AGENT = Agent(
    network=".network:Adept",
    reward_wrapper=AdeptRewards,
    overrides=swift.AGENT.overrides,
    policy_settings=AdeptSettings,
    presets=swift.AGENT.presets,
    uses_messages=True,
)
