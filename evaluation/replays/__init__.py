"""Replays: films of single episodes, which `analysis.viewer` and nmmo's own client can show.

Start with episode_recorder.py, which plays an episode and films it. replay_files.py reads and writes the files.
"""
