"""Tests of the pool of opponents, its ratings, and the rewards that depend on it."""
