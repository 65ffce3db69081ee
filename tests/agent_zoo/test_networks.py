import functools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import agent_zoo
from agent_zoo.core.actions import heads
from agent_zoo.core.actions import slots as slots_module
from agent_zoo.core.actions.cpu_heads import EvaluateBlock, sample_block
from agent_zoo.core.actions.heads import ILLEGAL, ActionDistribution
from agent_zoo.core.inputs import gathering, padding
from agent_zoo.core.inputs.padding import bucket, pad_rows
from agent_zoo.core.policies.upstream_policy import rename_weights
from agent_zoo.network import Encoding, Network, SequenceLayout
from agent_zoo.registry import PUBLISHED_AGENTS
from agent_zoo.settings import Shape
from agent_zoo.swift import observer as swift_observer
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import HEADS, NUM_HEADS, ActionMask, Head
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays
from nmmo_sim.tensor_frame import TensorFrame
from tests.agent_zoo.padded_networks import Padded
from tests.helpers import HELDOUT, busy_frames, make_actor, make_policy, reference


def reference_observations(arrays, tick):
    views = {}
    for agent, agent_id in enumerate(arrays["AgentId"][tick].tolist()):
        view = views[agent_id] = {key: value[tick, agent] for key, value in arrays.items()} | {"ActionTargets": {}}
        for head in HEADS:
            view["ActionTargets"].setdefault(head.action, {})[head.argument] = view[f"mask.{head.name}"]
    return views


@pytest.mark.parametrize("name", PUBLISHED_AGENTS)
def test_outputs_equal_upstreams(name):
    arrays, expected = (
        dict(np.load(reference("agents", "observations.npz"))),
        np.load(reference("agents", f"{name}.expected.npz")),
    )
    agent = agent_zoo.load(reference("agents", f"{name}.pt"))
    agent.predict(reference_observations(arrays, 5))
    agent.reset()
    for tick in range(6):
        prediction = agent.predict(reference_observations(arrays, tick))
        np.testing.assert_allclose(prediction.value, expected["value"][tick], rtol=1e-5, atol=2e-6)
        for head in HEADS:
            legal, logits = arrays[f"mask.{head.name}"][tick] > 0, prediction.logits[head.name]
            theirs = expected[f"logits.{head.name}"][tick][legal]
            # A small logit can be the difference of terms as large as the largest.
            np.testing.assert_allclose(logits[legal], theirs, rtol=1e-5, atol=2e-6 * max(1, abs(theirs).max()))
            assert (logits[~legal] == ILLEGAL).all()


def _three_ticks_of_ten_agents():
    frames = busy_frames()[:3]
    last = frames[-1].select(~frames[-1].agents["died"])
    richest = last.seats[np.sort(np.argsort(-last.legal().flags.sum(1), kind="stable")[:50:5])]
    return Frame.join([frame.select(np.isin(frame.seats, richest)) for frame in frames])


