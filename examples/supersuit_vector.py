"""Two worlds through SuperSuit's vectorizer, in which every agent is one environment."""

import supersuit
from gymnasium.vector.utils import batch_space

import nmmo_lab
from nmmo_lab.adapters.wrappers import ForSuperSuit

game = nmmo_lab.parallel_env(num_agents=8, num_npcs=16, num_maps=2, task_size=16)
game = ForSuperSuit(supersuit.frame_skip_v0(game, 2))  # in this order, so that `acted` covers both ticks
envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(game), 2)
actions = batch_space(envs.action_space, envs.num_envs)
observations, infos = envs.reset(seed=1)  # the copies get the seeds 1 and 2
steps = deaths = 0
for _ in range(40):
    observations, rewards, terminated, truncated, infos = envs.step(actions.sample())
    steps, deaths = steps + sum(info["acted"] for info in infos), deaths + (rewards < -0.5).sum()
print(f"{steps} agent steps and {deaths} deaths in {envs.num_envs} seats")
envs.close()
