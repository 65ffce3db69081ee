"""Running one of this project's modules as a child process, in a new Python interpreter.

A fork would be unsafe once torch has run, and multiprocessing's spawn would run the user's script again.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from queue import SimpleQueue
from typing import IO, Any

from nmmo_common.signals import STOP_SIGNALS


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


def send(pipe: IO[bytes], message: object) -> None:
    """Write a message to a pipe between a parent and its child."""
    pickle.dump(message, pipe)
    pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """Yield the messages from a pipe until it closes, which may happen in the middle of one."""
    while True:
        try:
            yield pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return


def join_parent() -> tuple[SimpleQueue[Any], IO[bytes]]:
    """Set up a child that works only for its parent, and ends as soon as that has gone.

    Returns:
        A queue that gets the parent's messages, and the pipe to the parent.
    """
    # A scheduler signals every process of a job, and the parent still needs this one in order to save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    logging.disable(logging.WARNING)  # The parent loads the same things, and has said all that there is to say of them.

    to_parent = os.fdopen(take_output_pipe(), "wb")
    from_parent = os.fdopen(take_input_pipe(), "rb")
    messages: SimpleQueue[Any] = SimpleQueue()

    def pass_on_messages() -> None:
        try:
            for message in received(from_parent):
                messages.put(message)
        finally:
            os._exit(0)

    threading.Thread(target=pass_on_messages, daemon=True).start()
    return messages, to_parent
