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
from reinforcement_learning.algorithms.vdn.replay_buffer import cut_sequences
from reinforcement_learning.algorithms.vdn.vdn import action_values, lambda_returns
from reinforcement_learning.trajectories import TeamShape
from tests.reinforcement_learning.small_games import CutOffRelay, Relay, TwoStep, learn, learner_of
from tests.support.flat_model import FlatBatch

TABLES = {
    "qmix": [[6.93, 6.93, 7.92, 7.92], [7, 7, 7, 7], [0, 1, 1, 8]],
    "vdn": [[6.93, 6.93, 6.44, 6.44], [7, 7, 7, 7], [-1.5, 2.5, 2.5, 6.5]],
}


def filled(name, game=Relay, **own):
    """With sharp, random weights and one rollout in its buffer."""
    collector, learner = learner_of(name, game, **own)
    generator = torch.Generator().manual_seed(0)
    for parameter in learner.online.parameters():
        parameter.detach().normal_(0, 0.3, generator=generator)
    learner.target.load_state_dict(learner.online.state_dict())
    trajectories = collector.collect(8, 3)
    return learner, trajectories, learner.replay_buffer.add(trajectories)


def batch_of(learner, *sequences):
    return learner.replay_buffer.gather(0, np.array(sequences), CPU)


@pytest.mark.parametrize(("name", "greedy_return"), [("qmix", 8), ("vdn", 7)])
def test_the_two_step_games_tables_are_learned(name, greedy_return):
    train = {"batch_rows": 256, "update_epochs": 4}
    own = {"epsilon_end": 1, "td_lambda": 0, "advantage_scale": 1, "target_rate": 0.2}
    collector, learner = learner_of(name, TwoStep, 32, False, train, **own)
    learn(collector, learner, updates=20, ticks=36, rate=0.02)

    for stage, table in enumerate(TABLES[name]):
        views = torch.eye(3)[[stage, stage]]
        batch = FlatBatch(torch.cat([views, torch.eye(2)], 1), torch.ones(2, 1, 2, dtype=torch.bool), torch.ones(2))
        output = learner.online.agent(batch, torch.zeros(2, 0))
        values = [action_values(output, torch.tensor([[a], [b]]), 1) for a in (0, 1) for b in (0, 1)]
        assert learner.online.mixer(torch.stack(values), views.view(1, 6).expand(4, 6)).tolist() == pytest.approx(
            table, abs=0.2
        )
    collector.actor.explore(0)
    collector.episodes.clear()
    collector.collect(3, 3)
    assert {value for _, value in collector.episodes} == {greedy_return}


@pytest.mark.parametrize("name", ["vdn", "qmix"])
def test_a_sequence_drawn_twice_stays_two_sequences(name):
    learner, _, stored = filled(name, burn_in=1)
    assert stored.lengths.tolist() == [4, 3, 4, 3]
    for sequence in (0, 1):
        once, twice = batch_of(learner, sequence), batch_of(learner, sequence, sequence)
        ticks, columns = once.unroll.sequences.grid.shape
        assert twice.unroll.sequences.grid.shape == (ticks, 2 * columns)
        assert twice.continues.tolist() == 2 * once.continues.tolist()
        torch.testing.assert_close(learner.losses(twice), learner.losses(once))


@pytest.mark.parametrize("name", ["vdn", "qmix"])
def test_padding_and_the_dead_add_nothing_to_the_loss(name):
    learner, _, _ = filled(name, burn_in=1)
    batch, alone = batch_of(learner, 1, 0, 2), [learner.losses(batch_of(learner, each)).total for each in (1, 0, 2)]
    loss = learner.losses(batch).total
    assert loss.item() == pytest.approx((3 * alone[0] + 4 * alone[1] + 4 * alone[2]).item() / 11, rel=1e-5)

    padding = batch.unroll.inputs.seat == 0
    assert padding.any() and not batch.acts.all()
    batch.unroll.inputs.vector[padding] = 50
    batch.row[~batch.acts] = 5
    assert learner.losses(batch).total == loss


@pytest.mark.parametrize(("game", "bootstraps"), [(Relay, False), (CutOffRelay, True)])
def test_the_teams_return_goes_on_after_a_member_dies(game, bootstraps):
    learner, trajectories, _ = filled("vdn", game, td_lambda=1, burn_in=4, train={"gamma": 0.5})
    batch, last = batch_of(learner, 0), trajectories.next_value[8].item()
    assert batch.acts.sum(1).tolist() == [2, 2, 1, 1, 1, 1, 1]
    assert (last != 0) == bootstraps
    expected = np.mean((1 + 0.5 * last) * 0.5 ** np.arange(7))
    assert learner.losses(batch).target_value.item() == pytest.approx(expected, rel=1e-5)


