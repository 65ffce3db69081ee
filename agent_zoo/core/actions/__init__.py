"""The action heads, and the distribution over their legal options. Start with slots.py."""
