# What `make demo` trains: swift, for a minute or two, with a policy file from halfway to compare with.
agent: swift
env:
  num_maps: 32
train:
  total_timesteps: 1.2e6
  checkpoint_interval: 20
