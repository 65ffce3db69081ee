"""Ranks that a run starts itself, so that training on a CPU uses every core.

The leader is the process that the user started, and the other ranks are its children. Each child has a pipe to the
leader and one from it, and every message passes through the leader. Gradients are summed in shared memory instead,
which also holds the barrier at which the ranks wait for each other's terms. No socket is opened.
"""

import math
import pickle
import tempfile
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, NoReturn, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from nmmo_common.errors import UserError
from nmmo_common.interpreters import received, send, start_interpreter
from reinforcement_learning.hardware.ranks import Ranks, Value
from reinforcement_learning.hardware.shared_barrier import BYTES_PER_PROCESS, SharedBarrier

_PIPE_CLOSED = object()  # This follows a child's last message.
_OUT_OF_STEP = (
    "The run's processes are out of step: one sums a tensor while another sends a message. A learner must make the "
    "same calls of `ranks` on every rank. Otherwise, pass --train.processes 1."
)


class Link(Protocol):
    """One end of the two pipes between the leader and a child."""

    def send(self, message: object) -> None: ...

    def receive(self) -> Any: ...

    def has_message(self) -> bool:
        """Return whether `receive` would return or raise without waiting."""


class LocalRanks(Ranks):
    """Ranks on one machine, which divide a run's worlds, batch and minibatch among them.

    Args:
        rank: This process's number, from 0.
        count: The number of processes.
        links: The leader's link to each child, in the order of the ranks. A child has only its link to the leader.
    """

    are_local = True

    def __init__(self, rank: int, count: int, links: Sequence[Link]) -> None:
        super().__init__(rank, count)
        self._links = links
        self._shared = torch.zeros(2, count, 0, dtype=torch.uint8)  # Two tables, each with a row for every rank.
        self._num_exchanges = 0
        self._barrier: SharedBarrier | None = None  # Every rank makes it in its first exchange.

    def all_gather(self, value: Value) -> list[Value]:
        return self.broadcast(self.gather_to_leader(value))

    def gather_to_leader(self, value: Value) -> list[Value]:
        if self.is_leader:
            return [value, *(link.receive() for link in self._links)]
        self._links[0].send(value)
        return []

    def broadcast(self, value: Any) -> Any:
        if not self.is_leader:
            return self._links[0].receive()
        for link in self._links:
            link.send(value)
        return value

    def broadcast_weights(self, network: nn.Module) -> None:
        own_tensors = list(network.state_dict().values())
        for own, leaders in zip(own_tensors, self.broadcast(own_tensors), strict=True):
            own.copy_(leaders)

    def all_reduce_sum(self, tensor: Tensor) -> Tensor:
        terms = self.exchange(tensor.flatten())
        if self.count == 2:  # Adding up all of it takes less time than a second exchange.
            return torch.add(terms[0].view_as(tensor), terms[1].view_as(tensor), out=tensor)

        # Each rank sums one stretch of the columns.
        stretch = math.ceil(tensor.numel() / self.count)
        own_total = terms[:, self.rank * stretch : (self.rank + 1) * stretch].sum(0, dtype=tensor.dtype)
        totals = self.exchange(functional.pad(own_total, (0, stretch - len(own_total))))
        return tensor.copy_(totals.flatten()[: tensor.numel()].view_as(tensor))

    def exchange(self, row: Tensor) -> Tensor:
        """Each rank writes its row into a table in shared memory, and the result is a view of that table.

        Two tables take turns. So a rank that is at its next exchange cannot overwrite what another still reads.
        """
        if row.nbytes > self._shared.shape[-1]:
            row_bytes = row.nbytes + -row.nbytes % 64  # This keeps each row aligned.
            self._shared = self._map_shared_memory(2 * self.count * row_bytes).view(2, self.count, row_bytes)
        self._num_exchanges += 1
        table = self._shared[self._num_exchanges % 2].view(row.dtype)[:, : len(row)]
        table[self.rank].copy_(row)
        self._wait_for_all()
        return table

    def _wait_for_all(self) -> None:
        """Wait until every rank has come this far."""
        if self._barrier is None:
            self._barrier = SharedBarrier(self._map_shared_memory(self.count * BYTES_PER_PROCESS).numpy(), self.rank)
        self._barrier.wait(while_waiting=self._raise_if_never_coming)

    def _raise_if_never_coming(self) -> None:
        """Raise an error if a linked rank has failed, or has sent a message instead of coming to the barrier."""
        assert self._barrier
        linked_ranks = range(1, self.count) if self.is_leader else [0]
        for rank, link in zip(linked_ranks, self._links, strict=True):
            # A rank that has passed the barrier may have sent its next message, so the barrier is asked second.
            if link.has_message() and self._barrier.is_waiting_for(rank):
                link.receive()  # This raises a child's own failure.
                raise UserError(_OUT_OF_STEP)

    def _map_shared_memory(self, num_bytes: int) -> Tensor:
        """Return zeros that all ranks share. They are a temporary file's, since containers keep /dev/shm very small."""
        with ExitStack() as stack:

            def create_file() -> str:
                # The memory outlives the file's name, so a kill later on leaves no file behind.
                folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                path = Path(folder, "gradients")
                path.write_bytes(bytes(num_bytes))  # A full disk is an error here, and would be a crash later.
                return str(path)

            shared = torch.from_file(self.run_on_leader(create_file), shared=True, size=num_bytes, dtype=torch.uint8)
            self.all_gather(None)  # The file must stay until every rank has opened it.
        return shared


