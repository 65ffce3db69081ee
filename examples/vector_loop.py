"""Four worlds as arrays. Every agent makes a random legal move, and worlds reset by themselves."""

import numpy as np

import nmmo_lab
from nmmo_sim.actions import Head

rng = np.random.default_rng(0)
env = nmmo_lab.vector_env(num_worlds=4, num_maps=4)
observations, info = env.reset(seed=1)

agent_steps = 0
lives_ended = 0
for _ in range(100):
    # Each legal move gets a random score, and the highest wins.
    legal_moves = observations["ActionTargets"]["Move"]["Direction"]  # [worlds, agents, 5]
    scores = legal_moves * rng.random(legal_moves.shape)
    actions = np.full((env.num_worlds, env.num_agents, len(Head)), -1)  # -1 leaves a head out.
    actions[..., Head.MOVE] = scores.argmax(axis=-1)
    agent_steps += info["alive"].sum()  # Only the actions of the living count.

    observations, reward, terminated, truncated, info = env.step(actions)
    lives_ended += (terminated | truncated).sum()

print(f"{agent_steps} agent steps, {lives_ended} lives ended")
env.close()
