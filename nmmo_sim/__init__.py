"""Worlds: frames, tasks, the two engines and their vectorization."""
