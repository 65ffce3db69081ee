"""In a game that brings the dead back, no agent's shaping makes up for the death."""

import pytest

from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_sim.vector.engines import make_worlds
from tests.helpers import drive, make_policy, make_world_config


@pytest.mark.parametrize("agent", [agent for agent in BUILTIN_AGENTS if agent != "neurips23_start_kit"])
def test_an_agent_that_is_revived_pays_for_its_death_and_earns_nothing(agent):
    """The start kit is left out, since it pays for new events on any tick, even that of a death."""
    config = make_world_config(tasks=[], game="race_to_center", num_agents=16, max_episode_length=60)
    wrapper = make_policy(agent).wrapper
    rewards = []
    before = None
    for frame in drive(make_worlds(config, 1), count=1, ticks=50, driver="random"):
        if before is not None:
            rewards += wrapper.reward(before, frame)[frame.agents["revived"]].tolist()
        before = frame
    assert set(rewards) == {-1}
