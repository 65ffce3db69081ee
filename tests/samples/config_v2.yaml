# Some lines of what `nmmo-lab config` wrote, with the entropy coefficient edited.
version: 2
listing: true

run:
  preset: null
  learner: ppo
  curriculum: training

train:
  gamma: 0.99
  ent_coef: 0.5

takeru:
  train:
    update_epochs: 1
