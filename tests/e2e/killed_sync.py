"""`nmmo-lab sync` in a process that kills itself at one of its steps.

This is a module of its own so that a fork server can import it, and with it torch, once for all the processes.
"""

import io
import itertools
import os
import signal
import sys
from pathlib import Path

from nmmo_lab.cli import main
from nmmo_lab.sync import stores, transfer  # noqa: F401 (the command would import it anew in every process)


def sync_until_killed(last_step, arguments, environment):
    """Run the command, and die by SIGKILL at step number `last_step` if it has that many.

    The steps are the middle of each copy, and the start and the end of each write, renaming and deletion.
    """
    os.environ.update(environment)
    step_numbers = itertools.count()
    checksum_of = stores.checksum_of

    def step():
        if next(step_numbers) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def copy_in_halves(source, copy_to=None):
        content = source.read()
        if copy_to:
            middle = len(content) // 2
            copy_to.write(content[:middle])
            copy_to.flush()
            step()
            copy_to.write(content[middle:])
        return checksum_of(io.BytesIO(content))

    def between_steps(function):
        def wrapped(*arguments):
            step()
            result = function(*arguments)
            step()
            return result

        return wrapped

    stores.checksum_of = copy_in_halves
    stores.Store.add = between_steps(stores.Store.add)
    stores.Store.delete = between_steps(stores.Store.delete)
    Path.replace = between_steps(Path.replace)
    sys.exit(main([str(argument) for argument in arguments]))
