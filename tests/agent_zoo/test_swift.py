"""swift's features, filter, rewards and network."""

from collections import deque

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.actions.heads import with_tokens
from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.registry import find_agent
from agent_zoo.swift.fields import Move
from agent_zoo.swift.routes import Destination
from nmmo_common.compute.tensors import CPU
from nmmo_lab.config.layers import resolve
from nmmo_sim.actions import NUM_HEADS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import COL_STEP, PASSABLE, ROW_STEP, VIEW_SIDE, VISION, EntityColumn, Event, ItemColumn, Material
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from reinforcement_learning.algorithms.newton_schulz import orthogonalized
from tests.agent_zoo.frames import living, options_left
from tests.helpers import HELDOUT, ROOT, make_actor, make_policy, make_world_config, replayed

OWN_TILE = (VISION, VISION)


@pytest.fixture(scope="module")
def observer():
    return make_actor(make_policy("swift")).observer


def batch_of(observer, frame):
    batch, _ = observer.observe(TensorFrame.of(frame, CPU))
    return batch


def test_it_has_under_a_million_parameters():
    agent = find_agent("swift")
    network = agent.network_class()(resolve(agent, None, {}).shape)
    assert sum(tensor.numel() for tensor in network.state_dict().values()) < 1_000_000


def test_its_inputs_follow_from_nmmos_observation_alone_and_are_well_scaled(observer):
    frame = living()
    from_nmmo = frame_from_observations(observations(frame, HELDOUT.vectors("structure-1", 8)))
    from_nmmo.agents["task"] = frame.agents["task"]
    ours = batch_of(observer, frame)
    theirs = batch_of(observer, from_nmmo)

    np.testing.assert_array_equal(ours.pointer_row, theirs.pointer_row)
    for name in ("own", "moves", "styles", "rows"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
        assert 0.5 < getattr(ours, name).abs().max() < 8


def steps_to_food(tiles, start):
    """Search breadth first. The food on the agent's own tile does not count, since it is eaten at once."""
    queue = deque([(start, 0)])
    seen = {start}
    while queue:
        (row, col), steps = queue.popleft()
        if not (0 <= row < VIEW_SIDE and 0 <= col < VIEW_SIDE and PASSABLE[tiles[row, col]]):
            continue
        if tiles[row, col] == Material.FOILAGE and (row, col) != OWN_TILE:
            return steps
        unseen = {(row + down, col + across) for down, across in zip(ROW_STEP, COL_STEP, strict=True)} - seen
        seen |= unseen
        queue += [(tile, steps + 1) for tile in unseen]
    return np.inf


@given(st.integers(0, 10**6))
def test_the_moves_marked_as_towards_food_are_those_that_begin_a_shortest_walk(observer, seed):
    materials = [Material.GRASS, Material.STONE, Material.WATER, Material.FOILAGE]
    tiles = np.random.default_rng(seed).choice(materials, (VIEW_SIDE, VIEW_SIDE), p=[0.66, 0.2, 0.1, 0.04])
    tiles[OWN_TILE] = Material.FOILAGE if seed % 2 else Material.GRASS
    frame = living().select(np.arange(1))
    frame.agents["tiles"] = tiles.ravel()

    steps = np.array([steps_to_food(tiles, (VISION + ROW_STEP[move], VISION + COL_STEP[move])) for move in range(4)])
    is_best = (steps == steps.min()) & (steps < np.inf)
    marked = batch_of(observer, frame).moves[0, :, Move.LEADS_TO + Destination.FOOD]
    assert marked.tolist() == [*is_best, False]  # The last move is to stay.


def test_its_filter_only_narrows_the_masks_but_for_standing_still_and_holding_fire():
    legal = living().legal()
    left = options_left(make_actor(make_policy("swift")), living())
    for head in (Head.MOVE, Head.ATTACK_TARGET):
        assert left[head][:, -1].all()
        legal[head][:, -1] = True
    assert not (left.flags & ~legal.flags).any()
    assert all((left[head].sum(axis=1) > 1).any() for head in Head)


def test_its_filter_leaves_only_the_cheapest_listing_of_each_item_and_level():
    frame = living()
    legal = frame.legal()[Head.BUY_ITEM][:, :-1]
    left = options_left(make_actor(make_policy("swift")), frame)[Head.BUY_ITEM][:, :-1]
    listings = frame.items[:, [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.LISTED_PRICE]]
    for agent, market_start in enumerate(frame.agents["market_start"]):
        offers = listings[market_start + np.flatnonzero(legal[agent])].tolist()
        for *product, price in listings[market_start + np.flatnonzero(left[agent])].tolist():
            assert price == min(other_price for *other, other_price in offers if other == product)


def test_its_rewards_equal_those_worked_out_by_hand():
    wrapper = make_policy("swift").wrapper
    weights = wrapper.settings
    before = Frame.zeros(3)
    after = Frame.zeros(3, events=2)
    before.agents["id"] = after.agents["id"] = [1, 2, 3]

    # The first agent does half its task, goes two tiles deeper, and takes the root of its gold plus 4 from 2 to 3.
    after.agents["task_reward"][0] = 0.5
    after.agents["exploration"][0] = 2
    after.agents["state"][0, EntityColumn.GOLD] = 5
    first = 0.5 * weights.task_weight + 2 * weights.depth_weight + weights.gold_weight + weights.alive_weight

    # The second kills an NPC of level 4, which earns nothing for novelty, and hits the third, which dies.
    after.agents["new_events"][1] = 2
    after.events[["entity", "event", "level", "target"]] = [(2, Event.PLAYER_KILL, 4, -7), (2, Event.SCORE_HIT, 0, 3)]
    second = 2 * weights.kill_weight + weights.novelty_weight - weights.aggression_cost + weights.alive_weight
    after.agents["died"][2] = True

    assert wrapper.reward(before, after) == pytest.approx([first, second, -1])


def test_learning_sees_what_acting_did_and_reaches_every_weight(trainer_with):
    trainer = trainer_with(
        "-a swift --train.batch-size 900 --train.batch-rows 220 --env.num-npcs 200 --train.bptt-horizon 4"
    )
    in_learning, in_acting = replayed(trainer, trainer.collector.collect(), np.arange(200))
    torch.testing.assert_close(in_learning, in_acting, atol=1e-4, rtol=0)
    in_learning.sum().backward()
    assert all(parameter.grad.any() for parameter in trainer.policy.network.parameters())


def test_task_vectors_of_any_scale_and_offset_come_out_alike():
    def distances_after_projection(vectors):
        network = make_policy("swift", task_width=256).network
        network.fit_task_projection(vectors)
        projected = network.task_table(vectors)[:, :20]
        return torch.cdist(projected, projected)

    vectors = torch.tensor(HELDOUT.vectors("structure-1", 256), dtype=torch.float32)
    expected = distances_after_projection(vectors)
    torch.testing.assert_close(distances_after_projection(50 * vectors + 7), expected, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("agent", ["swift", "adept"])
def test_the_fused_heads_and_their_gradient_equal_the_plain_ones(agent):
    actor = make_actor(make_policy(agent))
    network = actor.network
    frame = living()
    batch, _ = actor.observer.observe(actor.act(frame).frame)
    generator = torch.Generator().manual_seed(0)
    size = len(batch.own)
    value_column = sum(network.parts) - 1
    outputs = torch.randn(size, network.outputs.out_features, generator=generator, requires_grad=True)
    token_legal = torch.rand(size, 8, generator=generator) < 0.5 if network.sends_tokens else None

    plain_choices, _ = network.plain_heads(outputs[:, : value_column + 1], batch)
    if network.sends_tokens:
        token_legal[:, 0] = True
        plain_choices = with_tokens(plain_choices, outputs[:, value_column + 1 : value_column + 9], token_legal)
    fused_choices, fused_rest = network.choices_and_rest(outputs, batch, token_legal)
    slots, _ = fused_choices.sample(torch.rand(size, NUM_HEADS + network.sends_tokens, generator=generator))

    def with_gradient(choices, rest):
        log_prob, entropy = choices.evaluate(slots)
        loss = (log_prob + entropy + rest.square().sum(1))[: len(frame)].sum()
        return [*choices, rest, *torch.autograd.grad(loss, outputs)]

    expected = with_gradient(plain_choices, outputs[:, value_column:])
    torch.testing.assert_close(with_gradient(fused_choices, fused_rest), expected, atol=1e-4, rtol=1e-4)


def test_the_value_that_closes_a_rollout_is_the_one_that_acting_then_gives():
    """This uses the shipped policy's own play, in which the filter changes what it sees of the market."""
    actor = make_actor(load_policy(ROOT / "policies" / "swift.pt"), worlds=1)
    worlds = make_worlds(make_world_config(), 1)
    frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(1)})
    num_changed_by_filter = 0
    for _ in range(150):
        acting = frame.select(~frame.ended)
        closing_value = actor.values(acting)
        unfiltered, _ = actor.forward_step(acting, advance=False)
        decision = actor.act(acting)
        assert torch.equal(closing_value, decision.value)
        num_changed_by_filter += int((unfiltered.value[: len(acting)] != decision.value).sum())
        frame = worlds.step(decision.actions.numpy(), {})
    assert num_changed_by_filter > 1000


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_keeps_a_matrixs_directions_and_evens_out_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 9, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalized(matrix) @ right.T, 0.92 * torch.eye(6), atol=0.25, rtol=0)
