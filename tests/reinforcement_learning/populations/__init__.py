"""Tests of several learners in the same worlds."""
