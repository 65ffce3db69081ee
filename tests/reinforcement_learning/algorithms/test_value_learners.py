"""VDN, QMIX and their replay buffer, on small games whose answers are known."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.network import ModelOutput
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from reinforcement_learning.algorithms.qmix.qmix import Mixer
from reinforcement_learning.algorithms.team_networks import seeded
from reinforcement_learning.algorithms.vdn.team_batches import cut_sequences
from reinforcement_learning.algorithms.vdn.vdn import action_values, lambda_returns
from reinforcement_learning.trajectories import TeamShape
from tests.reinforcement_learning.algorithms.small_games import (
    HORIZON,
    CutOffRelay,
    Relay,
    TwoStep,
    learn,
    make_learner,
)
from tests.support.flat_model import FlatBatch

# For each stage of the two-step game, the best values of its four joint actions that each learner can express
TWO_STEP_VALUES = {
    "qmix": [[6.93, 6.93, 7.92, 7.92], [7, 7, 7, 7], [0, 1, 1, 8]],
    "vdn": [[6.93, 6.93, 6.44, 6.44], [7, 7, 7, 7], [-1.5, 2.5, 2.5, 6.5]],
}


def learner_with_one_rollout(name, game=Relay, **settings):
    """Return a learner with large random weights, and the one rollout in its buffer, as played and as stored."""
    collector, learner = make_learner(name, game, **settings)
    generator = torch.Generator().manual_seed(0)
    for parameter in learner.online.parameters():
        parameter.detach().normal_(0, 0.3, generator=generator)
    learner.target.load_state_dict(learner.online.state_dict())
    trajectories = collector.collect(8, HORIZON)
    return learner, trajectories, learner.replay_buffer.add(trajectories)


def batch_of(learner, *sequences):
    return learner.replay_buffer.gather(np.array(sequences), CPU)


def joint_action_values(learner, stage):
    """Return the team's value of each of the four joint actions in a stage of the two-step game."""
    views = torch.eye(3)[[stage, stage]]
    members = FlatBatch(
        vector=torch.cat([views, torch.eye(2)], dim=1), legal=torch.ones(2, 1, 2, dtype=torch.bool), seat=torch.ones(2)
    )
    output = learner.online.agent(members, torch.zeros(2, 0))
    member_values = [action_values(output, torch.tensor([[a], [b]]), scale=1) for a in (0, 1) for b in (0, 1)]
    return learner.online.mixer(torch.stack(member_values), views.view(1, 6).expand(4, 6)).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "greedy_return"), [("qmix", 8), ("vdn", 7)])
def test_the_two_step_games_values_are_learned_as_far_as_the_mixer_allows(name, greedy_return):
    train = {"batch_rows": 256, "update_epochs": 4}
    own = {"epsilon_end": 1, "td_lambda": 0, "advantage_scale": 1, "target_rate": 0.2}
    collector, learner = make_learner(name, TwoStep, num_envs=32, recurrent=False, train=train, **own)
    learn(collector, learner, updates=20, ticks=36, learning_rate=0.02)
    for stage, expected in enumerate(TWO_STEP_VALUES[name]):
        assert joint_action_values(learner, stage) == pytest.approx(expected, abs=0.2)

    collector.actor.explore(0)
    collector.episodes.clear()
    collector.collect(3, HORIZON)
    assert {team_return for _, team_return in collector.episodes} == {greedy_return}


@pytest.mark.parametrize("name", ["vdn", "qmix"])
def test_a_sequence_drawn_twice_stays_two_sequences(name):
    learner, _, stored = learner_with_one_rollout(name, burn_in=1)
    assert stored.lengths.tolist() == [4, 3, 4, 3]
    for sequence in (0, 1):
        once = batch_of(learner, sequence)
        twice = batch_of(learner, sequence, sequence)
        ticks, columns = once.unroll.sequences.grid.shape
        assert twice.unroll.sequences.grid.shape == (ticks, 2 * columns)
        assert twice.continues.tolist() == 2 * once.continues.tolist()
        torch.testing.assert_close(learner.losses(twice), learner.losses(once))


@pytest.mark.parametrize("name", ["vdn", "qmix"])
def test_padding_and_the_dead_add_nothing_to_the_loss(name):
    learner, _, stored = learner_with_one_rollout(name, burn_in=1)
    sequences = [1, 0, 2]
    batch = batch_of(learner, *sequences)
    loss = learner.losses(batch).total
    separately = [learner.losses(batch_of(learner, sequence)).total.item() for sequence in sequences]
    assert loss.item() == pytest.approx(np.average(separately, weights=[3, 4, 4]), rel=1e-5)
    assert stored.lengths[sequences].tolist() == [3, 4, 4]

    is_padding = batch.unroll.inputs.seat == 0
    assert is_padding.any()
    assert not batch.is_alive.all()
    batch.unroll.inputs.vector[is_padding] = 50
    batch.row[~batch.is_alive] = 5
    assert learner.losses(batch).total == loss


@pytest.mark.parametrize(("game", "bootstraps"), [(Relay, False), (CutOffRelay, True)])
def test_the_teams_return_goes_on_after_a_member_dies(game, bootstraps):
    learner, trajectories, _ = learner_with_one_rollout("vdn", game, td_lambda=1, burn_in=4, train={"gamma": 0.5})
    batch = batch_of(learner, 0)
    assert batch.is_alive.sum(1).tolist() == [2, 2, 1, 1, 1, 1, 1]

    final_value = trajectories.next_value[8].item()
    assert (final_value != 0) == bootstraps
    returns = (1 + 0.5 * final_value) * 0.5 ** np.arange(7)
    assert learner.losses(batch).target_value.item() == pytest.approx(returns.mean(), rel=1e-5)


