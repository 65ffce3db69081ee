"""Two worlds in PufferLib's vectorizer, with random actions. Run `nmmo-lab install pufferlib` first."""

import numpy as np
import pufferlib.vectorization

import nmmo_lab


def main() -> None:
    envs = pufferlib.vectorization.Multiprocessing(
        nmmo_lab.puffer_env,
        env_kwargs={"num_maps": 4, "num_agents": 32},
        num_envs=2,
        mask_agents=True,
    )
    envs.async_reset(seed=1)

    num_observations = 0
    for _ in range(50):
        # There is a row for every seat. `mask` marks the living, and those who died on this tick.
        observations, _rewards, _terminated, _truncated, _infos, seats, mask = envs.recv()
        num_observations += sum(mask)
        actions = np.array([envs.single_action_space.sample() for _ in seats])
        envs.send(actions)

    envs.close()
    print(f"{num_observations} observations of agents, each {observations.shape[1]} numbers")


# The vectorizer's processes may import this file again.
if __name__ == "__main__":
    main()
