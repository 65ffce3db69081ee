"""Tests of collecting experience."""
