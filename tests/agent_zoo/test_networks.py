"""The published networks, against upstream's outputs and against plain networks on padded observations."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import agent_zoo
from agent_zoo import blocks
from agent_zoo.core.actions import slots as slots_module
from agent_zoo.core.actions.heads import ILLEGAL, ActionDistribution
from agent_zoo.core.inputs import gathering, padding
from agent_zoo.core.inputs.padding import bucket, pad_rows
from agent_zoo.core.policies.upstream_policy import rename_weights
from agent_zoo.network import Encoding, Network, SequenceLayout
from agent_zoo.registry import PUBLISHED_AGENTS
from agent_zoo.settings import Shape
from agent_zoo.swift import observer as swift_observer
from agent_zoo.yaofeng.network import convolve_with_bias_folded
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import HEADS, NUM_HEADS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.padded import padded_arrays
from nmmo_sim.tensor_frame import TensorFrame
from tests.agent_zoo.frames import living
from tests.agent_zoo.padded_networks import PaddedNetwork
from tests.helpers import HELDOUT, busy_frames, make_actor, make_policy, reference

TICKS = 3
AGENTS = 10
STEPS = TICKS * AGENTS


def reference_observations(arrays, tick):
    """Return one tick of upstream's recorded observations as `{id: observation}`."""
    views = {}
    for agent, agent_id in enumerate(arrays["AgentId"][tick].tolist()):
        view = {key: value[tick, agent] for key, value in arrays.items()}
        view["ActionTargets"] = {}
        for head in HEADS:
            view["ActionTargets"].setdefault(head.action, {})[head.argument] = view[f"mask.{head.name}"]
        views[agent_id] = view
    return views


@pytest.mark.parametrize("name", PUBLISHED_AGENTS)
def test_outputs_equal_upstreams(name):
    arrays = dict(np.load(reference("agents", "observations.npz")))
    expected = dict(np.load(reference("agents", f"{name}.expected.npz")))
    agent = agent_zoo.load(reference("agents", f"{name}.pt"))
    # This leaves a recurrent state, which `reset` must forget.
    agent.predict(reference_observations(arrays, 5))
    agent.reset()

    for tick in range(6):
        prediction = agent.predict(reference_observations(arrays, tick))
        np.testing.assert_allclose(prediction.value, expected["value"][tick], rtol=1e-5, atol=2e-6)
        for head in HEADS:
            legal = arrays[f"mask.{head.name}"][tick] > 0
            logits = prediction.logits[head.name]
            theirs = expected[f"logits.{head.name}"][tick][legal]
            # A small logit can be the difference of terms as large as the largest.
            np.testing.assert_allclose(logits[legal], theirs, rtol=1e-5, atol=2e-6 * max(1, abs(theirs).max()))
            assert (logits[~legal] == ILLEGAL).all()


@pytest.fixture(scope="module")
def steps():
    """A frame of STEPS steps, ordered by tick, of agents that have many legal options."""
    last = living(TICKS - 1)
    by_most_options = np.argsort(-last.legal().flags.sum(1), kind="stable")
    seats = last.seats[by_most_options[: 5 * AGENTS : 5]]
    return Frame.join([frame.select(np.isin(frame.seats, seats)) for frame in busy_frames()[:TICKS]])


def run_padded(network, frame):
    """Return a `PaddedNetwork`'s logits for each head, and its values."""
    arrays = padded_arrays(frame, HELDOUT.vectors(HELDOUT.encoder, 16))
    masks = arrays.pop("ActionTargets")
    observation = {key: torch.tensor(value.copy()) for key, value in arrays.items()}
    observation = {key: value.double() if key == "Task" else value.long() for key, value in observation.items()}
    return network(observation, masks, ticks=TICKS)


def under_our_names(network, pick):
    """Return `pick(weight)` for each of a `PaddedNetwork`'s weights, under the name that ours has."""
    renamed = rename_weights(network.name, {key: pick(tensor) for key, tensor in network.weights.items()})
    if network.lstm:
        renamed |= {f"lstm.{key}": pick(tensor) for key, tensor in network.lstm.named_parameters()}
    return renamed


def random_legal_slots(batch):
    uniform = ActionDistribution(torch.where(batch.short_legal, 0, ILLEGAL), torch.where(batch.price_legal, 0, ILLEGAL))
    slots, _ = uniform.sample(torch.rand(len(batch.seat), NUM_HEADS))
    return slots


@pytest.mark.parametrize(("name", "layers"), [("neurips23_start_kit", 1), ("takeru", 0), ("takeru", 1), ("yaofeng", 2)])
@pytest.mark.parametrize("width", [32, 20])
def test_gradients_equal_those_of_a_plain_padded_network(steps, name, layers, width):
    torch.manual_seed(0)
    assert all(steps.legal()[head][:, :-1].any() for head in Head)
    actor = make_actor(make_policy(name, width, layers))
    plain = PaddedNetwork(name, width, layers)
    plain_logits, plain_value = run_padded(plain, steps)
    actor.network.load_state_dict(under_our_names(plain, torch.Tensor.detach))

    batch, slots = actor.observer.observe(TensorFrame.of(steps, CPU))
    order = torch.arange(STEPS)
    sequences = SequenceLayout(grid=order.view(TICKS, AGENTS), cell=pad_rows(order, len(batch.seat)))
    output = actor.run(batch, torch.zeros(AGENTS, actor.network.state_size), sequences)
    chosen = random_legal_slots(batch)
    log_prob, entropy = output.choices.evaluate(chosen)
    loss = (log_prob + 0.3 * entropy + output.value**2)[:STEPS].sum()

    actions = slots.to_actions(chosen[:STEPS].short())
    plain_loss = (plain_value**2).sum()
    for head, logits in enumerate(plain_logits):
        choices = torch.distributions.Categorical(logits=logits)
        plain_loss += (choices.log_prob(actions[:, head]) + 0.3 * choices.entropy()).sum()

    assert loss.item() == pytest.approx(plain_loss.item(), rel=1e-4)
    loss.backward()
    plain_loss.backward()
    expected = under_our_names(plain, lambda tensor: tensor.grad)
    for key, parameter in actor.network.named_parameters():
        assert (parameter.grad - expected[key]).norm() <= 2e-3 * expected[key].norm(), key
        assert expected[key].norm() > 0


