"""Minibatches that mix the rollouts of a replay buffer, and buffers that earlier releases saved."""

import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_zoo.core.inputs.spans import rows_in_any_span, rows_of_spans
from nmmo_common.compute.graphs import map_tensors
from nmmo_common.compute.tensors import CPU
from nmmo_sim.tensor_frame import TensorFrame
from tests.helpers import SAMPLES, busy_frames, make_actor, make_policy, read_metrics
from tests.reinforcement_learning.algorithms.small_games import HORIZON, Relay, TwoStep, make_learner


class Counting(TwoStep):
    """A game of one step that pays the number of episodes so far, so that a reward tells which episode it is from."""

    episodes = 0

    def play(self, a, b):
        self.episodes += 1
        return self.episodes, ["a", "b"], False


def buffer_of_counting_episodes():
    """Return a buffer whose three rollouts hold the episodes 1 to 2, 3 to 8 and 9 to 12."""
    collector, learner = make_learner("vdn", Counting, num_envs=1)
    for episodes in (2, 6, 4):
        learner.replay_buffer.add(collector.collect(2 * episodes, HORIZON))
    return learner.replay_buffer


def test_one_minibatch_can_hold_every_sequence_of_every_rollout():
    batch = buffer_of_counting_episodes().sample(12, np.random.default_rng(0), CPU)
    assert sorted(batch.reward.tolist()) == list(range(1, 13))


def test_a_minibatch_is_drawn_uniformly_from_the_whole_buffer():
    replay_buffer = buffer_of_counting_episodes()
    rng = np.random.default_rng(0)
    pairs = np.array([replay_buffer.sample(2, rng, CPU).reward.tolist() for _ in range(600)])
    assert list(Counter(pairs.ravel()).values()) == pytest.approx([100] * 12, abs=30)

    # Of the 66 pairs of episodes, 1 + 15 + 6 lie within one rollout.
    rollouts = np.searchsorted([2, 8, 12], pairs)
    assert np.mean(rollouts[:, 0] == rollouts[:, 1]) == pytest.approx(22 / 66, abs=0.06)


@settings(max_examples=10)
@given(chosen=st.lists(st.integers(0, 11), min_size=1, max_size=5))
def test_the_loss_of_a_mixed_minibatch_is_that_of_its_sequences_one_by_one(chosen):
    collector, learner = make_learner("qmix", Relay, burn_in=1)
    for ticks in (5, 11, 8):
        learner.replay_buffer.add(collector.collect(ticks, HORIZON))

    alone = [learner.replay_buffer.gather(np.array([sequence]), CPU) for sequence in chosen]
    losses = [learner.losses(batch).total.item() for batch in alone]
    expected = np.average(losses, weights=[len(batch.reward) for batch in alone])
    together = learner.replay_buffer.gather(np.array(chosen), CPU)
    assert learner.losses(together).total.item() == pytest.approx(expected, rel=1e-4)


@given(spans=st.lists(st.tuples(st.integers(0, 20), st.integers(0, 6)), min_size=1, max_size=8))
def test_the_rows_of_spans_are_those_of_their_ranges(spans):
    starts, counts = torch.tensor(spans).T
    rows = [row for start, count in spans for row in range(start, start + count)]
    assert rows_of_spans(starts, counts).tolist() == rows
    assert rows_in_any_span(starts, counts).tolist() == sorted(set(rows))


def tensors_of(batch):
    tensors = []
    map_tensors(tensors.append, batch)
    return tensors


@pytest.mark.parametrize("agent", ["adept", "yaofeng"])
def test_observations_from_two_stores_make_the_batch_that_one_store_would(agent):
    actor = make_actor(make_policy(agent))
    whole = actor.store
    frames = [TensorFrame.of(frame.select(~frame.ended), CPU) for frame in busy_frames()[:4]]
    assert frames[0].agents["market_count"].any()

    # Each part is what a store would hold of a rollout of two ticks.
    parts = [whole.empty_copy(), whole.empty_copy()]
    for index, frame in enumerate(frames):
        memory = map_tensors(torch.clone, actor.observer.state_dict())
        whole.observe(frame)
        actor.observer.load_state_dict(memory)
        parts[index // 2].observe(frame)

    rng = np.random.default_rng(0)
    chosen = [torch.tensor([*rng.integers(len(part), size=40), len(part) - 1, 0, 0]) for part in parts]
    joined = whole.empty_copy()
    for part, steps in zip(parts, chosen, strict=True):
        joined.append_from(part, steps)

    expected = whole.batch(torch.cat([chosen[0], chosen[1] + len(parts[0])]))
    batch = joined.batch(torch.arange(len(joined)))
    torch.testing.assert_close(tensors_of(batch), tensors_of(expected), rtol=0, atol=0)


def test_a_stored_run_continues_with_its_whole_replay_buffer(succeeds):
    shutil.copytree(SAMPLES / "qmix_run_v2", "runs/old")
    output = succeeds("train", "-n", "old", "--train.total-timesteps", 190)
    assert "Continuing from update 2" in output
    assert "starts empty" not in output
    *_, last = read_metrics("runs/old")
    assert last["update"] == 3
    assert last["losses/replay_steps"] == last["agent_step"]
