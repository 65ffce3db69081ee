"""Running one of this project's modules as a child process, in a new Python interpreter.

A fork would be unsafe once torch has run, and multiprocessing's spawn would run the user's script again.
"""

import os
import subprocess
import sys
from collections.abc import Mapping


def start_interpreter(
    module: str, environment: Mapping[str, str], pipe_output: bool = False
) -> subprocess.Popen[bytes]:
    """Start a module with a pipe as its standard input, and with `pipe_output` another as its standard output.

    The input closes when this process ends, even if it is killed, so the child can tell when to end too.
    """
    return subprocess.Popen(
        # The child must import what this process does, so PYTHONPATH gives it our path, and -P keeps Python from
        # adding the working folder to that. -u leaves output unbuffered.
        [sys.executable, "-P", "-u", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE if pipe_output else None,
        env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # A terminal's Ctrl-C then reaches it only through this process.
    )


def take_input_pipe() -> int:
    """Return a duplicate of the parent's pipe, and put the null device in its place as the standard input.

    On Windows, a read that waits on the standard input blocks every other use of it. The libraries that SciPy and torch
    load touch it, so they would wait for ever: see https://github.com/numpy/numpy/issues/24290.
    """
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull, "rb") as null_device:  # noqa: PTH123
        os.dup2(null_device.fileno(), sys.stdin.fileno())
    return pipe


def take_output_pipe() -> int:
    """Return a duplicate of the pipe to the parent, and send whatever is printed to the standard error instead."""
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return pipe
