"""One episode of random legal actions, in PettingZoo's usual loop.

Only the line that makes the environment is particular to nmmo-lab.
"""

import nmmo_lab

# With a reward wrapper, the rewards include that agent's shaping, and the masks its action filter.
env = nmmo_lab.parallel_env(reward_wrapper="takeru", render_mode="rgb_array", num_maps=4)
observations, infos = env.reset(seed=1)

agent_steps = 0
deaths = 0
while env.agents:
    actions = {}
    for agent in env.agents:
        masks = observations[agent]["ActionTargets"]
        actions[agent] = env.action_space(agent).sample(masks)
    observations, rewards, terminated, truncated, infos = env.step(actions)
    agent_steps += len(actions)
    deaths += sum(terminated.values())

picture = env.render()
print(f"{agent_steps} agent steps, {deaths} deaths, and a picture of shape {picture.shape}")
env.close()