def test_burn_in_renews_a_stale_recurrent_state():
    def errors(burn_in):
        """Of the values in a later sequence, from its stored state and from a wrong one."""
        learner, trajectories, stored = filled("vdn", burn_in=burn_in)
        batch = batch_of(learner, 1)
        played = trajectories.value[stored.members[stored.starts[1] + burn_in, 1]]
        states = batch.recurrent, batch.recurrent + 1
        return [
            abs(learner._unroll(learner.online.agent, batch._replace(recurrent=s)).value[0] - played) for s in states
        ]

    (exact, stale), (also_exact, renewed) = errors(0), errors(3)
    assert max(exact, also_exact) < 1e-5 < renewed < stale / 2


def test_the_online_network_chooses_the_next_action_among_the_legal_and_the_target_judges_it():
    learner, _, _ = filled("vdn", td_lambda=0, advantage_scale=1, burn_in=4, train={"gamma": 1})
    for network, logits in ((learner.online.agent, [0.0, 1, 9]), (learner.target.agent, [3.0, 1, 9])):
        for layer, bias in ((network.logits, logits), (network.value, [5.0])):
            layer.weight.detach().zero_()
            layer.bias.detach().copy_(torch.tensor(bias))
    # A member's next value is 5 + (1 - 3). Both are there after one step, and b after five more.
    assert learner.losses(batch_of(learner, 0)).target_value.item() == pytest.approx((6 + 5 * 3 + 1) / 7)


def test_lambda_returns_by_hand():
    reward, next_value = torch.tensor([1.0, 2, 4]), torch.tensor([10.0, 20, 8])
    returns = lambda_returns(reward, next_value, torch.tensor([True, False, False]), gamma=0.5, lam=0.25)
    assert returns.tolist() == pytest.approx([1 + 0.5 * (0.75 * 10 + 0.25 * 12), 12, 8])


@given(seed=st.integers(0, 999), size=st.integers(1, 8), scale=st.sampled_from([0.1, 1, 30]))
def test_the_mixer_is_monotonic(seed, size, scale):
    mixer, generator = seeded(seed, lambda: Mixer(TeamShape(size, 5), 8, 8)), torch.Generator().manual_seed(seed)
    values, state = (scale * torch.randn(64, width, generator=generator) for width in (size, 5))
    [slopes] = torch.autograd.grad(mixer(values.requires_grad_(), state).sum(), values)
    assert slopes.min() >= 0 and slopes.max() > 0


@given(runs=st.lists(st.integers(1, 30), min_size=1, max_size=5), horizon=st.integers(1, 9), burn_in=st.integers(0, 12))
def test_every_step_is_learned_from_once_and_from_a_stored_state(runs, horizon, burn_in):
    time = np.concatenate([np.arange(run) for run in runs])
    continues = np.append(time[1:] > 0, False)
    starts, burnt, lengths = cut_sequences(continues, horizon, burn_in)
    assert np.concatenate(list(map(np.arange, starts + burnt, starts + burnt + lengths))).tolist() == [
        *range(sum(runs))
    ]
    assert not (time[starts] % horizon).any()
    assert (burnt == burn_in * (time[starts] > 0)).all()
    assert all(continues[first : end - 1].all() for first, end in zip(starts, starts + burnt + lengths, strict=True))


def test_action_values_add_up_over_the_heads_and_exploring_is_uniform_over_the_legal():
    choices = ActionDistribution(torch.tensor([[[1.0, ILLEGAL, 4]]]), torch.tensor([[[2.0, 0], [ILLEGAL, -7]]]))
    output, every = (
        ModelOutput(choices, torch.tensor([10.0]), torch.zeros(0)),
        [*itertools.product((0, 2), (0, 1), (1,))],
    )
    assert choices.best().tolist() == [[2, 0, 1]]
    assert [action_values(output, torch.tensor([slots]), 0.5).item() for slots in every] == [8.5, 7.5, 10, 9]
    short, prices = choices.epsilon_greedy(torch.tensor(0.2))
    assert torch.cat([short.exp().flatten(), prices.exp().flatten()]).tolist() == pytest.approx(
        [0.1, 0, 0.9, 0.9, 0.1, 0, 1]
    )
    for draw in (0.0, 0.999999):
        assert torch.equal(
            choices.epsilon_greedy(torch.tensor(0.0)).sample(torch.full((1, 3), draw))[0], choices.best()
        )


def test_the_buffer_keeps_the_latest_rollouts_within_its_budget():
    collector, learner = learner_of("vdn", Relay, replay_mb=0.02)
    added = [learner.replay_buffer.add(collector.collect(8, 3)) for _ in range(9)]
    kept = len(saved := learner.replay_buffer.state_dict()["rollouts"])
    assert 1 < kept < 9 and learner.replay_buffer.nbytes <= 20_000 < learner.replay_buffer.nbytes * (kept + 1) / kept
    assert np.array_equal(saved[0]["stored"]["slots"], added[-kept].slots)
    with pytest.raises(UserError, match=r"vdn\.replay_mb is 0\.02"):
        learner.replay_buffer.add(collector.collect(80, 3))
