"""Two worlds in SuperSuit's vectorizer, with random actions. To SuperSuit, every agent is one environment."""

import supersuit
from gymnasium.vector.utils import batch_space

import nmmo_lab
from nmmo_lab.adapters.wrappers import ForSuperSuit

game = nmmo_lab.parallel_env(num_agents=8, num_npcs=16, num_maps=2, task_size=16)
game = supersuit.frame_skip_v0(game, 2)
# This wrapper goes outside the frame skip, so that an info's `acted` covers both ticks.
game = ForSuperSuit(game)

one_world = supersuit.pettingzoo_env_to_vec_env_v1(game)
envs = supersuit.concat_vec_envs_v1(one_world, num_vec_envs=2)
action_space = batch_space(envs.action_space, envs.num_envs)
observations, infos = envs.reset(seed=1)  # The two worlds get the seeds 1 and 2.

agent_steps = 0
deaths = 0
for _ in range(40):
    observations, rewards, terminated, truncated, infos = envs.step(action_space.sample())
    # The dead keep their seats until the episode ends, so learn only from steps whose `acted` is true.
    agent_steps += sum(info["acted"] for info in infos)
    # They also stay terminated, so a death is counted by its reward, which is -1.
    deaths += (rewards < -0.5).sum()

print(f"{agent_steps} agent steps and {deaths} deaths in {envs.num_envs} seats")
envs.close()
