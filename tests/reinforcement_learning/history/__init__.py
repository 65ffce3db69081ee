"""Tests of what made a run."""
