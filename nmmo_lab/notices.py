"""What the command line and the Python API both tell their user: notices, and failures that the user can put right."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nmmo_common.errors import UserError
from nmmo_common.partial_files import is_disk_full
from nmmo_common.signals import is_closed_pipe
from nmmo_common.user_code.sources import SHIPPED_PACKAGES

# These are the words of torch on a GPU, of torch on a CPU, and of the CUDA driver when it loads or launches a kernel.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|CUDA_ERROR_OUT_OF_MEMORY")


@contextmanager
def showing_notices(only_unhandled: bool = False) -> Iterator[None]:
    """Print the log of this project's packages to stderr while the block runs.

    With `only_unhandled`, a logger that the user has given a handler or a level is left as it is.
    """
    handler = logging.StreamHandler(sys.stderr)
    with ExitStack() as stack:
        for package in SHIPPED_PACKAGES:
            logger = logging.getLogger(package)
            is_set_up = logger.hasHandlers() or logger.level != logging.NOTSET
            if not (only_unhandled and is_set_up):
                stack.enter_context(_logging_to(handler, logger))
        yield


@contextmanager
def _logging_to(handler: logging.Handler, logger: logging.Logger) -> Iterator[None]:
    """Send a logger's notices to `handler` instead of to its parent, and put the logger back afterwards."""
    earlier_level = logger.level
    earlier_propagate = logger.propagate
    logger.propagate = False
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(earlier_level)
        logger.propagate = earlier_propagate


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error says that the host or the GPU has run out of memory."""
    if isinstance(error, RuntimeError):
        return bool(_OUT_OF_MEMORY.search(str(error)))
    return isinstance(error, MemoryError)


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Turn a failure of the disk, the memory or the installation into a `UserError`, with the original as its cause."""
    try:
        yield
    except BrokenPipeError:  # Nobody is left to read a message.
        raise
    except OSError as error:
        if is_closed_pipe(error):
            raise BrokenPipeError from error
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        if is_disk_full(error):
            message += " Make room, and try again."
        raise UserError(message) from error
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UserError("Out of memory. Lower train.num_envs, train.batch_rows or train.batch_size.") from error
    except ModuleNotFoundError as error:
        hint = "Run `make setup`, and then `source .venv/bin/activate`; or install it with pip."
        raise UserError(f"{error}. {hint}") from error
