"""The Python API, which `nmmo_lab` exports. Start with functions.py."""
