"""The command line, which is the only part of these packages that knows argparse.

Start with dispatch.py, which finds a command's module in commands/ and runs it. A command reads its flags, makes a
typed request of them, and calls a job. The `*_flags.py` modules hold the flags that several commands share.
"""

from nmmo_lab.cli.dispatch import main

__all__ = ["main"]
