from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import agent_zoo
import nmmo_lab
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.players.playable import PlayableAgent
from agent_zoo.core.policies.policy_file import save_policy
from nmmo_common.errors import UserError
from nmmo_sim.actions import HEADS, TOKEN, Head, to_nmmo_action
from nmmo_sim.game import EntityColumn
from nmmo_sim.padded import GAME_FACTS, observations
from nmmo_sim.worlds import derive_seed
from tests.helpers import make_actor, make_policy

# The fog kills some agents in each episode, and the others are cut off.
GAME = {"curriculum": "heldout", "num_agents": 6, "num_npcs": 8, "num_maps": 2, "task_size": 16}
GAME |= {"max_episode_length": 19, "death_fog_tick": 0}


def saved(agent, copies):
    save_policy(policy := make_policy(agent, layers=1), Path("policy.pt"))
    return policy, [agent_zoo.load("policy.pt", seed=0) for _ in range(copies)]


@pytest.mark.parametrize("name", ["swift", "neurips23_start_kit"])
def test_both_layouts_play_as_in_training_through_deaths_and_new_episodes(name):
    policy, (on_padded, on_compact, acting) = saved(name, 3)
    padded, compact = nmmo_lab.vector_env(9, **GAME), nmmo_lab.vector_env(9, "compact", **GAME)
    actor, (arrays, _), (frame, _) = make_actor(policy, worlds=9), padded.reset(seed=1), compact.reset(seed=1)
    deaths = births = 0
    for _ in range(24):
        living = ~frame.agents["died"]
        seats = frame.agents["world"][living], frame.agents["id"][living] - 1
        ours, theirs = on_compact.decide(frame, compact.task_vectors), on_padded.decide(arrays)
        np.testing.assert_array_equal(acting.act(frame, compact.task_vectors), ours.actions)
        np.testing.assert_array_equal(theirs.actions[seats], ours.actions[living])
        np.testing.assert_allclose(theirs.value[seats], ours.value[living], rtol=1e-4, atol=1e-4)
        assert (theirs.actions >= 0).all(-1).sum() == (ours.actions >= 0).all(-1).sum() == living.sum()
        if living.any():
            expected = actor.act(frame.select(living))
            np.testing.assert_array_equal(ours.actions[living], expected.actions)
            np.testing.assert_array_equal(ours.value[living], expected.value)
        chances = [
            np.take_along_axis(log_softmax(theirs.logits[head.name], -1), theirs.actions[..., [number]], -1)[seats]
            for number, head in enumerate(HEADS)
        ]
        np.testing.assert_allclose(np.sum(chances, axis=(0, 2)), ours.log_prob[living], atol=1e-3)
        deaths, births = deaths + (~living).sum(), births + frame.agents["born"].sum()
        arrays, frame = padded.step(theirs.actions)[0], compact.step(ours.actions)[0]
    assert deaths and births == 2 * 9 * 6


def test_one_world_plays_alike_by_id_and_only_predict_is_before_the_filter():
    _, (by_id, batched, predicting) = saved("takeru", 3)
    env = nmmo_lab.vector_env(1, "compact", **GAME)
    frame, _ = env.reset(seed=1)
    views = dict(zip(frame.agents["id"].tolist(), observations(frame, env.task_vectors), strict=True))
    choice = batched.decide(frame, env.task_vectors)
    assert by_id.decide(views).actions == dict(zip(views, map(to_nmmo_action, choice.actions), strict=True))
    assert (choice.logits["GiveGold.Price"][:, 1:] == ILLEGAL).all()  # takeru never gives
    prediction = predicting.predict(frame, env.task_vectors)
    np.testing.assert_array_equal(prediction.logits["GiveGold.Price"] > ILLEGAL, frame.legal()[Head.GOLD_AMOUNT])


def test_states_survive_a_larger_batch_and_changed_vectors_are_seen():
    _, (grown, steady) = saved("hybrid", 2)
    env = nmmo_lab.vector_env(9, "compact", **GAME)
    env.reset(seed=1)
    frame, vectors = env.step(np.full((9 * 6, 12), -1))[0], env.task_vectors.copy()
    first = frame.select(frame.agents["world"] == 0)
    fresh, _ = (agent.predict(first, vectors).value for agent in (grown, steady))
    later = steady.predict(first, vectors).value
    assert not np.allclose(later, fresh, atol=1e-5)
    np.testing.assert_allclose(grown.predict(frame, vectors).value[:6], later, atol=1e-6)

    steady.reset()
    vectors[:] = vectors[::-1]
    assert not np.allclose(steady.predict(first, vectors).value, fresh, atol=1e-5)


