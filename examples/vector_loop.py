"""Four worlds as arrays. Every agent takes a random legal step, and worlds reset by themselves."""

import numpy as np

import nmmo_lab
from nmmo_sim.actions import Head

env, rng = nmmo_lab.vector_env(4, num_maps=4), np.random.default_rng(0)
observations, info = env.reset(seed=1)
steps = lives = 0
for _ in range(100):
    legal = observations["ActionTargets"]["Move"]["Direction"]  # [worlds, agents, 5]
    actions = np.full((env.num_worlds, env.num_agents, len(Head)), -1)  # -1 leaves an action out
    actions[..., Head.MOVE] = (legal * rng.random(legal.shape)).argmax(-1)
    steps += info["alive"].sum()
    observations, reward, terminated, truncated, info = env.step(actions)
    lives += (terminated | truncated).sum()
print(f"{steps} agent steps, {lives} lives ended")
env.close()
