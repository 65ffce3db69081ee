"""Code that follows a run: the trackers, and the user's own callbacks."""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError, suggest
from nmmo_common.global_generators import seeded_generators
from nmmo_common.imports import describe_failure, import_name
from nmmo_common.signals import defer_stop_signals
from nmmo_sim.worlds import derive_seed

log = logging.getLogger(__name__)


class Callback:
    """The methods that a callback may have. It needs only one of them, and need not inherit from this class.

    Callbacks run on the leader alone. One that raises is dropped, with a warning, and the run goes on.

    Example:
        ```python
        class Printer:
            def on_update(self, metrics):
                print(metrics["update"], metrics["return"])
        ```
    """

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        """Receive the run's folder and its settings when it begins, and again whenever it is continued."""

    def on_episode_end(self, episode: dict[str, Any]) -> None:
        """Receive one life's task and statistics. The lives that ended in an update come just before `on_update`."""

    def on_update(self, metrics: dict[str, Any]) -> None:
        """Receive the line that went to metrics.jsonl."""

    def on_task_results(self, results: dict[str, Any]) -> None:
        """Receive the line that went to task_metrics.jsonl."""

    def on_checkpoint(self, policy_file: Path) -> None:
        """Receive the path of a policy file that has just been written."""

    def on_evaluation(self, result: dict[str, Any]) -> None:
        """Receive the line that went to evaluations.jsonl."""

    def on_failure(self, reason: str) -> None:
        """Learn that the run crashed, or that its loss diverged. `on_stop` follows."""

    def on_interrupt(self) -> None:
        """Learn that a signal stopped the run, which can be continued. `on_stop` follows."""

    def on_stop(self, finished: bool) -> None:
        """Learn that the run has stopped, for whatever reason. `finished` says whether it has taken all its steps."""


EVENTS = [name for name in vars(Callback) if name.startswith("on_")]


def import_callback(source: object) -> object:
    """Return the callback that the user gave: an object, a class, or the `MODULE:NAME` or `FILE.py:NAME` of either."""
    found = import_name(source) if isinstance(source, str) else source
    try:
        callback = found() if isinstance(found, type) else found
    except Exception as error:
        raise UserError(f"The callback {source} cannot be made: {describe_failure(error)}.") from error
    if not any(hasattr(callback, event) for event in EVENTS):
        raise UserError(f"The callback {source} should have one of the methods {', '.join(EVENTS)}.")
    for name in dir(callback):
        if name.startswith("on_") and name not in EVENTS:
            log.warning("The callback's method %s is never called. %s", name, suggest(name, EVENTS))
    return callback


class Callbacks:
    """A run's callbacks, kept from harming the run or each other.

    Args:
        callbacks: The objects to call.
        seed_of_update: Returns a seed for the update that the run has reached, for what callbacks draw from the global
            generators.
    """

    def __init__(self, callbacks: Iterable[object] = (), seed_of_update: Callable[[], int] = lambda: 0) -> None:
        self._callbacks = list(callbacks)
        self._seed_of_update = seed_of_update
        self._latest_seed: int | None = None
        self._calls: Counter[str] = Counter()  # by event, since that seed last changed

    def wanting(self, event: str) -> list[object]:
        """Return the callbacks that have a method for an event, other than the empty one that `Callback` gives."""
        empty_method = getattr(Callback, event)
        return [
            callback
            for callback in self._callbacks
            if hasattr(callback, event) and getattr(type(callback), event, None) is not empty_method
        ]

    def tell(self, event: str, *arguments: Any) -> None:
        """Call each callback's method for an event, with its own copy of the arguments. Drop any that fails."""
        for callback in self.wanting(event):
            try:
                with seeded_generators(self._seed_of_call(event)):
                    getattr(callback, event)(*copy.deepcopy(arguments))
            except Exception as error:
                self._callbacks.remove(callback)
                log.warning(
                    "%s failed, and the run goes on without it. %s", type(callback).__name__, describe_failure(error)
                )

    def _seed_of_call(self, event: str) -> int:
        """Return a new seed that does not depend on the calls for other events, of which a stopped run has more."""
        seed = self._seed_of_update()
        if seed != self._latest_seed:
            self._latest_seed = seed
            self._calls.clear()
        self._calls[event] += 1
        return derive_seed(seed, EVENTS.index(event), self._calls[event])

    @contextmanager
    def following(self, run: Path, settings: dict[str, Any], is_finished: Callable[[], bool]) -> Iterator[None]:
        """Tell the callbacks that a run starts, and after the block, how it has ended."""
        self.tell("on_start", run, settings)
        try:
            with defer_stop_signals() as signals:
                yield
            if signals and not is_finished():
                self.tell("on_interrupt")
        except KeyboardInterrupt:
            self.tell("on_interrupt")
            raise
        except Exception as error:
            self.tell("on_failure", describe_failure(error))
            raise
        finally:
            self.tell("on_stop", is_finished())
