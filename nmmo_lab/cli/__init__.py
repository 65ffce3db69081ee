"""The command line. dispatch.py finds a command's module in commands/, and runs it."""

from nmmo_lab.cli.dispatch import main

__all__ = ["main"]
