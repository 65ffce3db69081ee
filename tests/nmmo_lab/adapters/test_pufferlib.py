"""Our environment in PufferLib's vectorizers, and a PufferLib policy in our trainer."""

import copy
import json
from pathlib import Path

import numpy as np
import pufferlib.vectorization
import pytest
import torch
from pufferlib.emulation import concatenate, flatten, unpack_batched_obs

import nmmo_lab
from agent_zoo.core.actions.heads import ILLEGAL
from nmmo_sim import padded
from nmmo_sim.actions import HEADS, Head
from tests.helpers import HELDOUT, ONE_UPDATE, ROOT, busy_frames, final_weights, make_actor, make_policy, train
from tests.nmmo_lab.adapters.support import SMALL

AGENT = str(ROOT / "examples" / "puffer_agent")


@pytest.mark.parametrize("vectorizer", ["Serial", pytest.param("Multiprocessing", marks=pytest.mark.slow)])
def test_the_vectorizers_mask_is_right_through_deaths_and_resets(vectorizer):
    vectorizer_class = getattr(pufferlib.vectorization, vectorizer)
    envs = vectorizer_class(nmmo_lab.puffer_env, env_kwargs=SMALL, num_envs=2, mask_agents=True)
    envs.async_reset(1)
    rng = np.random.default_rng(0)
    is_alive = np.ones((2, SMALL["num_agents"]), bool)
    agent_ids = np.arange(1, SMALL["num_agents"] + 1)
    had_dead_before_living = False  # Only then does the order of the mask matter.
    resets = 0
    try:
        for _ in range(62):
            flat_observations, rewards, terminated, truncated, _, _, mask = envs.recv()
            observations = unpack_batched_obs(flat_observations, envs.driver_env.unflatten_context)
            assert mask == is_alive.ravel().tolist()
            np.testing.assert_array_equal(observations["AgentId"].reshape(is_alive.shape), agent_ids * is_alive)
            np.testing.assert_array_equal(rewards == -1, terminated)

            is_alive &= ~np.logical_or(terminated, truncated).reshape(is_alive.shape)
            had_dead_before_living |= (~is_alive[:, :-1] & is_alive[:, 1:]).any()
            world_is_over = ~is_alive.any(axis=1)
            is_alive[world_is_over] = True
            resets += world_is_over.sum()
            envs.send(rng.integers(3, size=(is_alive.size, len(HEADS))))
    finally:
        envs.close()
    assert had_dead_before_living
    assert resets == 4


def test_a_game_with_tokens_has_them_fourth_in_pufferlibs_row_and_a_copy_plays_on_alike():
    env = nmmo_lab.puffer_env(game="king_of_the_hill", num_agents=8, team_size=4, num_maps=1, task_size=8)
    assert env.single_action_space.nvec.tolist()[2:5] == [385, 127, 13]
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    action = np.zeros(13, int)
    action[3] = 9
    results = twin.step(dict.fromkeys(env.agents, action))
    np.testing.assert_equal(results, env.step(dict.fromkeys(env.agents, action)))

    flat_observations = np.stack(list(results[0].values()))
    heard_from_team = unpack_batched_obs(flat_observations, env.unflatten_context)["Communication"][:, :4]
    assert (heard_from_team[..., 3] == 10).all()  # A message counts from 1.


def test_the_adapter_gives_a_policy_pufferlibs_own_flat_observation_and_keeps_its_logits():
    frame = busy_frames()[0]
    frame = frame.select(~frame.agents["died"])
    observations = padded.observations(frame, HELDOUT.vectors("structure-1", 16))
    flat_observations = torch.tensor(np.array([concatenate(flatten(one)) for one in observations])).float()

    policy = make_policy(AGENT)
    puffer_policy = policy.network.policy
    encode = puffer_policy.encode_observations
    given = []

    def record_and_encode(inputs):
        given.append(inputs)
        return encode(inputs)

    puffer_policy.encode_observations = record_and_encode
    output, slots = make_actor(policy).forward_step(frame, advance=False)
    assert torch.equal(given[0][: len(frame)], flat_observations)

    our_logits = slots.by_option(*(block[: len(frame)].numpy() for block in output.choices), ILLEGAL)
    their_logits, _ = puffer_policy(flat_observations)
    for head, logits in zip(Head, their_logits, strict=True):
        expected = np.where(frame.legal()[head], logits.detach(), ILLEGAL)
        np.testing.assert_allclose(our_logits[HEADS[head].name], expected, atol=1e-5)


@pytest.mark.slow
def test_a_pufferlib_policy_trains_with_our_ppo_and_evaluates(succeeds):
    one_update = train("run", "-a", AGENT, "--policy.input-size", 64, "--policy.hidden-size", 64, *ONE_UPDATE)
    succeeds(*one_update)
    after_first = final_weights("runs/run")
    succeeds(*one_update)
    assert not torch.equal(after_first["policy.tiles.weight"], final_weights("runs/run")["policy.tiles.weight"])

    succeeds("evaluate", "runs/run", "pvp", "-n", 1, "-a", AGENT)
    assert len(json.loads(Path("runs/run/eval_pvp_1.json").read_text())) == 2


def test_an_lstm_of_another_width_than_the_policys_is_refused(refuses):
    assert "--policy.input-size 64" in refuses(*train("narrow", "-a", AGENT))
