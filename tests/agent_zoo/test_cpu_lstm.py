"""The CPU's LSTM against torch's, and the reuse of what is derived from steady weights."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from agent_zoo.core.cpu_lstm import run_lstm, suits_cpu_lstm
from agent_zoo.core.steady_weights import derived_from, steady_weights
from tests.agent_zoo.frames import living
from tests.helpers import make_actor, make_policy


def run_torchs_lstm(lstm, inputs, state):
    hidden, cell = state.view(len(state), 2, lstm.num_layers, -1).permute(1, 2, 0, 3).contiguous()
    outputs, (hidden, cell) = lstm(inputs.view(-1, len(state), lstm.input_size), (hidden, cell))
    return outputs.flatten(0, 1), torch.cat([*hidden, *cell], dim=1)


@given(
    seed=st.integers(0, 2**32),
    width=st.sampled_from([1, 12, 16, 40]),
    layers=st.integers(1, 2),
    ticks=st.integers(1, 5),
    sequences=st.integers(1, 14),
)
def test_the_results_and_every_gradient_are_torchs(seed, width, layers, ticks, sequences):
    torch.manual_seed(seed)
    lstm = nn.LSTM(7, width, layers)
    inputs = (3 * torch.randn(ticks * sequences, 7)).requires_grad_()
    state = torch.randn(sequences, 2 * layers * width, requires_grad=True)
    result_grads = (torch.randn(ticks * sequences, width), torch.randn_like(state))

    def with_gradients(results):
        return results, torch.autograd.grad(results, [inputs, state, *lstm.parameters()], result_grads)

    expected = with_gradients(run_torchs_lstm(lstm, inputs, state))
    torch.testing.assert_close(with_gradients(run_lstm(lstm, inputs, state)), expected, atol=2e-5, rtol=1e-4)


def test_under_autocast_the_state_stays_in_float32_and_all_is_close():
    torch.manual_seed(0)
    lstm = nn.LSTM(7, 16)
    inputs = torch.randn(4 * 9, 7)
    state = torch.randn(9, 32)

    def with_gradients(results):
        return results, torch.autograd.grad(results[0].mean(), list(lstm.parameters()))

    with torch.autocast("cpu", dtype=torch.bfloat16):
        results = run_lstm(lstm, inputs, state)
    expected = with_gradients(run_torchs_lstm(lstm, inputs, state))
    torch.testing.assert_close(with_gradients(results), expected, atol=5e-3, rtol=0.02)


@pytest.mark.parametrize(
    ("other", "state_size"),
    [
        (nn.GRU(4, 8), 16),
        (nn.LSTM(4, 4), 16),
        (nn.LSTM(4, 256), 512),
        (nn.LSTM(4, 8, 2, dropout=0.5), 32),
        (nn.LSTM(4, 8, bias=False), 16),
        (nn.LSTM(4, 8, proj_size=2), 16),
    ],
)
def test_another_kind_of_layer_is_left_to_torch(other, state_size):
    assert suits_cpu_lstm(nn.LSTM(4, 8), torch.zeros(1, 16))
    assert not suits_cpu_lstm(other, torch.zeros(1, state_size))


def test_a_derived_value_is_reused_only_for_steady_weights_without_a_gradient():
    layer = nn.Linear(2, 2)
    other = nn.Linear(2, 2)

    def is_reused(weight):
        return derived_from(weight, torch.clone) is derived_from(weight, torch.clone)

    with steady_weights(layer):
        assert not is_reused(layer.weight)
        with torch.no_grad():
            assert is_reused(layer.weight)
            assert not is_reused(other.weight)
    with torch.no_grad():
        assert not is_reused(layer.weight)


@pytest.mark.parametrize("agent", ["swift", "adept"])
@pytest.mark.parametrize("bf16", [False, True])
def test_acting_with_steady_weights_changes_nothing_and_follows_the_next_update(agent, bf16):
    plain, steady = (make_actor(make_policy(agent, layers=1), bf16=bf16) for _ in range(2))
    steady.keeps_observations = True  # A collector sets this.
    for _ in range(2):
        with steady_weights(steady.network, steady.observer.task_table):
            for tick in range(2):
                torch.testing.assert_close(steady.act(living(tick)).value, plain.act(living(tick)).value)
        for weight in [*plain.network.parameters(), *steady.network.parameters()]:
            weight.data *= 1.5
