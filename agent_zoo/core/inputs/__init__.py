"""Turning a frame into a model's input. Start with observer.py."""
