"""PufferLib's vectorizer on our environment. First: nmmo-lab install pufferlib"""

import numpy as np
import pufferlib.vectorization

import nmmo_lab

if __name__ == "__main__":
    envs = pufferlib.vectorization.Multiprocessing(
        nmmo_lab.puffer_env, env_kwargs={"num_maps": 4, "num_agents": 32}, num_envs=2, mask_agents=True
    )
    envs.async_reset(seed=1)
    steps = 0
    for _ in range(50):
        observations, rewards, terminated, truncated, infos, seats, mask = envs.recv()
        steps += sum(mask)
        envs.send(np.array([envs.single_action_space.sample() for _ in seats]))
    envs.close()
    print(f"{steps} observations of agents, each {observations.shape[1]} numbers")
