"""Tasks as data, and tasks that users write in Python. Start with definition.py."""
