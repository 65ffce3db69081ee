"""Code that follows a run: trackers, and the user's own."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure, import_name
from nmmo_common.signals import defer_stop_signals

log = logging.getLogger(__name__)


class Callback:
    """The methods that a callback may have. It need not inherit from this."""

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        """The run's folder and its settings, also when it is continued."""

    def on_episode_end(self, episode: dict[str, Any]) -> None:
        """One life's task and statistics. An update's lives come just before the update."""

    def on_update(self, metrics: dict[str, Any]) -> None:
        """The line that went to metrics.jsonl."""

    def on_task_results(self, results: dict[str, Any]) -> None:
        """The line that went to task_metrics.jsonl."""

    def on_checkpoint(self, policy_file: Path) -> None:
        pass

    def on_evaluation(self, result: dict[str, Any]) -> None:
        """The line that went to evaluations.jsonl."""

    def on_failure(self, reason: str) -> None:
        """The run crashed, or its loss diverged. `on_stop` follows."""

    def on_interrupt(self) -> None:
        """A signal stopped the run, which can be continued. `on_stop` follows."""

    def on_stop(self, finished: bool) -> None:
        """`finished` says that it has taken all its steps."""


EVENTS = [name for name in vars(Callback) if name.startswith("on_")]


def import_callback(path: object) -> object:
    """From "MODULE:NAME", a class or an object."""
    found = import_name(path) if isinstance(path, str) else path
    try:
        callback = found() if isinstance(found, type) else found
    except Exception as error:
        raise UserError(f"The callback {path} cannot be made: {describe_failure(error)}.") from error
    if not any(hasattr(callback, event) for event in EVENTS):
        raise UserError(f"The callback {path} should have one of the methods {', '.join(EVENTS)}.")
    return callback


class Callbacks:
    """One that fails is dropped, and the run goes on. Each gets its own copy of the arguments."""

    def __init__(self, callbacks: Iterable[object] = ()) -> None:
        self._callbacks = list(callbacks)

    def wanting(self, event: str) -> list[object]:
        unwritten = getattr(Callback, event)
        return [c for c in self._callbacks if hasattr(c, event) and getattr(type(c), event, None) is not unwritten]

    @contextmanager
    def following(self, run: Path, settings: dict[str, Any], is_finished: Callable[[], bool]) -> Iterator[None]:
        """Tells of the run's start, and of how it ends."""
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

    def tell(self, event: str, *arguments: Any) -> None:
        for callback in self.wanting(event):
            try:
                getattr(callback, event)(*copy.deepcopy(arguments))
            except Exception as error:
                self._callbacks.remove(callback)
                log.warning(
                    "%s failed, and the run goes on without it. %s", type(callback).__name__, describe_failure(error)
                )
