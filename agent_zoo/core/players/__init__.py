"""Policies and yardsticks as players that hold seats. Start with actor.py."""
