version: 3
run:
  curriculum: tutorial
  sampler: weight
  engine: native
  vectorization: null
  worker_timeout: 300.0
train:
  seed: 1
  torch_deterministic: true
  device: cpu
  processes: null
  total_timesteps: 32
  max_minutes: 1.0e-09
  batch_size: 16
  num_envs: 1
  stagger_episodes: false
  envs_per_worker: 1
  pool_kernel:
  - 0
  pool_dir: null
  pool_policies: []
  pool_yardsticks: []
  pool_self_play: false
  pool_sampling: uniform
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
env:
  game: tasks
  team_size: null
  difficulty: adaptive
  num_agents: 4
  num_npcs: 0
  max_episode_length: 20
  map_size: 128
  num_maps: 1
  map_force_generation: false
  death_fog_tick: null
  task_size: 16
  spawn_immunity: 20
  resilient_population: 0.0
  rules: {}
reward_wrapper:
  early_stop_agent_num: 0
syllabus:
  stage_episodes: 20000
  stage_window: 5000
  stage_return: 0.75
  progress_episodes: 1024
  replay_temperature: 1.0
wandb:
  project: null
  entity: null
  group: null
populations:
  swift_1:
    agent: swift
    run:
      preset: cpu
      learner: ppo
    train:
      learning_rate: 0.004
      optimizer: muon
      weight_decay: 0.0
      anneal_lr: true
      gamma: 0.997
      gae_lambda: 0.5
      update_epochs: 1
      norm_adv: true
      clip_coef: 0.2
      clip_vloss: false
      vf_clip_coef: 0.1
      ent_coef: 0.0005
      vf_coef: 1.0
      max_grad_norm: 0.5
      target_kl: null
      batch_rows: 2
      bptt_horizon: 2
      compile: false
      compile_mode: reduce-overhead
      bf16: false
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
      use_custom_reward: true
      outcome_weight: 1.0
      opponent_loss_weight: 0.0
      opponent_kill_weight: 0.0
      spare_teammates: true
      task_weight: 3.0
      alive_weight: 0.002
      needs_weight: 0.1
      skill_weight: 0.6
      kill_weight: 0.06
      gold_weight: 0.1
      gear_weight: 0.003
      depth_weight: 0.02
      novelty_weight: 0.02
      trade_weight: 0.0
      aggression_cost: 0.02
    imitation:
      teacher: null
      recording: null
      kl_weight: 1.0
      fade_steps: null
  swift_2:
    agent: swift
    run:
      preset: cpu
      learner: ppo
    train:
      learning_rate: 0.004
      optimizer: muon
      weight_decay: 0.0
      anneal_lr: true
      gamma: 0.997
      gae_lambda: 0.5
      update_epochs: 1
      norm_adv: true
      clip_coef: 0.2
      clip_vloss: false
      vf_clip_coef: 0.1
      ent_coef: 0.0005
      vf_coef: 1.0
      max_grad_norm: 0.5
      target_kl: null
      batch_rows: 2
      bptt_horizon: 2
      compile: false
      compile_mode: reduce-overhead
      bf16: false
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
      use_custom_reward: true
      outcome_weight: 1.0
      opponent_loss_weight: 0.0
      opponent_kill_weight: 0.0
      spare_teammates: true
      task_weight: 3.0
      alive_weight: 0.002
      needs_weight: 0.1
      skill_weight: 0.6
      kill_weight: 0.06
      gold_weight: 0.1
      gear_weight: 0.003
      depth_weight: 0.02
      novelty_weight: 0.02
      trade_weight: 0.0
      aggression_cost: 0.02
    imitation:
      teacher: null
      recording: null
      kl_weight: 1.0
      fade_steps: null
