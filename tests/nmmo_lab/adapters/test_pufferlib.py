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
from nmmo_sim.actions import HEADS, Head
from nmmo_sim.padded import observations
from tests.helpers import HELDOUT, ONE_UPDATE, ROOT, busy_frames, final_weights, make_actor, make_policy, train
from tests.nmmo_lab.adapters.test_environments import SMALL

AGENT = str(ROOT / "examples" / "puffer_agent")


@pytest.mark.parametrize("kind", ["Serial", "Multiprocessing"])
def test_the_vectorizers_mask_is_right_through_deaths_and_resets(kind):
    envs = getattr(pufferlib.vectorization, kind)(nmmo_lab.puffer_env, env_kwargs=SMALL, num_envs=2, mask_agents=True)
    envs.async_reset(1)
    expected, gaps, resets, rng = np.ones((2, 12), bool), 0, 0, np.random.default_rng(0)
    try:
        for _ in range(62):
            flat, rewards, terminated, truncated, _, _, mask = envs.recv()
            ids = unpack_batched_obs(flat, envs.driver_env.unflatten_context)["AgentId"].reshape(2, 12)
            assert mask == expected.ravel().tolist()
            np.testing.assert_array_equal(ids, np.arange(1, 13) * expected)
            np.testing.assert_array_equal(rewards == -1, terminated)
            expected &= ~np.logical_or(terminated, truncated).reshape(2, 12)
            gaps, resets = gaps + (np.diff(expected.astype(int)) > 0).any(), resets + (~expected.any(axis=1)).sum()
            expected[~expected.any(axis=1)] = True
            envs.send(rng.integers(3, size=(24, len(HEADS))))
    finally:
        envs.close()
    assert gaps
    assert resets == 4


def test_a_game_with_tokens_has_them_fourth_in_pufferlibs_row_and_a_copy_plays_on_alike():
    env = nmmo_lab.puffer_env(game="king_of_the_hill", num_agents=8, team_size=4, num_maps=1, task_size=8)
    assert env.single_action_space.nvec.tolist()[2:5] == [385, 127, 13]
    env.reset(seed=1)
    steps = [each.step(dict.fromkeys(env.agents, np.eye(13, dtype=int)[3] * 9)) for each in (copy.deepcopy(env), env)]
    np.testing.assert_equal(*steps)
    views = unpack_batched_obs(np.stack(list(steps[0][0].values())), env.unflatten_context)
    assert (views["Communication"][:, :4, 3] == 10).all()


def test_the_adapter_gives_a_policy_pufferlibs_own_flat_observation_and_keeps_its_logits():
    policy, frame = make_policy(AGENT), busy_frames()[0].select(~busy_frames()[0].agents["died"])
    views = observations(frame, HELDOUT.vectors("structure-1", 16))
    flat, given = torch.tensor(np.array([concatenate(flatten(view)) for view in views])).float(), []
    encode = policy.network.policy.encode_observations
    policy.network.policy.encode_observations = lambda inputs: given.append(inputs) or encode(inputs)
    output, slots = make_actor(policy).forward_step(frame, advance=False)
    assert torch.equal(given[0][: len(frame)], flat)
    ours = slots.by_option(*(block[: len(frame)].numpy() for block in output.choices), ILLEGAL)
    for head, logits in zip(Head, policy.network.policy(flat)[0], strict=True):
        expected = np.where(frame.legal()[head], logits.detach(), ILLEGAL)
        np.testing.assert_allclose(ours[HEADS[head].name], expected, atol=1e-5)


def test_a_pufferlib_policy_trains_with_our_ppo_and_evaluates(succeeds, refuses):
    flags = ("-a", AGENT, "--policy.input-size", 64, "--policy.hidden-size", 64, *ONE_UPDATE)
    succeeds(*train("run", *flags))
    first = final_weights("runs/run")
    succeeds(*train("run", *flags))
    assert not torch.equal(first["policy.tiles.weight"], final_weights("runs/run")["policy.tiles.weight"])
    succeeds("evaluate", "runs/run", "pvp", "-n", 1, "-a", AGENT)
    assert len(json.loads(Path("runs/run/eval_pvp_1.json").read_text())) == 2
    assert "--policy.input-size 64" in refuses(*train("narrow", "-a", AGENT))
