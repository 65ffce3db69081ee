"""Handing an evaluation's shards out to its jobs, and taking in what they have played.

This process is the first job, and could play everything alone. The child jobs only make that quicker. So if one cannot
load the players, dies or hangs, its shard goes back into the queue and the results are the same. If the fault is in the
user's code, this process meets it too, and raises it with its own traceback.

A player of the user's own is the exception. It may be slow, or fail by chance, so its first failure in any job stops
the evaluation.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import numpy as np

from agent_zoo.core.players.own.errors import PlayerFailed
from evaluation.formats.life_records import lives_as_tensor
from evaluation.formats.unfinished import Unfinished
from evaluation.playing.cores import JobPlan
from evaluation.playing.messages import (
    Failed,
    Finished,
    Play,
    PlayerStopped,
    Prepare,
    Ready,
    Report,
    Reported,
    Ticked,
)
from evaluation.playing.venue import Venue
from evaluation.protocol.shards import Shard
from nmmo_common.interpreters import received, send, start_interpreter

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.1  # With no shard of its own, this process waits so long for a message before it looks for a signal.


class _ChildJob:
    """A child process. Threads write to it and read from it, so that it can never block this one.

    Attributes:
        is_ready: Whether it has loaded the players.
        shard: The one that it is playing.
        owes_report: Whether it has been asked for that shard's state, and has not answered yet.
        last_contact: The `time.monotonic()` of the last message to it or from it.
    """

    def __init__(self, inbox: SimpleQueue[tuple["_ChildJob", Any]], torch_threads: int) -> None:
        self.is_ready = False
        self.shard: Shard | None = None
        self.owes_report = False
        self.last_contact = time.monotonic()

        environment = {"OMP_NUM_THREADS": str(torch_threads)}
        self._process = start_interpreter("evaluation.playing.child_job", environment, pipe_output=True)
        self._writer = ThreadPoolExecutor(max_workers=1, thread_name_prefix="job")
        threading.Thread(target=self._read, args=[self._process.stdout, inbox], daemon=True).start()

    def _read(self, pipe: IO[bytes], inbox: SimpleQueue[tuple["_ChildJob", Any]]) -> None:
        with pipe:
            for message in received(pipe):
                inbox.put((self, message))
        inbox.put((self, Failed(f"It ended with exit code {self._process.wait()}, perhaps for want of memory")))

    def tell(self, message: object) -> None:
        assert self._process.stdin
        self.last_contact = time.monotonic()
        self._writer.submit(send, self._process.stdin, message)

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        self._writer.shutdown()
        with suppress(OSError):  # Closing tries to send what is left.
            self._process.stdin.close()


class Jobs:
    """The processes that play an evaluation. What they finish goes into the unfinished evaluation.

    Args:
        venue: This process's own.
        unfinished: It has the states from which shards go on, and gets their lives.
        shards: Those that are still to be played, in the order in which to begin them.
        plan: How many jobs to have.
    """

    def __init__(self, venue: Venue, unfinished: Unfinished, shards: Iterable[Shard], plan: JobPlan) -> None:
        self._venue = venue
        self._unfinished = unfinished
        self._plan = plan
        self._waiting = deque(shards)
        self._num_lives_ended: dict[Shard, int] = {}  # for each shard that is under way

        self._children: list[_ChildJob] = []
        self._inbox: SimpleQueue[tuple[_ChildJob, Any]] = SimpleQueue()

    def start_children(self) -> None:
        """Start the other jobs, which take some seconds to load torch and the players."""
        venue = self._venue
        for _ in range(min(self._plan.jobs, len(self._waiting)) - 1):
            child = _ChildJob(self._inbox, self._plan.torch_threads)
            self._children.append(child)
            child.tell(Prepare(venue.request, venue.entrants, self._plan.torch_threads, self._plan.cores))

    def advance(self) -> None:
        """Play a tick here if there is one to play, attend to the children, and give a shard to each that is idle."""
        # This comes first, so that the engine and the players' kernels are in the cache before a child needs them.
        has_played = self._play_own_tick()
        self._read_messages(wait=not has_played)
        for child in self._children:
            if child.is_ready and not child.shard and self._waiting:
                child.shard = self._waiting.popleft()
                child.tell(Play(child.shard, self._unfinished.states.get(child.shard)))

    def num_lives_ended(self, seed: int) -> int:
        """Return how many lives have ended in those shards of a repeat that are under way."""
        return sum(count for shard, count in self._num_lives_ended.items() if shard.seed == seed)

    def collect_states(self) -> None:
        """Put the present state of each shard that is under way into the unfinished evaluation."""
        for child in self._children:
            if child.shard:
                child.owes_report = True
                child.tell(Report())
        if self._venue.shard:
            self._unfinished.states[self._venue.shard] = self._venue.state()
        while any(child.owes_report for child in self._children):
            self._read_messages(wait=True)

    def take_in_sent(self) -> None:
        """Take in the lives and the states that the children have sent so far, after a player has failed."""
        while not self._inbox.empty():
            with suppress(PlayerFailed):  # The first failure is the one that is reported.
                self._act_on(*self._inbox.get())

    def close(self) -> None:
        """End the children."""
        for child in self._children:
            child.kill()
        self._children = []

    def _play_own_tick(self) -> bool:
        """Play a tick of this process's shard, taking the next if it has none. Return False if there is none left."""
        venue = self._venue
        shard = venue.shard
        if not shard:
            if not self._waiting:
                return False
            shard = self._waiting.popleft()
            venue.begin(shard, self._unfinished.states.get(shard))

        if venue.tick():
            self._num_lives_ended[shard] = venue.num_lives_ended
            if venue.state_is_due:
                self._unfinished.states[shard] = venue.state()
        else:
            self._finish(shard, venue.finish())
        return True

    def _finish(self, shard: Shard, lives: np.ndarray) -> None:
        self._unfinished.lives[shard] = lives_as_tensor(lives)
        self._unfinished.states.pop(shard, None)
        self._num_lives_ended.pop(shard, None)

    def _read_messages(self, wait: bool) -> None:
        """Act on every message that has come, and then give up on any child that has been silent for too long."""
        with suppress(Empty):
            self._act_on(*self._inbox.get(block=wait, timeout=_WAIT_SECONDS))
            while True:
                self._act_on(*self._inbox.get_nowait())

        timeout = self._venue.request.worker_timeout
        for child in list(self._children):
            if child.shard and time.monotonic() > child.last_contact + timeout:
                self._give_up_on(child, f"It did not answer for {timeout:g} seconds")

    def _act_on(self, child: _ChildJob, message: Any) -> None:
        if child not in self._children:
            return  # It has been given up on.
        child.last_contact = time.monotonic()

        match message:
            case Ready(identity) if identity == self._venue.identity:
                child.is_ready = True
            case Ready():
                self._give_up_on(child, "The tasks or your own code have been edited since the evaluation began")
            case Ticked(num_lives_ended) if child.shard:
                self._num_lives_ended[child.shard] = num_lives_ended
            case Reported(state) if child.shard:
                self._unfinished.states[child.shard] = state
                child.owes_report = False
            case Finished(lives) if child.shard:
                self._finish(child.shard, lives)
                child.shard = None
                child.owes_report = False
            case PlayerStopped(failure):
                self._children.remove(child)
                child.kill()
                raise PlayerFailed(failure)
            case Failed(reason):
                self._give_up_on(child, reason)

    def _give_up_on(self, child: _ChildJob, reason: str) -> None:
        """End a child, and let its shard be the next to be played, from its last saved state."""
        self._children.remove(child)
        child.kill()
        if child.shard:
            self._waiting.appendleft(child.shard)
        num_left = 1 + len(self._children)
        log.warning("A job has stopped, which leaves %d and changes no result. %s.", num_left, reason.rstrip("."))
