"""How the engine is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba import config
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Records of the dtypes in layout.py. Compiled code reads their fields as attributes.
World: TypeAlias = Any
Entity: TypeAlias = Any
Player: TypeAlias = Any
ItemRow: TypeAlias = Any
Record: TypeAlias = Any

# In compiled code `int` keeps an integer's type. This makes it a signed 64-bit one.
widen: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def rule(function: Function) -> Function:
    """Compile a function into the kernels that call it. It cannot allocate, so counts no references."""
    return register_jitable(_nrt=False, error_model="numpy")(function)


def source_hash() -> str:
    """Changes with anything that kernels are compiled from. Numba alone watches only a kernel's own file."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"bounds checks: {bool(config.BOUNDSCHECK)}".encode())
    shared = [package / f"{name}.py" for name in ("actions", "frame", "game", "tasks")]
    for path in shared + sorted(package.glob("native/*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