def test_burn_in_renews_a_stale_recurrent_state():
    def value_error(burn_in, state_error):
        """Return how far the first value of a later sequence is from what was played, if its stored state is off."""
        learner, trajectories, stored = learner_with_one_rollout("vdn", burn_in=burn_in)
        batch = batch_of(learner, 1)
        played = trajectories.value[stored.members[stored.starts[1] + burn_in, 1]]
        replayed = learner._unroll(learner.online.agent, batch._replace(recurrent=batch.recurrent + state_error))
        return abs(replayed.value[0] - played)

    assert value_error(burn_in=0, state_error=0) < 1e-5
    assert value_error(burn_in=3, state_error=0) < 1e-5
    assert 1e-5 < value_error(burn_in=3, state_error=1) < value_error(burn_in=0, state_error=1) / 2


def test_the_online_network_chooses_the_next_action_among_the_legal_and_the_target_judges_it():
    learner, _, _ = learner_with_one_rollout("vdn", td_lambda=0, advantage_scale=1, burn_in=4, train={"gamma": 1})
    for network, logits in ((learner.online.agent, [0.0, 1, 9]), (learner.target.agent, [3.0, 1, 9])):
        for layer, bias in ((network.logits, logits), (network.value, [5.0])):
            layer.weight.detach().zero_()
            layer.bias.detach().copy_(torch.tensor(bias))
    # A member's next value is 5 + (1 - 3). Both are there after one step, and b after five more.
    assert learner.losses(batch_of(learner, 0)).target_value.item() == pytest.approx((6 + 5 * 3 + 1) / 7)


def test_lambda_returns_are_as_worked_out_by_hand():
    returns = lambda_returns(
        reward=torch.tensor([1.0, 2, 4]),
        next_value=torch.tensor([10.0, 20, 8]),
        continues=torch.tensor([True, False, False]),
        gamma=0.5,
        lam=0.25,
    )
    assert returns.tolist() == pytest.approx([1 + 0.5 * (0.75 * 10 + 0.25 * 12), 12, 8])


@given(seed=st.integers(0, 999), size=st.integers(1, 8), scale=st.sampled_from([0.1, 1, 30]))
def test_the_mixer_is_monotonic(seed, size, scale):
    mixer = seeded(seed, lambda: Mixer(TeamShape(size, state_width=5), width=8, hyper_width=8))
    generator = torch.Generator().manual_seed(seed)
    values = scale * torch.randn(64, size, generator=generator)
    state = scale * torch.randn(64, 5, generator=generator)
    [slopes] = torch.autograd.grad(mixer(values.requires_grad_(), state).sum(), values)
    assert slopes.min() >= 0
    assert slopes.max() > 0


@given(runs=st.lists(st.integers(1, 30), min_size=1, max_size=5), horizon=st.integers(1, 9), burn_in=st.integers(0, 12))
def test_every_step_is_learned_from_once_and_from_a_stored_state(runs, horizon, burn_in):
    time = np.concatenate([np.arange(run) for run in runs])
    continues = np.append(time[1:] > 0, False)
    starts, burn_in_lengths, lengths = cut_sequences(continues, horizon, burn_in)
    ends = starts + burn_in_lengths + lengths

    learned_from = [step for first, end in zip(ends - lengths, ends, strict=True) for step in range(first, end)]
    assert learned_from == list(range(sum(runs)))
    assert not (time[starts] % horizon).any()
    assert (burn_in_lengths == np.where(time[starts] > 0, burn_in, 0)).all()
    assert all(continues[first : end - 1].all() for first, end in zip(starts, ends, strict=True))


def three_heads():
    return ActionDistribution(torch.tensor([[[1.0, ILLEGAL, 4]]]), torch.tensor([[[2.0, 0], [ILLEGAL, -7]]]))


def test_action_values_add_up_over_the_heads():
    output = ModelOutput(three_heads(), torch.tensor([10.0]), torch.zeros(0))
    assert output.choices.best().tolist() == [[2, 0, 1]]
    legal_actions = itertools.product((0, 2), (0, 1), (1,))
    values = [action_values(output, torch.tensor([slots]), scale=0.5).item() for slots in legal_actions]
    assert values == [8.5, 7.5, 10, 9]


def test_exploring_is_uniform_over_the_legal_options():
    choices = three_heads()
    probs = torch.cat([logits.exp().flatten() for logits in choices.epsilon_greedy(torch.tensor(0.2))])
    assert probs.tolist() == pytest.approx([0.1, 0, 0.9, 0.9, 0.1, 0, 1])
    for draw in (0.0, 0.999999):
        slots, _ = choices.epsilon_greedy(torch.tensor(0.0)).sample(torch.full((1, 3), draw))
        assert torch.equal(slots, choices.best())


def test_the_buffer_keeps_the_latest_rollouts_within_its_budget():
    collector, learner = make_learner("vdn", Relay, replay_mb=0.02)
    replay_buffer = learner.replay_buffer
    added = [replay_buffer.add(collector.collect(8, HORIZON)) for _ in range(9)]

    kept = replay_buffer.state_dict()["rollouts"]
    bytes_per_rollout = replay_buffer.nbytes / len(kept)
    assert 1 < len(kept) < 9
    assert replay_buffer.nbytes <= 20_000 < replay_buffer.nbytes + bytes_per_rollout
    assert np.array_equal(kept[0]["stored"]["slots"], added[-len(kept)].slots)
    with pytest.raises(UserError, match=r"vdn\.replay_mb is 0\.02"):
        replay_buffer.add(collector.collect(80, HORIZON))
