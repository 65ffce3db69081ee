"""Data-parallel training: the processes of one run, which are its ranks.

Each rank has its own worlds and a copy of the weights. The leader, rank 0, alone writes files and shows progress.
The ranks here are those that torchrun starts. local_ranks.py has those that a run starts itself.
"""

import importlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from nmmo_common.errors import UserError

Value = TypeVar("Value")


class Ranks:
    """One process's link to the others of its run. With a single process, each method is trivial.

    The methods are collective: every rank must call the same ones in the same order, or the run hangs.

    Attributes:
        rank: This process's number, from 0.
        count: The number of processes.
        is_leader: Whether this is rank 0.
        are_local: Whether the leader has started the others. Such ranks divide the run's worlds, batch and minibatch
            among them, whereas each of torchrun's has the whole sizes.
    """

    are_local = False

    def __init__(self, rank: int = 0, count: int = 1) -> None:
        self.rank = rank
        self.count = count
        self.is_leader = rank == 0

    def share_of(self, size: int) -> int:
        """Return this rank's part of a size that the settings give, such as `num_envs`. This is not collective."""
        return len(range(self.rank, size, self.count)) if self.are_local else size

    def num_minibatches(self, num_sequences: float, rows: int) -> int:
        """Return how many minibatches of `rows` sequences all ranks take, so that they take their steps together.

        Args:
            num_sequences: How many this rank has to go through.
            rows: The size of a minibatch as the settings give it.
        """
        by_rank = self.all_gather(num_sequences)
        return math.ceil((sum(by_rank) if self.are_local else max(by_rank)) / rows)

    def world_number(self, world: int, num_worlds: int) -> int:
        """Return the number in the whole run of one of this rank's `num_worlds` worlds. This is not collective."""
        if self.are_local:
            return world * self.count + self.rank
        return self.rank * num_worlds + world

    def stagger_fraction(self, world: int, num_worlds: int) -> Fraction:
        """Return how much of its first episode a world plays, if episodes are staggered. This is not collective."""
        if self.are_local:
            return Fraction(self.world_number(world, num_worlds) + 1, num_worlds * self.count)
        return Fraction(world + 1, num_worlds)

    def all_gather(self, value: Value) -> list[Value]:
        """Return every rank's `value`, in the order of the ranks. It may be anything that can be pickled."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def gather_to_leader(self, value: Value) -> list[Value]:
        """Return every rank's `value` on the leader, and an empty list on the others."""
        values: list[Any] = [value] * self.count if self.is_leader else []
        if self.count > 1:
            distributed.gather_object(value, values or None)
        return values

    def run_on_leader(self, work: Callable[[], Value]) -> Value:
        """Call `work` on the leader alone. Every rank returns its result, or raises its `UserError` or `OSError`."""
        if self.count == 1:
            return work()

        message: list[Any] = [None, None]
        if self.is_leader:
            try:
                message = [work(), None]
            except (UserError, OSError) as error:
                message = [None, error]
        result, failure = self.broadcast(message)
        if failure:
            raise failure
        return result

    def broadcast(self, value: Any) -> Any:
        """Return the leader's `value` on every rank. It may be anything that can be pickled."""
        values = [value]
        if self.count > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def broadcast_weights(self, network: nn.Module) -> None:
        """Overwrite every rank's weights and buffers with the leader's."""
        if self.count > 1:
            for tensor in network.state_dict().values():
                distributed.broadcast(tensor, src=0)

    def all_reduce_sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """Replace a tensor's values by their sum over the ranks, and return it."""
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def exchange(self, row: torch.Tensor) -> torch.Tensor:
        """Return every rank's flat tensor, as [ranks, length]. It may be read until the next exchange or sum."""
        table = row.new_zeros(self.count, len(row))
        table[self.rank] = row
        return self.all_reduce_sum(table)


SINGLE_PROCESS = Ranks()


@contextmanager
def process_group(device: torch.device) -> Iterator[Ranks]:
    """Join the other processes that torchrun has started, if there are any, and give each its own GPU."""
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield SINGLE_PROCESS
        return

    if device.type == "cuda":
        local_rank = int(os.environ["LOCAL_RANK"])
        if local_rank >= torch.cuda.device_count():
            raise UserError(f"There are more ranks than GPUs. Pass --nproc-per-node {torch.cuda.device_count()}")
        torch.cuda.set_device(local_rank)

    # torch's optimizers import this module, whose functions take the current group as a default argument. Imported
    # any later, it would keep the group and its threads alive to the end. A thread that frees a tensor while Python
    # exits aborts the process, so a finished run would sometimes count as failed.
    importlib.import_module("torch.distributed.nn")

    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
