"""A training run: its loop, folder, checkpoints, callbacks and display. Start with loop.py."""
