version: 1
agent: hybrid
run:
  curriculum: training
  engine: native
  vectorization: null
train:
  seed: 1
  torch_deterministic: true
  device: cpu
  total_timesteps: 500
  max_minutes: null
  learning_rate: 0.00015
  anneal_lr: true
  gamma: 0.99
  gae_lambda: 0.95
  update_epochs: 1
  norm_adv: true
  clip_coef: 0.1
  clip_vloss: true
  vf_clip_coef: 0.1
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl: null
  batch_size: 256
  batch_rows: 16
  bptt_horizon: 4
  num_envs: 1
  envs_per_worker: 1
  pool_kernel:
  - 0
  pool_dir: null
  pool_yardsticks: []
  pool_interval: 10
  data_dir: runs
  checkpoint_interval: 200
  verbose: true
  compile: false
  compile_mode: reduce-overhead
  bf16: false
env:
  num_agents: 16
  num_npcs: 16
  max_episode_length: 40
  map_size: 128
  num_maps: 2
  map_force_generation: false
  death_fog_tick: null
  task_size: 16
  spawn_immunity: 20
  resilient_population: 0.0
policy:
  input_size: 4
  hidden_size: 4
  task_size: null
recurrent:
  input_size: null
  hidden_size: null
  num_layers: 1
reward_wrapper:
  eval_mode: false
  early_stop_agent_num: 2
  use_custom_reward: true
  disable_give: true
  hp_bonus_weight: 0.03
  exp_bonus_weight: 0.002
  defense_bonus_weight: 0.04
  attack_bonus_weight: 0.0
  gold_bonus_weight: 0.001
  custom_bonus_scale: 0.1
  donot_attack_dangerous_npc: true
