"""A loaded policy on each of the three layouts of observations."""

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
FOGGY = {
    "curriculum": "heldout",
    "num_agents": 6,
    "num_npcs": 8,
    "num_maps": 2,
    "task_size": 16,
    "max_episode_length": 19,
    "death_fog_tick": 0,
}
HILL = {"game": "king_of_the_hill", "num_agents": 8, "team_size": 4, "num_maps": 1, "task_size": 16}
MANY_WORLDS = 9  # These have more seats than a loaded policy starts with.


def loaded(agent):
    """Return a new policy of this agent, saved and loaded. Each call gives the same weights and the same seed."""
    save_policy(make_policy(agent, layers=1), Path("policy.pt"))
    return agent_zoo.load("policy.pt", seed=0)


def log_prob_from_logits(choice):
    """Return the log-probability of a `Choice`'s actions, worked out from its logits."""
    total = 0
    for number, head in enumerate(HEADS):
        log_probs = log_softmax(choice.logits[head.name], -1)
        total += np.take_along_axis(log_probs, choice.actions[..., [number]], -1)[..., 0]
    return total


@pytest.mark.parametrize("name", ["swift", "neurips23_start_kit"])
def test_both_layouts_play_as_in_training_through_deaths_and_new_episodes(name):
    on_padded = loaded(name)
    on_compact = loaded(name)
    only_acting = loaded(name)
    in_training = make_actor(make_policy(name, layers=1), worlds=MANY_WORLDS)
    padded_env = nmmo_lab.vector_env(MANY_WORLDS, **FOGGY)
    compact_env = nmmo_lab.vector_env(MANY_WORLDS, "compact", **FOGGY)
    arrays, _ = padded_env.reset(seed=1)
    frame, _ = compact_env.reset(seed=1)

    deaths = births = 0
    for _ in range(24):
        living = ~frame.agents["died"]
        seats = frame.agents["world"][living], frame.agents["id"][living] - 1
        compact = on_compact.decide(frame, compact_env.task_vectors)
        padded = on_padded.decide(arrays)

        np.testing.assert_array_equal(only_acting.act(frame, compact_env.task_vectors), compact.actions)
        np.testing.assert_array_equal(padded.actions[seats], compact.actions[living])
        np.testing.assert_allclose(padded.value[seats], compact.value[living], rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(log_prob_from_logits(padded)[seats], compact.log_prob[living], atol=1e-3)
        assert (padded.actions >= 0).all(-1).sum() == (compact.actions >= 0).all(-1).sum() == living.sum()
        if living.any():
            expected = in_training.act(frame.select(living))
            np.testing.assert_array_equal(compact.actions[living], expected.actions)
            np.testing.assert_array_equal(compact.value[living], expected.value)

        deaths += (~living).sum()
        births += frame.agents["born"].sum()
        arrays, *_ = padded_env.step(padded.actions)
        frame, *_ = compact_env.step(compact.actions)
    assert deaths
    assert births == 2 * MANY_WORLDS * FOGGY["num_agents"]


def test_one_world_plays_alike_by_id_and_only_predict_is_before_the_filter():
    env = nmmo_lab.vector_env(1, "compact", **FOGGY)
    frame, _ = env.reset(seed=1)
    views = dict(zip(frame.agents["id"].tolist(), observations(frame, env.task_vectors), strict=True))

    choice = loaded("takeru").decide(frame, env.task_vectors)
    expected_actions = dict(zip(views, map(to_nmmo_action, choice.actions), strict=True))
    assert loaded("takeru").decide(views).actions == expected_actions

    # takeru's filter never lets it give.
    assert (choice.logits["GiveGold.Price"][:, 1:] == ILLEGAL).all()
    prediction = loaded("takeru").predict(frame, env.task_vectors)
    np.testing.assert_array_equal(prediction.logits["GiveGold.Price"] > ILLEGAL, frame.legal()[Head.GOLD_AMOUNT])


def test_states_survive_a_larger_batch_and_changed_vectors_are_seen():
    env = nmmo_lab.vector_env(MANY_WORLDS, "compact", **FOGGY)
    frame, _ = env.reset(seed=1)
    frame, *_ = env.step(np.full((len(frame), 12), -1))
    vectors = env.task_vectors.copy()
    first_world = frame.select(frame.agents["world"] == 0)

    steady = loaded("hybrid")
    first_value = steady.predict(first_world, vectors).value
    second_value = steady.predict(first_world, vectors).value
    assert not np.allclose(second_value, first_value, atol=1e-5)

    grown = loaded("hybrid")
    grown.predict(first_world, vectors)
    np.testing.assert_allclose(grown.predict(frame, vectors).value[: len(first_world)], second_value, atol=1e-6)

    steady.reset()
    vectors[:] = vectors[::-1]
    assert not np.allclose(steady.predict(first_world, vectors).value, first_value, atol=1e-5)


def talker():
    """Return a playable agent that always sends the token 5, and a list of the frames that it is shown."""
    policy = make_policy()
    shown = []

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


@pytest.mark.parametrize("game", [HILL, FOGGY | {"map_size": 96}])
def test_every_environment_shows_a_policy_the_same_game_and_takes_its_tokens(game):
    on_nmmo, shown_by_nmmo = talker()
    on_parallel, shown_by_parallel = talker()
    on_padded, shown_by_padded = talker()
    on_compact, shown_by_compact = talker()
    nmmo_env = nmmo_lab.nmmo_env(**game)
    parallel_env = nmmo_lab.parallel_env(**game)
    padded_env = nmmo_lab.vector_env(1, "padded", **game)
    compact_env = nmmo_lab.vector_env(1, "compact", **game)

    seed_of_first_world = derive_seed(1, 0)
    nmmo_views, _ = nmmo_env.reset(seed_of_first_world)
    views, _ = parallel_env.reset(seed_of_first_world)
    arrays, _ = padded_env.reset(1)
    frame, _ = compact_env.reset(1)
    for _ in range(6):
        choice = on_compact.decide(frame, compact_env.task_vectors)
        assert (choice.actions[:, TOKEN] == 5).all()
        assert (choice.logits["Comm.Token"].argmax(1) == 5).all()
        frame, *_ = compact_env.step(choice.actions)
        nmmo_views, *_ = nmmo_env.step(on_nmmo.act(nmmo_env.with_game(nmmo_views)))
        views, *_ = parallel_env.step(on_parallel.act(views))
        arrays, *_ = padded_env.step(on_padded.act(arrays))
        for shown in (shown_by_nmmo, shown_by_parallel, shown_by_padded):
            assert_same_game(shown[-1], shown_by_compact[-1])

    # A message is its token plus 1, and the default game has none.
    assert (frame.agents["state"][:, EntityColumn.MESSAGE] == (6 if game is HILL else 0)).all()


def test_a_policy_spares_its_teammates_and_warns_if_it_is_not_told_the_game():
    agent = loaded("takeru")
    env = nmmo_lab.nmmo_env(**HILL, spawn_immunity=0)
    env.reset(seed=1)
    views, *_ = env.step({})
    assert (agent.decide(env.with_game(views)).logits["Attack.Target"][:, :-1] == ILLEGAL).all()
    with pytest.warns(UserWarning, match="with_game"):
        assert (agent.decide(views).logits["Attack.Target"][:, :-1] > ILLEGAL).any()


def test_a_policy_without_messages_is_refused_a_game_of_messages():
    views, _ = nmmo_lab.parallel_env(**HILL | {"game": "comm_together"}).reset()
    with pytest.raises(UserError, match="takeru cannot play comm_together"):
        loaded("takeru").act(views)


def test_worlds_of_more_than_128_agents_keep_their_seats_apart():
    agent, shown = talker()
    env = nmmo_lab.vector_env(2, engine="nmmo", **FOGGY | {"num_agents": 130})
    arrays, _ = env.reset(seed=1)
    env.step(agent.act(arrays))
    assert shown[0].seats.tolist() == list(range(260))


def test_bad_observations_are_refused_with_what_to_give_instead():
    agent = loaded("takeru")
    env = nmmo_lab.vector_env(1, "compact", **FOGGY)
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


def test_a_batch_with_nobody_alive_gets_arrays_of_the_usual_shapes():
    env = nmmo_lab.vector_env(1, "compact", **FOGGY)
    frame, _ = env.reset(seed=1)
    frame.agents["died"] = True
    choice = loaded("takeru").decide(frame, env.task_vectors)
    assert (choice.actions == -1).all()
    assert choice.actions.shape == (6, 12)
    assert choice.logits["Move.Direction"].shape == (6, 5)
