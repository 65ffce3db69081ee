"""Workers that are Ray actors, on the cluster at $RAY_ADDRESS or on a private one of this machine."""

import copy
import logging
import os
import signal
import site
import threading
from collections.abc import Callable
from typing import Any
from unittest import mock

from nmmo_common.errors import UserError
from nmmo_common.files import cache_folder
from nmmo_common.imports import describe_failure, import_extra
from nmmo_common.signals import STOP_SIGNALS
from nmmo_sim.vector.workers import WorkerFailed
from nmmo_sim.worlds import Worlds

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


def start_local_ray(**options: Any) -> Any:
    """Start a private Ray on 127.0.0.1 that contacts no other machine, and return the module `ray`.

    Left to itself, Ray asks a public address what its own address is, and asks cloud services which cloud it is in.

    Args:
        **options: More arguments for `ray.init`.

    Example:
            ray = start_local_ray(num_cpus=4)
            ...
            ray.shutdown()
    """
    # Ray does not ask about the cloud if it finds a cluster's configuration in the home folder.
    home = cache_folder() / "ray_home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    ray = import_extra("ray", "ray")

    # The workers inherit that HOME, and must still find our cache and what `pip install --user` installed.
    under_real_home = {"NMMO_LAB_CACHE": str(cache_folder()), "PYTHONUSERBASE": site.getuserbase()}
    with mock.patch.dict(os.environ, HOME=str(home), **under_real_home):
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **(_QUIET | options))
    return ray


def connect_to_ray(local_cores: int) -> int:
    """Join the cluster at $RAY_ADDRESS, or else start a private Ray of `local_cores`. Return how many cores it has."""
    address = os.environ.get("RAY_ADDRESS")
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray reads this when it is imported.
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        # Ray installs signal handlers of its own, so ours are put back afterwards. Only the main thread can do that.
        on_main_thread = threading.current_thread() is threading.main_thread()
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS} if on_main_thread else {}
        try:
            if address:
                ray.init(address, **_QUIET)
            else:
                start_local_ray(num_cpus=local_cores)
        except ConnectionError as error:
            raise UserError(f"No Ray cluster answers at RAY_ADDRESS, {address}. Start it, or unset that.") from error
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


class _WorldsHost:
    """The actor that holds a worker's worlds. It makes them on the first call, so that a failure is an answer too."""

    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._make_worlds = make_worlds
        self._numbers = numbers
        self._worlds: Worlds | None = None

    def call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        """Return the result of one of the worlds' methods, or the error that the caller is to raise."""
        try:
            if self._worlds is None:
                self._worlds = self._make_worlds(self._numbers)
            writable_arguments = copy.deepcopy(arguments)  # The arrays that Ray delivers are read-only.
            return getattr(self._worlds, method)(*writable_arguments)
        except UserError as error:
            return UserError(str(error))
        except Exception as error:
            return WorkerFailed(f"raised {describe_failure(error)}")


class RayWorker:
    """A `Worker` that is a Ray actor."""

    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._ray = import_extra("ray", "ray")
        # The actor reserves no core, because the workers and the learner take turns.
        actor_class = self._ray.remote(_WorldsHost).options(num_cpus=0, scheduling_strategy="SPREAD")
        self.actor = actor_class.remote(make_worlds, numbers)

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._pending_call = self.actor.call.remote(method, arguments)

    def answer(self, seconds: float) -> Any:
        try:
            answer = self._ray.get(self._pending_call, timeout=seconds)
        except self._ray.exceptions.GetTimeoutError:
            raise TimeoutError from None
        except self._ray.exceptions.RayError as error:
            reason = f"has gone ({type(error).__name__}), perhaps with its node or for want of memory"
            raise WorkerFailed(reason) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        if self._ray.is_initialized():
            self._ray.kill(self.actor)