@pytest.mark.parametrize(("name", "layers"), [("neurips23_start_kit", 1), ("takeru", 0), ("takeru", 1), ("yaofeng", 2)])
@pytest.mark.parametrize("width", [32, 20])
def test_gradients_equal_a_plain_padded_network(name, layers, width):
    torch.manual_seed(0)
    frame, actor = _three_ticks_of_ten_agents(), make_actor(make_policy(name, width, layers))
    assert all(frame.legal()[head][:, :-1].any() for head in Head)
    arrays = padded_arrays(frame, HELDOUT.vectors(HELDOUT.encoder, 16))
    masks = arrays.pop("ActionTargets")
    obs = {
        key: torch.tensor(value.copy()).to(torch.float64 if key == "Task" else torch.long)
        for key, value in arrays.items()
    }
    plain = Padded(name, width, layers)
    logits, value = plain(obs, masks, ticks=3)

    def as_ours(pick):
        lstm = {f"lstm.{key}": pick(tensor) for key, tensor in plain.lstm.named_parameters()} if layers else {}
        return rename_weights(name, {key: pick(tensor) for key, tensor in plain.weights.items()}) | lstm

    actor.network.load_state_dict(as_ours(torch.Tensor.detach))
    batch, slots = actor.observer.observe(TensorFrame.of(frame, CPU))
    cells = pad_rows(torch.arange(30), len(batch.tiles))
    output = actor.run(
        batch, torch.zeros(10, actor.network.state_size), SequenceLayout(torch.arange(30).view(3, 10), cells)
    )
    chosen = ActionDistribution(*(torch.where(legal, 0, ILLEGAL) for legal in (batch.short_legal, batch.price_legal)))
    chosen, _ = chosen.sample(torch.rand(len(batch.tiles), NUM_HEADS))
    log_prob, entropy = output.choices.evaluate(chosen)

    actions = slots.to_actions(chosen[:30].short())
    plain_heads = [torch.distributions.Categorical(logits=scores) for scores in logits]
    plain_loss = (
        sum(head.log_prob(actions[:, i]) + 0.3 * head.entropy() for i, head in enumerate(plain_heads)) + value**2
    ).sum()
    loss = (log_prob + 0.3 * entropy + output.value**2)[:30].sum()
    assert loss.item() == pytest.approx(plain_loss.item(), rel=1e-4)
    loss.backward()
    plain_loss.backward()
    expected = as_ours(lambda tensor: tensor.grad)
    for key, parameter in actor.network.named_parameters():
        assert (parameter.grad - expected[key]).norm() <= 2e-3 * expected[key].norm(), key
        assert expected[key].norm() > 0


@pytest.mark.parametrize("name", PUBLISHED_AGENTS)
@pytest.mark.parametrize("layers", [0, 3])
def test_an_agents_output_does_not_depend_on_its_company_at_any_sizes(name, layers):
    actor, frame = make_actor(make_policy(name, width=12, row_width=7, layers=layers)), busy_frames()[0]
    frame = frame.select(~frame.agents["died"])
    np.testing.assert_allclose(
        actor.values(frame.select(np.array([5, 200]))), actor.values(frame)[[5, 200]], rtol=1e-4, atol=1e-5
    )


@functools.cache
def _actor():
    return make_actor(make_policy("neurips23_start_kit"))


@given(st.integers(0, 2**32), st.sampled_from([0, 0.02, 0.5, 1]))
def test_actions_are_legal_whatever_a_filter_leaves(seed, kept):
    rng, actor, frame = np.random.default_rng(seed), _actor(), busy_frames()[seed % 6]
    frame = frame.select(np.flatnonzero(~frame.agents["died"])[seed % 7 :: 7])
    allowed = ActionMask(frame.legal().flags & (rng.random(frame.legal().flags.shape) < kept))
    actor.policy.wrapper.restrict = lambda frame, legal, previous: np.copyto(legal.flags, allowed.flags)
    decision = actor.act(frame)
    assert decision.log_prob.isfinite().all()
    for head in Head:
        action, any_left = decision.actions[:, head].numpy(), allowed[head].any(axis=1)
        assert allowed[head][np.arange(len(frame)), action][any_left].all()
        assert (action[~any_left] == HEADS[head].options - 1).all()
    if not kept:
        assert (decision.log_prob == 0).all()


def test_sampling_follows_the_probabilities_and_never_picks_an_illegal_slot():
    p = torch.tensor([0, 0.2, 0, 0.5, 0.3, 0, 0, 0])
    draws = torch.cat([torch.arange(1000) / 1000, torch.tensor([1 - 2**-24])])
    logits = p.log().clamp(min=ILLEGAL)
    slots, log_prob = ActionDistribution(logits.expand(1001, 10, 8), logits.expand(1001, 2, 8)).sample(
        draws[:, None].expand(-1, 12)
    )
    for head in (0, 11):
        np.testing.assert_allclose(slots[:, head].bincount(minlength=8) / 1001, p, atol=2e-3)
    torch.testing.assert_close(log_prob, p[slots].log().sum(1))
    assert log_prob.isfinite().all()


