"""Training policies: collecting experience, learning from it, and keeping a run's files.

An update is two calls, which share only the `Trajectories` that pass between them. trainer.py makes them:

    trajectories = collector.collect()
    result = learner.update(trajectories, learning_rate, on_progress)

Read trajectories.py first, then algorithms/ppo/ppo.py and losses.py. The modules at this level are what a learner is
written with: learner.py is its interface, and losses.py, minibatches.py and optimizer.py are its tools.
training_modes.py handles layers such as dropout and batch norm.

- collection/: the play loop, and the collector that turns play into trajectories.
- league/: the pool of opponents, and their ratings.
- populations/: several learners in the same worlds.
- algorithms/: PPO, MAPPO, VDN, QMIX and imitation.
- datasets/: recordings of a player's steps, for offline learning.
- runs/: the loop around the trainer, checkpoints, callbacks and the progress display.
- history/: what each stretch of a run was trained with, and which runs are alike.
- hardware/: devices, memory limits, and training on several processes.
"""

from nmmo_common.moved_modules import keep_old_import_paths

keep_old_import_paths()
