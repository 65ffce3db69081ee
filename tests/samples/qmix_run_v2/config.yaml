version: 1
agent: takeru
run:
  preset: published
  learner: qmix
  curriculum: heldout
  sampler: weight
  engine: native
  vectorization: null
  worker_timeout: 300.0
train:
  seed: 1
  torch_deterministic: true
  device: cpu
  total_timesteps: 128
  max_minutes: null
  learning_rate: 0.00015
  optimizer: adam
  weight_decay: 0.0
  anneal_lr: true
  gamma: 0.99
  update_epochs: 1
  max_grad_norm: 0.5
  batch_size: 64
  batch_rows: 8
  bptt_horizon: 4
  num_envs: 1
  stagger_episodes: false
  envs_per_worker: 1
  pool_kernel:
  - 0
  pool_dir: null
  pool_yardsticks: []
  pool_interval: 10
  data_dir: runs
  checkpoint_interval: 200
  keep_checkpoints: null
  save_seconds: 60.0
  eval_interval: null
  eval_episodes: 8
  eval_tasks: heldout
  tensorboard: false
  verbose: true
  compile: false
  compile_mode: reduce-overhead
  bf16: false
env:
  game: team_battle
  team_size: 2
  difficulty: adaptive
  rules: {}
  num_agents: 8
  num_npcs: 8
  max_episode_length: 40
  map_size: 128
  num_maps: 1
  map_force_generation: false
  death_fog_tick: null
  task_size: 16
  spawn_immunity: 20
  resilient_population: 0.0
policy:
  input_size: 8
  hidden_size: 8
  task_size: null
recurrent:
  input_size: null
  hidden_size: null
  num_layers: 0
reward_wrapper:
  eval_mode: false
  early_stop_agent_num: 0
  use_custom_reward: true
  outcome_weight: 1.0
  spare_teammates: true
  explore_bonus_weight: 0.01
  clip_unique_event: 3
  disable_give: true
qmix:
  td_lambda: 0.6
  target_rate: 0.05
  advantage_scale: 0.1
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_steps: 500000
  burn_in: 2
  replay_mb: 500.0
  save_replay: true
  mixer_size: 4
  hypernetwork_size: 4
syllabus:
  stage_episodes: 20000
  stage_window: 5000
  stage_return: 0.75
  progress_episodes: 1024
  replay_temperature: 1.0
imitation:
  teacher: null
  recording: null
  kl_weight: 1.0
  fade_steps: null
wandb:
  project: null
  entity: null
  group: null
