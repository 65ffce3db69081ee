from collections import deque, namedtuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.pointing import BagProducts, PairProducts
from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.registry import find_agent
from agent_zoo.swift.cpu_heads import FusedHeads
from agent_zoo.swift.routes import Destination
from nmmo_common.compute.tensors import CPU
from nmmo_lab.config.layers import resolve
from nmmo_sim.actions import Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import COL_STEP, PASSABLE, ROW_STEP, EntityColumn, Event, ItemColumn, Material
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from reinforcement_learning.algorithms.muon import orthogonalized
from tests.helpers import HELDOUT, ROOT, busy_frames, make_actor, make_policy, make_world_config, replayed

Features = namedtuple("Features", "own moves styles rows pointer_row")


def living(tick=0):
    return busy_frames()[tick].select(~busy_frames()[tick].agents["died"])


def features_of(frame):
    batch, _ = make_actor(make_policy("swift")).observer.observe(TensorFrame.of(frame, CPU))
    return Features(batch.own.numpy(), batch.moves.numpy(), batch.styles.numpy(), batch.rows.numpy(), batch.pointer_row)


def test_it_has_under_a_million_parameters():
    agent = find_agent("swift")
    network = agent.network_class()(resolve(agent, None, {}).shape)
    assert sum(tensor.numel() for tensor in network.state_dict().values()) < 1_000_000


