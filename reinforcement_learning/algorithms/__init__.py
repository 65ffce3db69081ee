"""The learning algorithms. learners.py lists them, and ppo.py is the one to read first."""