HILL = {"game": "king_of_the_hill", "num_agents": 8, "team_size": 4, "num_maps": 1, "task_size": 16}


def talker():
    """A policy that always sends the token 5, and the frames that it is shown."""
    policy, shown = make_policy(), []

    class Talker(type(policy.network)):
        sends_tokens = True

        def gather(self, frame, *others):
            shown.append(frame)
            return super().gather(frame, *others)

        def forward(self, *arguments):
            output = super().forward(*arguments)
            short, prices = output.choices
            tokens = torch.where(torch.arange(prices.shape[2]) == 5, 0, ILLEGAL).expand(len(prices), 1, -1)
            return output._replace(choices=ActionDistribution(short, torch.cat([prices, tokens], 1)))

    policy.network.__class__ = Talker
    return PlayableAgent(policy, 0, "cpu"), shown


def assert_same_game(ours, theirs):
    for field in (*GAME_FACTS, "fog", "masks"):
        np.testing.assert_array_equal(ours.agents[field], theirs.agents[field], field)
    np.testing.assert_equal(ours.heard(), theirs.heard())


@pytest.mark.parametrize("game", [HILL, GAME | {"map_size": 96}])
def test_every_route_shows_a_policy_the_same_game_and_takes_its_tokens(game):
    (on_real, *shown), (by_id, *also), (on_padded, *too), (on_compact, expected) = (talker() for _ in range(4))
    real, single = nmmo_lab.nmmo_env(**game), nmmo_lab.parallel_env(**game)
    padded, compact = (nmmo_lab.vector_env(1, layout, **game) for layout in ("padded", "compact"))
    arrays, frame = padded.reset(1)[0], compact.reset(1)[0]
    theirs, views = (env.reset(derive_seed(1, 0))[0] for env in (real, single))
    for _ in range(6):
        choice = on_compact.decide(frame, compact.task_vectors)
        assert (choice.actions[:, TOKEN] == 5).all() and (choice.logits["Comm.Token"].argmax(1) == 5).all()
        theirs, views = real.step(on_real.act(real.with_game(theirs)))[0], single.step(by_id.act(views))[0]
        arrays, frame = padded.step(on_padded.act(arrays))[0], compact.step(choice.actions)[0]
        for frames in (*shown, *also, *too):
            assert_same_game(frames[-1], expected[-1])
    assert (frame.agents["state"][:, EntityColumn.MESSAGE] == (6 if game is HILL else 0)).all()


def test_a_policy_spares_teammates_warns_without_the_game_and_is_refused_a_game_of_messages():
    _, [agent] = saved("takeru", 1)
    real = nmmo_lab.nmmo_env(**HILL, spawn_immunity=0)
    real.reset(seed=1)
    views = real.step({})[0]
    assert (agent.decide(real.with_game(views)).logits["Attack.Target"][:, :-1] == ILLEGAL).all()
    with pytest.warns(UserWarning, match="with_game"):
        assert (agent.decide(views).logits["Attack.Target"][:, :-1] > ILLEGAL).any()
    with pytest.raises(UserError, match="takeru cannot play comm_together"):
        agent.act(nmmo_lab.parallel_env(**HILL | {"game": "comm_together"}).reset()[0])


def test_worlds_of_more_than_128_agents_keep_their_seats_apart():
    agent, shown = talker()
    env = nmmo_lab.vector_env(2, engine="nmmo", **GAME | {"num_agents": 130})
    env.step(agent.act(env.reset(seed=1)[0]))
    assert shown[0].seats.tolist() == list(range(260))


def test_a_batch_with_nobody_alive_and_bad_batches():
    _, [agent] = saved("takeru", 1)
    env = nmmo_lab.vector_env(1, "compact", **GAME)
    frame, info = env.reset(seed=1)
    for arguments, message in (
        ((frame,), "Also pass the vectors"),
        ((frame, env.task_vectors[:1]), "a row for each task"),
        ((frame, env.task_vectors[:, :8]), "8 wide"),
        (((frame, info),), "are a tuple"),
        ((observations(frame, env.task_vectors)[0],), r"start with \[worlds, agents\]"),
        (({1: {}}, env.task_vectors), "is for a compact batch"),
    ):
        with pytest.raises(UserError, match=message):
            agent.act(*arguments)
    frame.agents["died"] = True
    choice = agent.decide(frame, env.task_vectors)
    assert (choice.actions == -1).all() and choice.actions.shape == (6, 12)
    assert choice.logits["Move.Direction"].shape == (6, 5)
