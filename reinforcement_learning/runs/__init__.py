"""A training run as a process and as a folder. Start with loop.py, which drives the trainer from start to stop.

checkpoints.py decides what is saved and kept, in the folder of run_folder.py. callbacks.py tells trackers and the
user's own code how the run goes, and display.py shows it. run_files.py reads a run's logs without importing torch.

A run can continue exactly because it is saved only between updates, and `Trainer.state_dict` has all that the next one
depends on, down to the worlds, the recurrent states and the random generators. `restore_run` in loop.py loads that
state, and takes the folder back to the same update.
"""
