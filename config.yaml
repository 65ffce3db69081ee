# Written by `nmmo-lab config`. Training reads it from the working folder, or from --config.
# An agent's section overrides the general ones, then `debug` does (with --debug), then flags do.
version: 2

# In a listing, a value that only repeats a default is taken as not written, so each agent and preset keeps its own.
# Its `env` is for training alone. To evaluate on another game, add a section `evaluation` with an `env` of its own.
# Remove this key to make every value in the file count.
listing: true

run:
  # The agent's values for one kind of hardware. Unset, it follows the device, except for the published agents.
  preset: null
  # The algorithm: ppo, mappo, vdn, qmix, imitate, or your own as MODULE:NAME.
  learner: ppo
  # A task set, such as training, training_balanced or tutorial, or a task file.
  curriculum: training
  # How agents draw their tasks: weight, learnable, staged, learning-progress, level-replay, or your own as MODULE:NAME. The sampler staged trains on task progress alone.
  sampler: weight
  # The compiled engine, or the real nmmo package.
  engine: native
  # Where the worlds run, which does not change the results. If it is not set, the quickest way is taken.
  vectorization: null
  # Seconds without an answer after which a worker is replaced.
  worker_timeout: 300.0

train:
  # Seeds the weights, the worlds and the sampling.
  seed: 1
  # Have cuDNN use only algorithms that give the same result every time.
  torch_deterministic: true
  # Where the network runs. `auto` takes a CUDA GPU if there is one.
  device: auto
  # Processes that divide the worlds and the batch on a CPU. Unset, a new run has one for each core, if that pays.
  processes: null
  # Steps to train for.
  total_timesteps: 10000000
  # Stop after the update in which this much time has passed. The run can be continued.
  max_minutes: null
  # The optimizer's step size.
  learning_rate: 0.00015
  # With muon, weight matrices take orthogonal steps, and Adam keeps the rest.
  optimizer: adam
  # Each step shrinks the weight matrices by this times the learning rate, as in AdamW.
  weight_decay: 0.0
  # Lower the learning rate in a straight line, to 0 at total_timesteps.
  anneal_lr: true
  # Discount for each tick.
  gamma: 0.99
  # GAE's lambda. With a higher one, advantages rely more on later rewards and less on the value estimate.
  gae_lambda: 0.95
  # Passes over each batch.
  update_epochs: 3
  # Standardize advantages within each minibatch.
  norm_adv: true
  # PPO's epsilon: the probability ratio is clipped to within this distance of 1.
  clip_coef: 0.1
  # Also clip the change of the value estimate, in the value loss.
  clip_vloss: true
  # With clip_vloss, the distance from the old value estimate at which the new one is clipped.
  vf_clip_coef: 0.1
  # Weight of the entropy, summed over the twelve heads.
  ent_coef: 0.01
  # Weight of the value loss.
  vf_coef: 0.5
  # Gradients are scaled down to this norm.
  max_grad_norm: 0.5
  # Skip the remaining epochs once an epoch's mean KL divergence is above this.
  target_kl: null
  # Steps to collect for an update. Whole ticks are taken, so there are a few more.
  batch_size: 32768
  # Sequences in a minibatch.
  batch_rows: 128
  # Steps in a sequence, through which gradients flow back.
  bptt_horizon: 8
  # Worlds played at once.
  num_envs: 15
  # Cut the worlds' first episodes short, each at another tick, so that a batch holds all stages of the game.
  stagger_episodes: false
  # With multiprocessing, the worlds to give each worker. There is at most one worker a core.
  envs_per_worker: 1
  # Repeated over the seats: 0 is the learner, and each other number an opponent, as in 0,0,1.
  pool_kernel: [0]
  # A folder of policies to draw opponents from, instead of this run's checkpoints.
  pool_dir: null
  # Policy files to draw opponents from, instead of this run's checkpoints, such as old.pt,builtin:adept.
  pool_policies: []
  # Fixed players to draw opponents from, instead of this run's checkpoints, such as forager,bots.py:Camper.
  pool_yardsticks: []
  # Keep this run's checkpoints in a pool that has other policies or yardsticks too.
  pool_self_play: false
  # With latest, only the newest of this run's checkpoints is drawn. pfsp favours those whom the learner loses to.
  pool_sampling: uniform
  # Updates between draws of opponents. A world takes the new ones at its next episode.
  pool_interval: 10
  # The folder that holds runs.
  data_dir: runs
  # Updates between policy files. The last update always writes one.
  checkpoint_interval: 200
  # Keep only this many of the latest policy files, and the best. Unset, all are kept.
  keep_checkpoints: null
  # Save the run after an update that ends this long after the last save: the most that a kill can cost.
  save_seconds: 60.0
  # Updates between PvE evaluations, which run in another process and choose the best policy file.
  eval_interval: null
  # Episodes in each evaluation during training.
  eval_episodes: 8
  # The task set or task file of the evaluations during training.
  eval_tasks: heldout
  # Also write the metrics for TensorBoard, in the run's folder.
  tensorboard: false
  # Show progress.
  verbose: true
  # Pass the tile encoder through torch.compile, which on a CPU needs a C++ compiler. swift and adept have none.
  compile: false
  # torch.compile's mode.
  compile_mode: reduce-overhead
  # Run the network in bfloat16, but for the recurrence and losses. swift and adept do so on a CPU that has it.
  bf16: false

