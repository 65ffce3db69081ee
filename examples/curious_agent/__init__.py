"""takeru's network with two losses of its own, and a bonus for tiles that few have visited."""

from agent_zoo.registry import Agent

from .rewards import Novelty

AGENT = Agent(
    network=".network:Curious",
    reward_wrapper=Novelty,
    overrides={"train": {"update_epochs": 1}},
)
