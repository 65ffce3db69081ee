"""Turning a frame into a model's input, and keeping inputs for the learner.

Start with observer.py and store.py. gathering.py builds the default input, a `Batch`, with the help of padding.py and
distinct_rows.py. frame_access.py has what kernels read a frame with, and observation_layouts.py makes a frame of the
observations that a user gives a loaded policy.
"""
