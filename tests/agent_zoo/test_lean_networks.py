"""Lean networks, against the networks that they stand in for."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.lean.choosing import LEAN_NETWORKS, lean_network_of
from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.swift.network import Swift
from agent_zoo.swift.observer import SwiftObserver
from agent_zoo.takeru.network import Takeru
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.imports import import_name
from nmmo_sim.actions import Head
from nmmo_sim.tensor_frame import TensorFrame
from tests.agent_zoo.frames import living
from tests.helpers import HELDOUT, ROOT, make_actor, make_policy, reference

AGENTS = ["swift", "adept", "takeru", "neurips23_start_kit"]


def scrambled_policy(agent, **sizes):
    """Return a policy in which no bias is zero, and no layer's outputs are too small to matter."""
    policy = make_policy(agent, **sizes)
    generator = torch.Generator().manual_seed(1)
    for parameter in policy.network.parameters():
        parameter.detach().add_(torch.randn(parameter.shape, generator=generator), alpha=0.05)
    return policy


def fixed_actor(policy, **options):
    actor = make_actor(policy, **options)
    actor.fix_weights()
    return actor


def assert_lean_outputs_are_the_networks(policy, frames):
    observer = make_actor(policy).observer
    lean = lean_network_of(observer)
    generator = torch.Generator().manual_seed(2)
    for frame in frames:
        batch, slots = observer.observe(TensorFrame.of(frame, CPU))
        state = torch.randn(slots.size, policy.network.state_size, generator=generator)
        with torch.no_grad():
            expected = policy.network(batch, state)
        actual = lean(batch, slots.layout.task, state)

        pairs = zip((*actual.choices, *actual[1:3]), (*expected.choices, *expected[1:3]), strict=True)
        for ours, theirs in pairs:
            largest = theirs[theirs > ILLEGAL / 2].abs().numpy().max(initial=1)
            torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5 * largest)


def without_targets(frame):
    """Return the frame with no entity that any head could point at."""
    legal = frame.legal()
    for head in (Head.ATTACK_TARGET, Head.GIVE_TARGET, Head.GOLD_TARGET):
        legal[head][:, :-1] = False
    frame.agents["masks"] = legal.pack()
    return frame


@pytest.mark.parametrize("layers", [0, 2])
@pytest.mark.parametrize("agent", AGENTS)
def test_a_lean_network_gives_its_networks_outputs(agent, layers):
    one_agent = living(1).select(np.arange(1))
    more_than_are_convolved_at_once = living(2).select(np.tile(np.arange(100), 3))
    frames = [living(0), one_agent, more_than_are_convolved_at_once, without_targets(living(3))]
    assert_lean_outputs_are_the_networks(scrambled_policy(agent, width=12, row_width=20, layers=layers), frames)


@pytest.mark.parametrize("name", ["adept", "swift", "takeru", "small_takeru_5M"])
def test_it_does_so_with_the_shipped_weights(name):
    assert_lean_outputs_are_the_networks(load_policy(ROOT / "policies" / f"{name}.pt"), [living(0)])


@pytest.mark.parametrize("name", ["takeru", "hybrid", "neurips23_start_kit"])
def test_it_does_so_with_upstreams_weights(name):
    assert_lean_outputs_are_the_networks(load_policy(reference("agents", f"{name}.pt")), [living(0)])


@pytest.mark.parametrize("agent", AGENTS)
def test_an_actor_plays_alike_with_fixed_weights_and_runs_its_network_only_to_check(agent):
    plain = make_actor(scrambled_policy(agent, layers=1))
    fixed = fixed_actor(scrambled_policy(agent, layers=1))
    calls = []
    fixed.network.register_forward_hook(lambda *_: calls.append(1))

    for tick in range(4):
        if tick == 2:
            other_tasks = HELDOUT.vectors(STRUCTURE_ENCODER, 16)[::-1].copy()
            plain.set_tasks(other_tasks)
            fixed.set_tasks(other_tasks)
        expected = plain.act(living(tick))
        actual = fixed.act(living(tick))
        # Rounding may move the rare draw that falls on the edge between two options.
        is_same = (actual.actions == expected.actions).all(1)
        assert is_same.sum() >= len(is_same) - 1
        torch.testing.assert_close(actual.log_prob[is_same], expected.log_prob[is_same], rtol=0, atol=1e-3)
        torch.testing.assert_close(actual.state, expected.state, rtol=0, atol=1e-4)
    assert len(calls) == 2  # on the first tick with each set of tasks


def test_every_name_in_the_table_is_a_class():
    for (network, observer), lean in LEAN_NETWORKS.items():
        assert all(isinstance(import_name(name), type) for name in (network, observer, lean))


def test_a_subclass_of_a_network_or_of_an_observer_plays_as_it_is_written():
    class Gloomy(Takeru):
        def encode(self, batch):
            encoding = super().encode(batch)
            return encoding._replace(trunk=-encoding.trunk)

    class Blind(SwiftObserver):
        def describe(self, frame, slots, steps, rows):
            pass

    policy = make_policy("takeru")
    policy = replace(policy, network=Gloomy(policy.network.shape))
    assert torch.equal(fixed_actor(policy).act(living()).value, make_actor(policy).act(living()).value)

    observer = make_actor(make_policy("swift")).observer
    assert lean_network_of(observer)
    assert not lean_network_of(Blind(observer.network, observer.task_table, CPU))


def test_an_actor_in_bfloat16_keeps_its_network():
    policy = scrambled_policy("swift")
    assert torch.equal(
        fixed_actor(policy, bf16=True).act(living()).value, make_actor(policy, bf16=True).act(living()).value
    )


def test_a_built_in_network_that_was_edited_in_place_plays_as_it_is_written():
    policy = scrambled_policy("takeru")
    policy.network.trunk = nn.Sequential(policy.network.trunk, nn.ReLU())
    fixed = fixed_actor(policy)
    plain = make_actor(policy)
    for _ in range(2):
        assert torch.equal(fixed.act(living()).log_prob, plain.act(living()).log_prob)


def test_an_edit_that_shows_only_after_the_first_tick_is_refused(monkeypatch):
    monkeypatch.setattr("agent_zoo.core.lean.choosing._TICKS_BETWEEN_CHECKS", 1)
    actor = fixed_actor(scrambled_policy("swift"))
    actor.act(living())

    real_forward = Swift.forward
    monkeypatch.setattr(
        Swift, "forward", lambda self, batch, *rest: real_forward(self, replace(batch, own=-batch.own), *rest)
    )
    with pytest.raises(UserError, match="remove its entry from LEAN_NETWORKS"):
        actor.act(living())
