# What `make demo` trains: adept, for about two minutes, with a policy file from halfway to compare with.
agent: adept
env:
  num_maps: 32
train:
  total_timesteps: 1e6
  checkpoint_interval: 16
