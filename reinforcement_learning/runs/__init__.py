"""A training run as a process and as a folder. Start with loop.py, which drives the trainer from start to stop.

checkpoints.py decides what is saved and kept, in the folder of run_folder.py. callbacks.py tells trackers and the
user's own code how the run goes, and display.py shows it. run_files.py reads a run's logs without importing torch.
"""
