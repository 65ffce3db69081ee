"""A module for each command, which is listed in dispatch.py. Start with train.py.

A module's docstring is the command's description in --help. Its `run(parser, arguments)` adds the flags, reads them,
does the job and may return an exit code. Heavy imports wait until the flags are read, so that help is quick.
"""

from nmmo_lab.own_packages import ALL_PACKAGES, use_own_packages

use_own_packages(ALL_PACKAGES)
