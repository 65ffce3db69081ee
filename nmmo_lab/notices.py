"""What the command line and the Python API both tell their user: notices, and failures that the user can put right."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nmmo_common.errors import UserError

# The words of torch on a GPU, of torch on a CPU, and of the CUDA driver when it loads or launches one of our kernels.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|CUDA_ERROR_OUT_OF_MEMORY")
_PACKAGES = (
    "nmmo_lab",
    "analysis",
    "evaluation",
    "reinforcement_learning",
    "agent_zoo",
    "curriculum_generation",
    "nmmo_sim",
    "nmmo_common",
)


@contextmanager
def showing_notices(only_unhandled: bool = False) -> Iterator[None]:
    """Prints our packages' log to stderr. With `only_unhandled`, logging that the user has set up is left to work."""
    handler = logging.StreamHandler(sys.stderr)
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _PACKAGES):
            if only_unhandled and (logger.hasHandlers() or logger.level):
                continue
            stack.callback(setattr, logger, "propagate", logger.propagate)
            stack.callback(logger.setLevel, logger.level)
            stack.callback(logger.removeHandler, handler)
            logger.propagate = False
            logger.setLevel(logging.INFO)
            logger.addHandler(handler)
        yield


@contextmanager
def as_user_errors() -> Iterator[None]:
    """A failure of the disk, the memory or the installation becomes a UserError, with the original as its cause."""
    try:
        yield
    except BrokenPipeError:  # nobody is left to read a message
        raise
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        raise UserError("Out of memory. Lower train.num_envs, train.batch_rows or train.batch_size.") from error
    except ModuleNotFoundError as error:
        way_out = "Run `make setup`, and then `source .venv/bin/activate`; or install it with pip."
        raise UserError(f"{error}. {way_out}") from error