class ChildFailure(NamedTuple):
    """The exception that has ended a child."""

    pickled_error: bytes  # It is empty if the exception cannot be pickled.
    traceback_text: str

    @classmethod
    def of(cls, error: BaseException) -> "ChildFailure":
        pickled_error = b""
        with suppress(Exception):
            pickled_error = pickle.dumps(error)
        return cls(pickled_error, "".join(traceback.format_exception(error)))

    def reraise(self) -> NoReturn:
        """Raise the exception in this process, with the child's traceback as a note."""
        error = RuntimeError("Training has failed.")
        with suppress(Exception):
            error = pickle.loads(self.pickled_error)
        error.add_note(f"It was raised in another of the run's processes:\n{self.traceback_text}")
        raise error


class _Child:
    """The leader's link to one child, which it starts."""

    def __init__(self, program: str, threads: int) -> None:
        self._process = start_interpreter(program, {"OMP_NUM_THREADS": str(threads)}, pipe_output=True)
        assert self._process.stdin and self._process.stdout
        self._to_child = self._process.stdin
        # A thread reads the child's messages, so that the leader can notice a failure while it waits at the barrier.
        self._messages: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._read_messages, args=[self._process.stdout], daemon=True).start()

    def _read_messages(self, pipe: IO[bytes]) -> None:
        with pipe:
            try:
                for message in received(pipe):
                    self._messages.put(message)
            except Exception as error:  # Unpickling may run the user's code.
                self._messages.put(ChildFailure.of(error))
        self._messages.put(_PIPE_CLOSED)

    def send(self, message: object) -> None:
        with suppress(OSError):  # The child has ended, and the next `receive` says why.
            send(self._to_child, message)

    def receive(self) -> Any:
        message = self._messages.get()
        if isinstance(message, ChildFailure):
            message.reraise()
        if message is not _PIPE_CLOSED:
            return message
        self._messages.put(_PIPE_CLOSED)  # A later call must not wait either.
        raise UserError(
            f"One of the run's processes has ended with exit code {self._process.wait()}, perhaps for want of memory. "
            "The last checkpoint is untouched, and the run can be continued from it."
        )

    def has_message(self) -> bool:
        return not self._messages.empty()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):  # Closing tries to send what is left.
            self._to_child.close()


@contextmanager
def start_local_ranks(program: str, count: int, threads: int) -> Iterator[LocalRanks]:
    """Make this process the leader of `count` ranks, and end the others when the block ends.

    Args:
        program: The module that each child runs. Its first message is its rank and `count`.
        count: The number of ranks, with this process.
        threads: The number of threads that each child may use.
    """
    with ExitStack() as stack:
        children = []
        for rank in range(1, count):
            child = stack.enter_context(closing(_Child(program, threads)))
            child.send((rank, count))
            children.append(child)
        yield LocalRanks(0, count, children)
