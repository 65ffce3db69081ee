"""Tables of results, on disk and in the terminal. Start with summary.py."""