@pytest.mark.parametrize("name", PUBLISHED_AGENTS)
@pytest.mark.parametrize("layers", [0, 3])
def test_an_agents_value_does_not_depend_on_who_shares_its_batch(name, layers):
    actor = make_actor(make_policy(name, width=12, row_width=7, layers=layers))
    frame = living()
    pair = np.array([5, 200])
    np.testing.assert_allclose(actor.values(frame.select(pair)), actor.values(frame)[pair], rtol=1e-4, atol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(["cpu", "meta"]))
def test_a_bucket_fits_wastes_little_and_is_its_own_bucket(size, device):
    rounded = bucket(size, torch.device(device))
    assert size <= rounded <= 1.15 * size + 128
    assert bucket(rounded, torch.device(device)) == rounded


class RowSums(Network):
    """A network that computes the same function on a compact batch and on a padded one."""

    def __init__(self, padded):
        torch.manual_seed(0)
        super().__init__(Shape(width=1, row_width=1, task_width=16, lstm_width=0, lstm_layers=0))
        self.wants_padded = padded

    def encode(self, batch):
        def total(rows):
            return rows.float().sum(-1, keepdim=True) / 100

        if self.wants_padded:
            padded = batch.padded
            trunk = total(padded["Tile"][..., 2]) + total(padded["Task"])
            tables = [total(padded[key]) for key in ("Entity", "Inventory", "Market")]
            return Encoding.of_padded(trunk, *tables)
        trunk = total(batch.tiles) + total(batch.task_vectors)[batch.task]
        return Encoding(trunk, total(batch.targets), total(batch.items))


def test_a_network_can_ask_for_padded_observations(steps):
    def logits(padded):
        policy = make_policy()
        policy.network = RowSums(padded)
        output, _ = make_actor(policy).forward_step(steps, advance=False)
        return output.choices.short[:STEPS]

    torch.testing.assert_close(logits(padded=True), logits(padded=False))


@given(agents=st.integers(1, 140_000), rows_each=st.floats(0, 40), factor=st.sampled_from([2, 4]))
def test_a_gpus_list_holds_its_rows_with_bounded_padding(agents, rows_each, factor):
    gpu = torch.device("cuda")
    size = bucket(agents, gpu)
    length = int(agents * rows_each)
    rounded = padding.list_bucket(length, size, gpu, factor)
    most_growth = 1.5 if size >= 8192 else factor
    assert max(length, size) <= rounded <= max(most_growth * length, size)


def test_yaofengs_convolution_for_a_gpu_equals_the_plain_one():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(6, 4, kernel_size=3, padding=1)
    planes = blocks.material_planes(torch.randint(blocks.MATERIALS, (3, 225)), blocks.MATERIALS + 2)
    planes[..., blocks.MATERIALS :] = torch.randn(3, 15, 15, 2)
    table = torch.randn(blocks.MATERIALS + 2, 6)
    expected = layer((planes @ table).permute(0, 3, 1, 2))
    torch.testing.assert_close(convolve_with_bias_folded(planes, table, layer), expected)


def lay_batches_out_for_a_gpu(monkeypatch):
    """Make batches on the CPU have a GPU's padding, and share no rows."""
    gpu = SimpleNamespace(type="gpu")

    def as_for_gpu(function):
        return lambda *arguments: function(*(gpu if isinstance(each, torch.device) else each for each in arguments))

    for name in ("bucket", "list_bucket", "slots_bucket"):
        for module in (gathering, slots_module, swift_observer):
            monkeypatch.setattr(module, name, as_for_gpu(getattr(padding, name)), raising=False)
    monkeypatch.setattr(gathering, "_shares_rows", lambda device: False)


@pytest.mark.parametrize("name", ["swift", *PUBLISHED_AGENTS])
def test_the_batch_that_a_gpu_gets_gives_the_same_outputs(name, monkeypatch):
    frame = living()
    actor = make_actor(make_policy(name, layers=1))

    def run():
        output, slots = actor.forward_step(frame, advance=False)
        short, prices = (block[: len(frame)].numpy() for block in output.choices)
        return output.value[: len(frame)], slots.by_option(short, prices, ILLEGAL), short.shape[-1]

    expected_value, expected_logits, _ = run()
    lay_batches_out_for_a_gpu(monkeypatch)
    value, logits, num_slots = run()

    assert num_slots in (16, 128)
    torch.testing.assert_close(value, expected_value, atol=1e-4, rtol=1e-4)
    for head in logits:
        np.testing.assert_allclose(logits[head], expected_logits[head], atol=1e-3, rtol=1e-3)