def test_its_inputs_follow_from_nmmos_observation_alone_and_are_well_scaled():
    frame = living()
    from_nmmo = frame_from_observations(observations(frame, HELDOUT.vectors("structure-1", 8)))
    from_nmmo.agents["task"] = frame.agents["task"]
    for ours, theirs in zip(features_of(frame), features_of(from_nmmo), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert all(0.5 < abs(array).max() < 8 for array in features_of(frame)[:4])


def _steps_to_food(tiles, start):
    queue, seen = deque([(start, 0)]), {start}
    while queue:
        (row, col), steps = queue.popleft()
        if not (0 <= row < 15 and 0 <= col < 15 and PASSABLE[tiles[row, col]]):
            continue
        if tiles[row, col] == Material.FOILAGE and (row, col) != (7, 7):
            return steps
        unseen = {(row + r, col + c) for r, c in zip(ROW_STEP, COL_STEP, strict=True)} - seen
        seen |= unseen
        queue += [(cell, steps + 1) for cell in unseen]
    return np.inf


@given(st.integers(0, 10**6))
def test_the_moves_marked_as_towards_food_are_those_that_begin_a_shortest_walk(seed):
    materials = [Material.GRASS, Material.STONE, Material.WATER, Material.FOILAGE]
    tiles = np.random.default_rng(seed).choice(materials, (15, 15), p=[0.66, 0.2, 0.1, 0.04])
    tiles[7, 7] = materials[seed % 2 * 3]
    frame = living().select(np.arange(1))
    frame.agents["tiles"] = tiles.ravel()
    after = np.array([_steps_to_food(tiles, (7 + ROW_STEP[move], 7 + COL_STEP[move])) for move in range(4)])
    assert features_of(frame).moves[0, :, Destination.FOOD].tolist() == [
        *((after == after.min()) & (after < np.inf)),
        False,
    ]


def test_its_filter_only_narrows_the_masks_but_for_standing_still_and_holding_fire():
    frame = living()
    given, left = frame.legal(), make_actor(make_policy("swift")).act(frame).frame.numpy().legal()
    for head in (Head.MOVE, Head.ATTACK_TARGET):
        assert left[head][:, -1].all()
        given[head][:, -1] = True
    assert not (left.flags & ~given.flags).any()
    assert all((left[head].sum(axis=1) > 1).any() for head in Head)
    for agent, open_, could in zip(frame.agents, left[Head.BUY_ITEM], given[Head.BUY_ITEM], strict=True):
        market = frame.items[agent["market_start"] :][
            :, [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.LISTED_PRICE]
        ]
        offers = market[np.flatnonzero(could[:-1])].tolist()
        for kind, level, price in market[np.flatnonzero(open_[:-1])].tolist():
            assert price == min(p for k, n, p in offers if (k, n) == (kind, level))


def test_its_rewards_by_hand():
    wrapper = make_policy("swift").wrapper
    before, after, weights = Frame.zeros(3), Frame.zeros(3, events=2), wrapper.settings
    for frame in (before, after):
        frame.agents["id"] = 1, 2, 3
    after.agents["task_reward"], after.agents["new_events"], after.agents["died"] = (0.5, 0, 0), (0, 2, 0), (0, 0, 1)
    after.agents["exploration"][0], after.agents["state"][0, EntityColumn.GOLD] = 2, 5
    after.events[["entity", "event", "level", "target"]] = [(2, Event.PLAYER_KILL, 4, -7), (2, Event.SCORE_HIT, 0, 3)]
    first = 0.5 * weights.task_weight + 2 * weights.depth_weight + weights.gold_weight
    second = 2 * weights.kill_weight + weights.novelty_weight - weights.aggression_cost
    assert wrapper.reward(before, after) == pytest.approx(
        [first + weights.alive_weight, second + weights.alive_weight, -1]
    )


def test_learning_sees_what_acting_did_and_reaches_every_weight(trainer_with):
    trainer = trainer_with(
        "-a swift --train.batch-size 900 --train.batch-rows 220 --env.num-npcs 200 --train.bptt-horizon 4"
    )
    now, then = replayed(trainer, trainer.collector.collect(), np.arange(200))
    torch.testing.assert_close(now, then, atol=1e-4, rtol=0)
    now.sum().backward()
    assert all(parameter.grad.any() for parameter in trainer.policy.network.parameters())


def test_task_vectors_of_any_scale_and_offset_come_out_alike():
    vectors, tables = torch.tensor(HELDOUT.vectors("structure-1", 256), dtype=torch.float32), []
    for scaled in (vectors, 50 * vectors + 7):
        network = make_policy("swift", task_width=256).network
        network.fit_task_projection(scaled)
        tables.append(torch.cdist(*[network.task_table(scaled)[:, :20]] * 2))
    torch.testing.assert_close(*tables, atol=0.02, rtol=0.01)


@given(st.integers(0, 10**6))
def test_pair_products_and_their_gradients_equal_the_plain_ones(seed):
    generator = torch.Generator().manual_seed(seed)
    left, right = (torch.randn(rows, 5, generator=generator, requires_grad=True) for rows in (4, 7))
    a, b = (torch.randint(rows, (30,), generator=generator) for rows in (4, 7))
    real = torch.arange(30) < seed % 31
    a = a.sort().values * real
    results = [
        PairProducts.apply(left, right, a, b),
        BagProducts.apply(left, right, a, b, real),
        (left[a] * right[b]).sum(-1),
    ]
    *ours, plain = ([r, *torch.autograd.grad(r[real].square().sum(), (left, right))] for r in results)
    torch.testing.assert_close(ours, [plain, plain], atol=1e-4, rtol=1e-4)


def test_the_fused_heads_and_their_gradient_equal_the_plain_ones():
    actor, frame = make_actor(make_policy("swift")), living()
    batch, _ = actor.observer.observe(actor.act(frame).frame)
    generator, network, results = torch.Generator().manual_seed(0), actor.network, []
    outputs = torch.randn(len(batch.own), sum(network.parts), generator=generator, requires_grad=True)
    short, prices, value = FusedHeads.apply(outputs, batch, network.price_curves, network.price_prior)
    slots, _ = ActionDistribution(short, prices).sample(torch.rand(len(outputs), 12, generator=generator))
    for choices, values in ((ActionDistribution(short, prices), value), network.heads_of(outputs, batch)):
        loss = (sum(choices.evaluate(slots)) + values**2)[: len(frame)].sum()
        results.append([*choices, values, *torch.autograd.grad(loss, outputs)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_value_that_closes_a_rollout_is_the_one_that_acting_then_gives():
    """On the shipped policy's own play, in which the filter changes what it sees of the market."""
    actor, worlds = make_actor(load_policy(ROOT / "policies" / "swift.pt"), 1), make_worlds(make_world_config(), 1)
    frame, matters = worlds.step(NO_ACTIONS, {0: EpisodeStart(1)}), 0
    for _ in range(150):
        acting = frame.select(~frame.ended)
        closing, unfiltered = actor.values(acting), actor.forward_step(acting, advance=False)[0].value[: len(acting)]
        decision = actor.act(acting)
        assert torch.equal(closing, decision.value)
        matters += int((unfiltered != decision.value).sum())
        frame = worlds.step(decision.actions.numpy(), {})
    assert matters > 1000


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_keeps_a_matrixs_directions_and_evens_out_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 9, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalized(matrix) @ right.T, 0.92 * torch.eye(6), atol=0.25, rtol=0)