env:
  # A game from `nmmo-lab games`, your own as FILE.py:NAME, or a mix with weights such as team_battle=3,sandwich.
  game: tasks
  # Agents in a team, in the games that let you choose. If it is not set, a team has 8.
  team_size: null
  # The level, in games that have levels: a number, adaptive to raise it after wins, or fixed to keep it.
  difficulty: adaptive
  # Constants to change, by their names in nmmo's Config. They win over a game's own. `nmmo-lab rules` lists them.
  rules: {}
  # Agents in a world. More than 128 need the nmmo engine.
  num_agents: 128
  # Non-player characters in a world. Those that die are replaced.
  num_npcs: 256
  # Ticks after which an episode is cut off.
  max_episode_length: 1024
  # Side of the playable square, in tiles.
  map_size: 128
  # Maps from which each episode draws one. A map is made when it is first used.
  num_maps: 256
  # Make each map again instead of reading it from the cache.
  map_force_generation: false
  # Tick from which a deadly fog closes in from the edges.
  death_fog_tick: null
  # Width of the vector that tells an agent its task.
  task_size: 2048
  # Ticks at the start of an episode in which agents cannot attack each other.
  spawn_immunity: 20
  # Fraction of the agents that take half damage from hunger and thirst.
  resilient_population: 0.2

policy:
  # Width of each encoder's output, and of the trunk.
  input_size: 256
  # Width of the vector for each entity and item.
  hidden_size: 256
  # If set, it must equal env.task_size.
  task_size: null

recurrent:
  # If set, it must equal policy.input_size.
  input_size: null
  # Width of its state. Unset, it is policy.hidden_size.
  hidden_size: null
  # Its layers. With 0 there is no LSTM.
  num_layers: 1

reward_wrapper:
  # Log an agent's highest task progress as its `return`.
  eval_mode: false
  # Cut a training episode off once this many agents or fewer live, in a game without winners.
  early_stop_agent_num: 8
  # When off, the reward is task progress alone: no shaping and no penalty for dying.
  use_custom_reward: true
  # Factor on what a decided game pays: the winning score to its winners, and -1 to the others who live.
  outcome_weight: 1.0
  # When an opponent dies, every agent gets this times the progress that it lacked, over the number of opponents.
  opponent_loss_weight: 0.0
  # Reward for killing an opponent, times the task progress that it still lacked.
  opponent_kill_weight: 0.0
  # Reward for each hit on an opponent.
  opponent_hit_weight: 0.0
  # Cost of killing an agent that is no opponent, because the learner plays it too.
  own_kill_cost: 0.0
  # Never attack a teammate, which nmmo's masks allow and can even force.
  spare_teammates: true

mappo:
  # Width of the critic's two hidden layers.
  critic_size: 128
  # Adam's step size for the critic. It falls with train.learning_rate.
  critic_learning_rate: 0.001
  # The critic's gradient steps in each update.
  critic_steps: 32
  # Team steps in each of the critic's minibatches. A team step is one tick of one team.
  critic_batch: 256

vdn:
  # TD(lambda)'s lambda. With a higher one, targets rely more on later rewards and less on the target network.
  td_lambda: 0.6
  # The fraction of the way that the target network moves to the online one, at each gradient step.
  target_rate: 0.05
  # The action value of a difference of 1 between two logits.
  advantage_scale: 0.1
  # Epsilon at the start, which is each head's probability of choosing at random among its legal options.
  epsilon_start: 1.0
  # Epsilon once it has stopped falling.
  epsilon_end: 0.05
  # Steps over which epsilon falls, in a straight line.
  epsilon_steps: 500000
  # Steps before a replayed sequence that only renew its stored recurrent state.
  burn_in: 2
  # The most memory that the replay buffer takes, in megabytes. Each of torchrun's ranks has as much.
  replay_mb: 500.0
  # Save the buffer with the run, without which it cannot be continued exactly.
  save_replay: true

