# What `make demo` trains: a narrow takeru, which learns to eat and drink in a couple of minutes.
agent: takeru
env:
  num_maps: 64
  resilient_population: 0
  task_size: 256
policy:
  input_size: 64
  hidden_size: 64
recurrent:
  num_layers: 0
train:
  total_timesteps: 1e6
  learning_rate: 1e-3
  batch_size: 16384
  checkpoint_interval: 25
