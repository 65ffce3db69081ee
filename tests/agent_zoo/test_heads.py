"""The action heads: sampling, evaluating and pointing, on the CPU's kernels and in the plain form that a GPU runs."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.actions import heads
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.pointing import BagProducts, PairProducts
from nmmo_sim.actions import HEADS, ActionMask, Head
from tests.agent_zoo.frames import living
from tests.helpers import make_actor, make_policy


@functools.cache
def start_kit_actor():
    return make_actor(make_policy("neurips23_start_kit"))


@given(st.integers(0, 2**32), st.sampled_from([0, 0.02, 0.5, 1]))
def test_actions_are_legal_whatever_a_filter_leaves(seed, fraction_kept):
    frame = living(seed % 6)
    frame = frame.select(np.arange(seed % 7, len(frame), 7))
    flags = frame.legal().flags
    allowed = ActionMask(flags & (np.random.default_rng(seed).random(flags.shape) < fraction_kept))
    actor = start_kit_actor()
    actor.policy.wrapper.restrict = lambda frame, legal, previous: np.copyto(legal.flags, allowed.flags)

    decision = actor.act(frame)

    assert decision.log_prob.isfinite().all()
    for head in Head:
        action = decision.actions[:, head].numpy()
        has_any_left = allowed[head].any(axis=1)
        assert allowed[head][np.arange(len(frame)), action][has_any_left].all()
        assert (action[~has_any_left] == HEADS[head].options - 1).all()
    if not fraction_kept:
        assert (decision.log_prob == 0).all()


def test_sampling_follows_the_probabilities_and_never_picks_an_illegal_slot():
    probs = torch.tensor([0, 0.2, 0, 0.5, 0.3, 0, 0, 0])
    logits = probs.log().clamp(min=ILLEGAL)
    highest_draw = torch.tensor([1 - 2**-24])
    draws = torch.cat([torch.arange(1000) / 1000, highest_draw])
    choices = ActionDistribution(logits.expand(len(draws), 10, 8), logits.expand(len(draws), 2, 8))

    slots, log_prob = choices.sample(draws[:, None].expand(-1, 12))

    for head in (0, 11):
        np.testing.assert_allclose(slots[:, head].bincount(minlength=8) / len(draws), probs, atol=2e-3)
    torch.testing.assert_close(log_prob, probs[slots].log().sum(1))
    assert log_prob.isfinite().all()


@given(st.integers(0, 2**32), st.sampled_from([0.05, 0.5, 1]), st.sampled_from([8, 16, 24, 99]))
def test_the_cpus_heads_equal_the_plain_ones_that_a_gpu_runs(seed, fraction_legal, num_slots):
    generator = torch.Generator().manual_seed(seed)
    scores = []
    blocks = []
    for shape in (50, 3, num_slots), (50, 2, 99):
        legal = torch.rand(shape, generator=generator) < fraction_legal
        legal[..., 7] = True
        scores.append((3 * torch.randn(shape, generator=generator)).requires_grad_())
        blocks.append(scores[-1].where(legal, ILLEGAL))
    choices = ActionDistribution(*blocks)
    draws = torch.rand(50, 5, generator=generator)
    result_grad = torch.randn(50, 2, generator=generator)

    slots, log_prob = choices.sample(draws)
    (short_slots, of_short), (price_slots, of_prices) = choices._by_block(heads._plain_sample_block, draws)
    torch.testing.assert_close((slots, log_prob), (torch.cat([short_slots, price_slots], 1), of_short + of_prices))

    def with_gradient(result):
        return result, torch.autograd.grad(result, scores, result_grad, retain_graph=True)

    expected = with_gradient(sum(choices._by_block(heads._plain_evaluate_block, slots)))
    torch.testing.assert_close(with_gradient(torch.stack(choices.evaluate(slots), 1)), expected)


def test_logits_may_be_in_float64():
    short = torch.zeros(1, 1, 2, dtype=torch.float64, requires_grad=True)
    choices = ActionDistribution(short, torch.zeros(1, 1, 4, dtype=torch.float64))

    log_prob, _ = choices.evaluate(torch.zeros(1, 2, dtype=torch.int64))

    assert log_prob.exp().item() == pytest.approx(1 / 8)
    assert torch.autograd.grad(log_prob, short)[0].tolist() == [[[0.5, -0.5]]]


def test_a_logit_that_is_not_a_number_shows_in_the_loss():
    short = torch.zeros(16, 1, 16)
    short[:, 0].fill_diagonal_(torch.nan)
    choices = ActionDistribution(short, torch.zeros(16, 1, 99))

    log_prob, entropy = choices.evaluate(torch.zeros(16, 2, dtype=torch.int64))

    assert log_prob.isnan().all()
    assert entropy.isnan().all()


@pytest.mark.parametrize("shape", [(4, 11), (5, 12)])
def test_slots_that_do_not_fit_the_logits_are_refused(shape):
    choices = ActionDistribution(torch.zeros(4, 10, 8), torch.zeros(4, 2, 99))
    with pytest.raises(ValueError, match="does not fit the logits"):
        choices.evaluate(torch.zeros(shape, dtype=torch.int64))


@given(st.integers(0, 10**6))
def test_pair_products_and_their_gradients_equal_the_plain_ones(seed):
    generator = torch.Generator().manual_seed(seed)
    left = torch.randn(4, 5, generator=generator, requires_grad=True)
    right = torch.randn(7, 5, generator=generator, requires_grad=True)
    # As in a batch, the real pairs come first and are sorted, and the padding points at row 0.
    is_real = torch.arange(30) < seed % 31
    left_rows = torch.randint(4, (30,), generator=generator).sort().values.where(is_real, 0)
    right_rows = torch.randint(7, (30,), generator=generator)

    def with_gradients(products):
        return products, torch.autograd.grad(products[is_real].square().sum(), (left, right))

    expected = with_gradients((left[left_rows] * right[right_rows]).sum(-1))
    on_cpu = PairProducts.apply(left, right, left_rows, right_rows)
    on_any_device = BagProducts.apply(left, right, left_rows, right_rows, is_real)
    torch.testing.assert_close(with_gradients(on_cpu), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(with_gradients(on_any_device), expected, atol=1e-4, rtol=1e-4)
