"""Policies and their files.

Start with policy.py. policy_file.py saves and loads our format, and upstream_policy.py reads upstream's checkpoints.
builtin.py finds the trained policies that come with the package.
"""
