"""Scripted players, which choose actions without a network. Start with drivers.py."""
