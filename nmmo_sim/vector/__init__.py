"""Making many worlds, and spreading them over processes or Ray actors. Start with engines.py."""
