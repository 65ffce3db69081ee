"""The wrappers for TorchRL and SuperSuit, each beside an unwrapped twin that is given the same actions."""

from functools import partial

import numpy as np
import pytest
import supersuit
import torch
from gymnasium.vector.utils import batch_space, iterate

import nmmo_lab
from nmmo_lab.adapters.wrappers import ForSuperSuit, ForTorchRL
from tests.nmmo_lab.adapters.support import FOGGY, RACE, values_of


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL")
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(partial(nmmo_lab.parallel_env, **FOGGY), id="agents"),
        pytest.param(partial(nmmo_lab.team_env, 2, **FOGGY), id="teams", marks=pytest.mark.cluster),
    ],
)
def test_torchrls_rollout_is_the_episode_itself_through_deaths(make):
    from torchrl.envs import PettingZooWrapper, check_env_specs  # It takes seconds to import.

    env = PettingZooWrapper(ForTorchRL(make()), use_mask=True, done_on_any=False, return_state=True)
    [group] = env.group_map
    torch.manual_seed(0)
    check_env_specs(env)
    rollout = env.rollout(200, tensordict=env.reset(seed=1), auto_reset=False)

    twin = make()
    twin.reset(seed=1)
    for tick in rollout:
        acted = tick[group, "mask"]
        assert acted.tolist() == [agent in twin.agents for agent in twin.possible_agents]
        actions = [action.to_dict() if group == "agent" else action.numpy() for action in tick[group, "action"]]
        results = twin.step(dict(zip(twin.possible_agents, actions, strict=True)))
        observations, rewards, terminated, truncated, _ = results

        after = tick["next", group][acted]
        np.testing.assert_array_equal(after["observation", "Entity"], values_of("Entity", observations))
        for key, expected in (("reward", rewards), ("terminated", terminated), ("truncated", truncated)):
            assert after[key].flatten().tolist() == pytest.approx(list(expected.values()))
        np.testing.assert_array_equal(tick["next", "state"], twin.state())
    assert not twin.agents
    assert not rollout[-1][group, "mask"].all()  # Some agents had died.


def test_torchrls_wrapper_names_the_agents_and_gives_numeric_infos():
    env = ForTorchRL(nmmo_lab.parallel_env(**FOGGY))
    env.reset(seed=1)
    *results, infos = env.step({"agent_1": {"Move": {"Direction": 0}}})
    assert env.agents == [f"agent_{agent}" for agent in range(1, 9)]
    assert all(list(by_name) == env.agents for by_name in (*results, infos))
    assert list(infos["agent_1"]) == ["task", "progress", "revived", "outcome"]


@pytest.mark.parametrize(
    ("game", "frame_skip", "processes"),
    [(FOGGY, 1, 0), (FOGGY, 2, 0), (RACE, 3, 0), pytest.param(FOGGY, 1, 2, marks=pytest.mark.cluster)],
)
def test_supersuits_vectorizer_gives_each_copys_own_episodes_through_deaths(game, frame_skip, processes):
    def make():
        return supersuit.frame_skip_v0(nmmo_lab.parallel_env(**game), frame_skip)

    one_world = supersuit.pettingzoo_env_to_vec_env_v1(ForSuperSuit(make()))
    envs = supersuit.concat_vec_envs_v1(one_world, num_vec_envs=2, num_cpus=processes)
    envs.reset(seed=1)
    action_space = batch_space(envs.action_space, envs.num_envs)
    action_space.seed(0)

    # The twin plays the second world, which has the next seed and the last eight seats.
    twin = make()
    twin.reset(seed=2)
    agents = twin.possible_agents
    seats = slice(len(agents), None)

    deaths = 0
    episodes = 0
    for _ in range(24):
        actions = action_space.sample()
        arrays, reward, terminated, truncated, infos = envs.step(actions)
        twin_actions = dict(zip(agents, list(iterate(envs.action_space, actions))[seats], strict=True))
        observations, twin_rewards, twin_terminated, twin_truncated, _ = twin.step(twin_actions)

        assert [info["acted"] for info in infos[seats]] == [agent in observations for agent in agents]
        assert reward[seats].tolist() == pytest.approx([twin_rewards.get(agent, 0) for agent in agents])
        assert terminated[seats].tolist() == [twin_terminated.get(agent, True) for agent in agents]
        assert truncated[seats].tolist() == [twin_truncated.get(agent, False) for agent in agents]
        if not twin.agents:  # The vectorizer has reset at once.
            assert ("result" in infos[seats][0]) == (game is RACE)
            observations, _ = twin.reset()
            episodes += 1
        for agent, observation in observations.items():
            assert (arrays["Entity"][seats][agent - 1] == observation["Entity"]).all()
        deaths += (reward < -0.5).sum()
    envs.close()
    assert deaths
    assert episodes
