"""How swift's array code is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import config
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """Compiled into its callers. It cannot allocate."""
    return register_jitable(_nrt=False, error_model="numpy")(function)


def source_hash() -> str:
    """For a cached kernel to close over: Numba alone watches only the kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources + bytes([bool(config.BOUNDSCHECK)])).hexdigest()
