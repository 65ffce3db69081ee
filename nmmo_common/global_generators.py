"""Seeding the global generators of `random`, NumPy and torch for a while, since a user's code may draw from them.

This project's own code has generators of its own. The global ones are seeded anew for each piece of work, such as an
update or a tick, from a seed that says which piece it is. So a run that stops has no state of theirs to save.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global generators while the block runs, and afterwards put them back as they were."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)

        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        # NumPy has the same kind of generator as `random`, and would repeat its draws from the same seed.
        np.random.seed(np.random.SeedSequence(seed).generate_state(2))

        for generator in _torch_generators():
            stack.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield


def _torch_generators() -> list[Any]:
    """Return torch's generator for the CPU, and that of this process's GPU if it uses one. This never loads torch."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    if not torch.cuda.is_initialized():
        return [torch.default_generator]
    return [torch.default_generator, torch.cuda.default_generators[torch.cuda.current_device()]]
