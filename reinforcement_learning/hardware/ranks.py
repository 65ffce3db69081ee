"""The processes of one run, as torchrun starts them. Alone, each of these calls is trivial."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from nmmo_common.errors import UserError

Shared = TypeVar("Shared")


class Ranks:
    """Every rank must make the same calls in the same order."""

    def __init__(self, rank: int = 0, count: int = 1) -> None:
        self.rank, self.count, self.is_leader = rank, count, rank == 0

    def all_gather(self, value: Shared) -> list[Shared]:
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def gather_to_leader(self, value: Shared) -> list[Shared]:
        """The others get an empty list."""
        values: list[Any] = [value] * self.count * self.is_leader
        if self.count > 1:
            distributed.gather_object(value, values or None)
        return values

    def run_on_leader(self, work: Callable[[], Shared]) -> Shared:
        """Only the leader does it. All get its result, or its refusal."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_leader:
            try:
                outcome[0] = work()
            except (UserError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def broadcast_weights(self, network: nn.Module) -> None:
        for tensor in network.state_dict().values() if self.count > 1 else ():
            distributed.broadcast(tensor, 0)

    def all_reduce_sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place."""
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor


SINGLE_PROCESS = Ranks()


@contextmanager
def process_group(device: torch.device) -> Iterator[Ranks]:
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield SINGLE_PROCESS
        return
    if device.type == "cuda":
        if (local_rank := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise UserError(f"There are more ranks than GPUs. Pass --nproc-per-node {torch.cuda.device_count()}")
        torch.cuda.set_device(local_rank)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
