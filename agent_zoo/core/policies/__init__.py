"""Policies and their files.

Start with policy.py. policy_file.py saves and loads our format, and upstream_policy.py reads upstream's checkpoints.
"""
