"""`sends_tokens = True` is all that a network needs in order to talk, and `decide` shows what its heads read."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

import agent_zoo
import nmmo_lab
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.players.playable import PlayableAgent
from agent_zoo.core.policies.policy import Policy
from agent_zoo.registry import Agent
from agent_zoo.settings import Shape, WrapperSettings
from agent_zoo.swift.network import Swift
from agent_zoo.takeru.network import Takeru
from nmmo_common.errors import UserError
from nmmo_sim.actions import TOKEN, TOKENS
from nmmo_sim.game import VISION, EntityColumn
from tests.helpers import (
    ONE_UPDATE,
    TINY,
    assert_same_run,
    code_blocks,
    final_weights,
    largest_replay_error,
    make_policy,
    train,
)

SMALL_WORLD = {"num_agents": 16, "num_maps": 1, "task_size": 16}


class Listener(Takeru):
    """A network that keeps what it last heard."""

    sends_tokens = True

    def encode(self, batch):
        self.heard = batch.heard
        return super().encode(batch)


class FewWords(Listener):
    num_tokens = 3


class TooManyWords(Listener):
    num_tokens = TOKENS + 1


class SwiftWithoutLogits(Swift):
    sends_tokens = True


def untrained(network):
    agent = Agent(f"{__name__}:{network.__name__}", name="own")
    return Policy.untrained(agent, Shape(8, 8, 16, 0, 0), WrapperSettings(), "structure")


def write_talker():
    [code] = code_blocks("guide/messages.md", "python")
    assert len(code.splitlines()) < 40
    Path("talker").mkdir()
    Path("talker/__init__.py").write_text(code)


@pytest.mark.parametrize("network", [Listener, FewWords])
def test_the_batch_has_what_every_teammate_said_on_the_tick_before(network):
    policy = untrained(network)
    agent = PlayableAgent(policy, 0, "cpu")
    env = nmmo_lab.parallel_env(game="comm_together", **SMALL_WORLD)
    observations, _ = env.reset(seed=1)
    tokens_sent = set()
    for _ in range(5):
        actions = agent.act(observations)
        sent = {agent_id: action["Comm"]["Token"] for agent_id, action in actions.items()}
        tokens_sent |= set(sent.values())
        observations, *_ = env.step(actions)

        logits = agent.predict(observations).logits
        heard = policy.network.heard[: len(observations)].numpy()
        np.testing.assert_array_equal(heard, [view["Communication"] for view in observations.values()])
        assert {agent_id: message - 1 for agent_id, _, _, message in heard[heard[..., 0] > 0].tolist()} == sent

    first_team = heard[0, :8]
    assert abs(first_team[:, 1:3] - first_team[0, 1:3]).max() > VISION
    assert ((logits["Comm.Token"] > ILLEGAL).sum(1) == network.num_tokens).all()
    assert logits["Sell.Price"].shape == (16, 99)
    assert 0.9 * (network.num_tokens - 1) < max(tokens_sent) < network.num_tokens


def test_without_communication_nothing_is_heard_and_the_token_has_no_choice():
    policy = untrained(Listener)
    env = nmmo_lab.vector_env(1, "compact", **SMALL_WORLD)
    frame, _ = env.reset(seed=1)
    choice = PlayableAgent(policy, 0, "cpu").decide(frame, env.task_vectors)
    assert not policy.network.heard.any()
    assert not choice.actions[:, TOKEN].any()
    assert (choice.logits["Comm.Token"][:, 1:] == ILLEGAL).all()


def test_a_network_that_cannot_send_is_told_why():
    with pytest.raises(UserError, match="num_tokens is 128"):
        untrained(TooManyWords)
    env = nmmo_lab.vector_env(1, "compact", **SMALL_WORLD)
    frame, _ = env.reset(seed=1)
    with pytest.raises(UserError, match="gives no logits for the token"):
        PlayableAgent(untrained(SwiftWithoutLogits), 0, "cpu").act(frame, env.task_vectors)


def test_the_guides_agent_learns_to_send_and_to_listen_and_continues_exactly(succeeds):
    write_talker()
    [command] = code_blocks("guide/messages.md", "sh")
    flags = (*shlex.split(command)[2:], *TINY, "--train.total-timesteps", 600)
    succeeds("train", *flags)
    succeeds("train", *flags, "-n", "pieces", *ONE_UPDATE)
    early = final_weights("runs/pieces")
    succeeds("train", *flags, "-n", "pieces", "--train.max-minutes", "none")
    assert_same_run("talker-1", "pieces")

    late = final_weights("runs/pieces")
    assert not torch.equal(early["token_head.logits.weight"], late["token_head.logits.weight"])
    messages_learned = (early["message.weight"] != late["message.weight"]).any(1)
    assert messages_learned.nonzero().flatten().tolist() == list(range(9))

    env = nmmo_lab.vector_env(1, "compact", game="radio_raid", **SMALL_WORLD | {"num_agents": 64})
    frame, _ = env.reset(seed=1)
    agent = agent_zoo.load(max(Path("runs/pieces").glob("model_*.pt")), agents=["talker"])
    actions = agent.act(frame, env.task_vectors)
    frame, *_ = env.step(actions)
    np.testing.assert_array_equal(frame.agents["state"][:, EntityColumn.MESSAGE], actions[:, TOKEN] + 1)


def test_a_learner_replays_the_messages_that_were_heard(trainer_with):
    write_talker()
    trainer = trainer_with("-a talker --game comm_together")
    trajectories = trainer.collector.collect()
    assert largest_replay_error(trainer, trajectories, np.arange(16)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--learner qmix", "--learner imitate --imitation.teacher tactician"])
def test_other_learners_train_all_127_tokens(flags, succeeds):
    write_talker()
    agent_file = Path("talker/__init__.py")
    agent_file.write_text(agent_file.read_text().replace("num_tokens = 8", ""))
    command = train("run", "-a", "talker", "--game", "comm_together", *flags.split(), steps=900)
    succeeds(*command, *ONE_UPDATE)
    early = final_weights("runs/run")["token_head.logits.weight"]
    succeeds(*command, "--train.max-minutes", "none")
    assert len(early) == TOKENS
    assert not torch.equal(early, final_weights("runs/run")["token_head.logits.weight"])


@pytest.mark.parametrize("layout", ["compact", "padded"])
def test_hidden_is_what_the_value_is_read_from(layout):
    policy = make_policy(layers=1)
    env = nmmo_lab.vector_env(2, layout, **SMALL_WORLD)
    observations, _ = env.reset(seed=1)
    task_vectors = env.task_vectors if layout == "compact" else None
    choice = PlayableAgent(policy, 0, "cpu").decide(observations, task_vectors)

    assert choice.hidden.shape == (*choice.value.shape, 8)
    value = policy.network.value(torch.from_numpy(choice.hidden))[..., 0]
    np.testing.assert_allclose(value.detach(), choice.value, atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(choice)).hidden, choice.hidden)
    # Programs that unpack a choice get four values.
    assert len(choice) == 4
