"""The jobs that the command line and the Python API share. Start with training.py."""
