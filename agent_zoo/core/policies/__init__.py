"""A policy, and the files that store one. Start with policy.py."""
