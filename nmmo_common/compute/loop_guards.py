"""A way around a fault in NVVM, NVIDIA's compiler, which gives wrong results for some loops.

It strikes when the code before a loop ends with the same operations as the loop's body, and the body uses their value:

    facts.distance = x                                  # Rounds to float32, and stores.
    for move in range(5):
        moves[move].gain = gain(move) * facts.distance  # Rounds to float32, and stores.

From the second pass on, the compiled loop multiplies by the last `gain` that it stored, in place of `distance`. The
compilers of CUDA 12.4, 12.9, 13.0, 13.1 and 13.5 all do so for an H100, and that of 13.0 also for a T4 and an A100.

So each jump to the top of a loop is given a guard: an empty piece of assembly, which becomes no machine code. It stands
last in both places, so that their endings are never alike.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from llvmlite import ir


def _add_guard(builder: ir.IRBuilder) -> None:
    signature = ir.FunctionType(ir.VoidType(), [])
    guard = builder.asm(signature, asm="", constraint="", args=[], side_effect=True)
    # These say that it touches none of the kernel's memory, so that values may stay in registers across it.
    # llvmlite does not know the first for a call, and its own `add` would refuse it.
    set.update(guard.attributes, ("inaccessiblememonly", "nounwind"))


@contextmanager
def guarding_loops() -> Iterator[None]:
    """Guard the loops of every function that numba-cuda compiles while the block runs."""
    from numba.cuda.core.analysis import compute_cfg_from_blocks
    from numba.cuda.lowering import Lower

    lower_statement = Lower.lower_inst

    @functools.cache
    def loop_tops(lowering: Any) -> set[int]:
        return set(compute_cfg_from_blocks(lowering.blocks).loops())

    def lower_with_guard(lowering: Any, statement: Any) -> None:
        if statement.is_terminator and loop_tops(lowering).intersection(statement.get_targets()):
            _add_guard(lowering.builder)
        lower_statement(lowering, statement)

    with patch.object(Lower, "lower_inst", lower_with_guard):
        yield
