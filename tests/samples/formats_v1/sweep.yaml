agent: swift
run: {curriculum: tutorial, sampler: learnable}
env: {num_agents: 4, num_npcs: 4, num_maps: 1, task_size: 8, max_episode_length: 10}
policy: {input_size: 4, hidden_size: 4}
reward_wrapper: {early_stop_agent_num: 0}
train: {num_envs: 1, batch_size: 64, batch_rows: 4, total_timesteps: 100, device: cpu, optimizer: muon}
sweep:
  parameters:
    train.gamma: {min: 0.9, max: 1}
