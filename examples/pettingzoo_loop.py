"""PettingZoo's usual loop. Only the line that makes the environment is ours."""

import nmmo_lab

env = nmmo_lab.parallel_env(reward_wrapper="takeru", render_mode="rgb_array", num_maps=4)
observations, infos = env.reset(seed=1)
steps = deaths = 0
while env.agents:
    actions = {agent: env.action_space(agent).sample(observations[agent]["ActionTargets"]) for agent in env.agents}
    observations, rewards, terminated, truncated, infos = env.step(actions)
    steps, deaths = steps + len(actions), deaths + sum(terminated.values())
print(f"{steps} agent steps, {deaths} deaths, and a picture of shape {env.render().shape}")
env.close()
