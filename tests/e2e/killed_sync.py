"""`nmmo-lab sync` in a process that is killed at one of its steps."""

import io
import itertools
import os
import signal
import sys
from pathlib import Path

from nmmo_lab.cli import main
from nmmo_lab.sync import stores, transfer  # noqa: F401


def sync_until_killed(last_step, arguments, environment):
    """The steps are the middle of each copy, and the start and end of each write, renaming and deletion."""
    os.environ.update(environment)
    steps, digest_of = itertools.count(), stores.digest_of

    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def copy_in_halves(source, target=None):
        content = source.read()
        if target:
            target.write(content[: len(content) // 2])
            target.flush()
            step()
            target.write(content[len(content) // 2 :])
        return digest_of(io.BytesIO(content))

    def between_steps(call):
        return lambda *given: (step(), call(*given), step())[1]

    stores.digest_of = copy_in_halves
    for owner, name in ((stores.Store, "add"), (stores.Store, "delete"), (Path, "replace")):
        setattr(owner, name, between_steps(getattr(owner, name)))
    sys.exit(main(list(map(str, arguments))))