@given(st.integers(0, 10**6), st.sampled_from(["cpu", "meta"]))
def test_buckets_fit_and_are_few(size, device):
    rounded = bucket(size, torch.device(device))
    assert size <= rounded <= 1.15 * size + 128
    assert bucket(rounded, torch.device(device)) == rounded


class RowSums(Network):
    """The same function on either form of the batch."""

    def __init__(self, padded):
        torch.manual_seed(0)
        super().__init__(Shape(1, 1, 16, 0, 0))
        self.wants_padded = padded

    def encode(self, batch):
        def total(rows):
            return rows.float().sum(-1, keepdim=True) / 100

        if not self.wants_padded:
            return Encoding(
                total(batch.tiles) + total(batch.task_vectors)[batch.task], total(batch.targets), total(batch.items)
            )
        obs = batch.padded
        trunk = total(obs["Tile"][..., 2]) + total(obs["Task"])
        return Encoding.of_padded(trunk, total(obs["Entity"]), total(obs["Inventory"]), total(obs["Market"]))


def test_a_network_can_ask_for_padded_observations():
    frame, outputs = _three_ticks_of_ten_agents(), []
    for padded in (False, True):
        policy = make_policy()
        policy.network = RowSums(padded)
        outputs.append(make_actor(policy).forward_step(frame, advance=False)[0].choices.short[:30])
    torch.testing.assert_close(*outputs)


@given(st.integers(0, 2**32), st.sampled_from([0.05, 0.5, 1]))
def test_the_cpus_heads_equal_the_plain_ones_that_a_gpu_runs(seed, share_legal):
    generator = torch.Generator().manual_seed(seed)
    legal = torch.rand(50, 3, 20, generator=generator) < share_legal
    legal[..., 7] = True
    scores = (3 * torch.randn(legal.shape, generator=generator)).requires_grad_()
    logits, draws = scores.where(legal, ILLEGAL), torch.rand(50, 3, generator=generator)
    slots, log_prob = sample_block(logits, draws)
    torch.testing.assert_close((slots, log_prob), heads._sample_block(logits.detach(), draws))
    results = [function(logits, slots) for function in (EvaluateBlock.apply, heads._evaluate_block)]
    weights = torch.randn(50, 2, generator=generator)
    torch.testing.assert_close(*([r, *torch.autograd.grad(r, scores, weights, True)] for r in results))


@pytest.mark.parametrize("name", ["swift", *PUBLISHED_AGENTS])
def test_the_batch_that_a_gpu_gets_gives_the_same_outputs(name, monkeypatch):
    """It is laid out otherwise: padded more, and with no rows shared."""
    frame = busy_frames()[0].select(~busy_frames()[0].agents["died"])
    actor = make_actor(make_policy(name, layers=1))
    expected, expected_slots = actor.forward_step(frame, advance=False)
    as_gpu = SimpleNamespace(type="gpu")
    for function in ("bucket", "list_bucket", "slots_bucket"):
        for module in (gathering, slots_module, swift_observer):
            monkeypatch.setattr(module, function, _for_device(getattr(padding, function), as_gpu), raising=False)
    monkeypatch.setattr(gathering, "_shares_rows", lambda device: False)
    got, slots = actor.forward_step(frame, advance=False)
    assert got.choices.short.shape[-1] in (16, 128)
    torch.testing.assert_close(got.value[: len(frame)], expected.value[: len(frame)], atol=1e-4, rtol=1e-4)
    ours, theirs = (
        own.by_option(*(block[: len(frame)].numpy() for block in output.choices), ILLEGAL)
        for own, output in ((slots, got), (expected_slots, expected))
    )
    for head in ours:
        np.testing.assert_allclose(ours[head], theirs[head], atol=1e-3, rtol=1e-3)


def _for_device(function, device):
    return lambda *arguments: function(*(device if isinstance(each, torch.device) else each for each in arguments))
