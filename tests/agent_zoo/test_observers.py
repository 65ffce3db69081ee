"""Which observer and store an agent gets, and that a store gives back what was observed."""

from dataclasses import replace

import pytest
import torch

from agent_zoo.adept.network import Adept
from agent_zoo.adept.observer import AdeptObserver
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.inputs.store import FrameStore
from agent_zoo.registry import Agent
from agent_zoo.swift.network import Swift
from agent_zoo.swift.observer import SwiftObserver
from agent_zoo.swift.store import FeatureStore
from agent_zoo.takeru.network import Takeru
from nmmo_common.errors import UserError
from tests.agent_zoo.frames import living
from tests.helpers import make_actor, make_policy


@pytest.mark.parametrize(
    ("base", "observer", "store"),
    [(Takeru, Observer, FrameStore), (Swift, SwiftObserver, FeatureStore), (Adept, AdeptObserver, FeatureStore)],
)
def test_an_agent_that_names_no_observer_gets_that_of_the_network_that_it_extends(base, observer, store):
    class Extended(base):
        pass

    agent = Agent(network="mine:Extended")
    for network_class in (base, Extended):
        assert agent.observer_class(network_class) is observer
        assert agent.store_class(network_class) is store


def test_an_observer_that_cannot_be_imported_is_named():
    policy = make_policy()
    policy.agent = replace(policy.agent, observer=".lost:Lookout")
    with pytest.raises(UserError, match=r"observer '\.lost:Lookout' of the agent takeru cannot be loaded"):
        make_actor(policy)


def test_a_network_may_still_make_its_own_observer():
    class OwnObserver(SwiftObserver):
        pass

    class OwnNetwork(Swift):
        def observer(self, task_table, sim_device):
            return OwnObserver(self, task_table, sim_device)

    policy = make_policy("swift")
    policy.network = OwnNetwork(policy.network.shape)
    assert isinstance(make_actor(policy).observer, OwnObserver)


@pytest.mark.parametrize(("agent", "num_tables"), [("neurips23_start_kit", 4), ("swift", 7)])
def test_a_copy_of_a_store_gives_the_inputs_that_were_acted_on(agent, num_tables):
    actor = make_actor(make_policy(agent))
    actor.keeps_observations = True
    values = torch.cat([actor.act(living(tick)).value for tick in range(2)])

    tables = [table.clone() for table in actor.store.tables()]
    assert len(tables) == num_tables  # Trainer states hold just these.
    copy = actor.store.with_tables(tables)
    actor.store.clear()
    actor.act(living(2))

    assert len(copy) == len(values)
    steps = torch.arange(0, len(copy), 7)
    output = actor.run(copy.batch(steps), state=torch.zeros(0))
    torch.testing.assert_close(output.value[: len(steps)], values[steps], atol=1e-4, rtol=1e-4)