qmix:
  # TD(lambda)'s lambda. With a higher one, targets rely more on later rewards and less on the target network.
  td_lambda: 0.6
  # The fraction of the way that the target network moves to the online one, at each gradient step.
  target_rate: 0.05
  # The action value of a difference of 1 between two logits.
  advantage_scale: 0.1
  # Epsilon at the start, which is each head's probability of choosing at random among its legal options.
  epsilon_start: 1.0
  # Epsilon once it has stopped falling.
  epsilon_end: 0.05
  # Steps over which epsilon falls, in a straight line.
  epsilon_steps: 500000
  # Steps before a replayed sequence that only renew its stored recurrent state.
  burn_in: 2
  # The most memory that the replay buffer takes, in megabytes. Each of torchrun's ranks has as much.
  replay_mb: 500.0
  # Save the buffer with the run, without which it cannot be continued exactly.
  save_replay: true
  # Width of the mixer's hidden layer.
  mixer_size: 32
  # Width of the networks that make the mixer's weights from the global state.
  hypernetwork_size: 64

syllabus:
  # For the sampler staged: a stage lasts at least this many episodes.
  stage_episodes: 20000
  # For the sampler staged: the mean return is taken over this many of the latest episodes.
  stage_window: 5000
  # For the sampler staged: a stage ends once the mean return reaches this.
  stage_return: 0.75
  # For the sampler learning-progress: episodes between its estimates of each task's success rate.
  progress_episodes: 1024
  # For the sampler level-replay: the task of rank r is drawn in proportion to r ** (-1 / temperature).
  replay_temperature: 1.0

imitation:
  # A policy file or a yardstick, which says what it would do at each of the learner's steps.
  teacher: null
  # Policy files, separated by commas. Each takes the teacher's place in the games that it last trained on.
  specialists: []
  # For --learner imitate, instead of a teacher: a file that `nmmo-lab record` wrote, or a folder of them.
  recording: null
  # Weight of the KL divergence from the teacher. PPO begins with it, and imitate keeps it.
  kl_weight: 1.0
  # For PPO: the steps over which that weight falls to 0. Unset, it is half of train.total_timesteps.
  fade_steps: null

wandb:
  # The W&B project. If it is not set, it is nmmo-lab.
  project: null
  # The W&B team. If it is not set, it is your default one.
  entity: null
  # A name for runs that belong together.
  group: null

debug:
  train:
    num_envs: 1
    batch_size: 1024
    total_timesteps: 10000
    pool_kernel:
    - 0
    - 1
    checkpoint_interval: 3

sweep:
  method: random
  metric:
    goal: maximize
    name: return
  parameters:
    train:
      parameters:
        learning_rate:
          distribution: log_uniform_values
          min: 0.0001
          max: 0.01
        bptt_horizon:
          values:
          - 8
          - 16
          - 32

neurips23_start_kit:
  reward_wrapper:
    heal_bonus_weight: 0.03
    explore_bonus_weight: 0.01

takeru:
  env:
    num_maps: 1280
    resilient_population: 0
  train:
    update_epochs: 1
  recurrent:
    num_layers: 0
  reward_wrapper:
    early_stop_agent_num: 0
    explore_bonus_weight: 0.01
    disable_give: true

yaofeng:
  env:
    num_maps: 1024
    resilient_population: 0
  train:
    update_epochs: 2
    learning_rate: 0.0001
  recurrent:
    num_layers: 2
  reward_wrapper:
    hp_bonus_weight: 0.03
    exp_bonus_weight: 0.002
    defense_bonus_weight: 0.04
    attack_bonus_weight: 0.0
    gold_bonus_weight: 0.001
    custom_bonus_scale: 0.1
    disable_give: true
    donot_attack_dangerous_npc: true

hybrid:
  env:
    num_maps: 1024
    resilient_population: 0
  train:
    update_epochs: 1
  recurrent:
    num_layers: 1
  reward_wrapper:
    hp_bonus_weight: 0.03
    exp_bonus_weight: 0.002
    defense_bonus_weight: 0.04
    attack_bonus_weight: 0.0
    gold_bonus_weight: 0.001
    custom_bonus_scale: 0.1
    disable_give: true
    donot_attack_dangerous_npc: true

swift:
  run:
    curriculum: training_balanced
  env:
    resilient_population: 0
  train:
    optimizer: muon
    learning_rate: 0.004
    gamma: 0.997
    gae_lambda: 0.5
    update_epochs: 1
    clip_coef: 0.2
    clip_vloss: false
    ent_coef: 0.0005
    vf_coef: 1.0
    batch_size: 32768
    batch_rows: 128
    bptt_horizon: 16
    num_envs: 12
  policy:
    input_size: 192
    hidden_size: 64
  reward_wrapper:
    early_stop_agent_num: 12

adept:
  run:
    curriculum: training_broad
  env:
    resilient_population: 0
  train:
    optimizer: muon
    learning_rate: 0.003
    gamma: 0.997
    gae_lambda: 0.75
    update_epochs: 1
    clip_coef: 0.2
    clip_vloss: false
    ent_coef: 0.001
    vf_coef: 1.0
    batch_size: 32768
    batch_rows: 128
    bptt_horizon: 16
    num_envs: 12
    weight_decay: 0.1
    stagger_episodes: true
  policy:
    input_size: 192
    hidden_size: 64
  reward_wrapper:
    early_stop_agent_num: 12
