"""Matches between policies, and their result files."""
