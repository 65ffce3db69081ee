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
    """A Ray on 127.0.0.1. Left alone, it asks a public address for its own, and cloud services which cloud this is."""
    home = cache_folder() / "ray_home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    ray = import_extra("ray", "ray")
    # The workers inherit that HOME, and must still find our cache and what `pip install --user` installed.
    under_real_home = {"NMMO_LAB_CACHE": str(cache_folder()), "PYTHONUSERBASE": site.getuserbase()}
    with mock.patch.dict(os.environ, HOME=str(home), **under_real_home):
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **_QUIET | options)
    return ray


def connect(cores: int) -> int:
    """Returns the cluster's number of cores. `cores` is for a Ray of our own."""
    address = os.environ.get("RAY_ADDRESS")
    if not address:  # read when Ray is imported
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        on_main_thread = threading.current_thread() is threading.main_thread()
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS if on_main_thread}
        try:
            ray.init(address, **_QUIET) if address else start_local_ray(num_cpus=cores)
        except ConnectionError as error:
            raise UserError(f"No Ray cluster answers at RAY_ADDRESS, {address}. Start it, or unset that.") from error
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


class _Host:
    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._make: Callable[[], Worlds] = lambda: make_worlds(numbers)
        self._worlds: Worlds | None = None

    def call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            self._worlds = self._worlds or self._make()
            return getattr(self._worlds, method)(*copy.deepcopy(arguments))  # Ray's arrays are read-only
        except UserError as error:
            return UserError(str(error))
        except Exception as error:
            return WorkerFailed(f"raised {describe_failure(error)}")


class RayWorker:
    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._ray = import_extra("ray", "ray")
        # It reserves no core: the workers and the learner take turns.
        self.actor = (
            self._ray.remote(_Host).options(num_cpus=0, scheduling_strategy="SPREAD").remote(make_worlds, numbers)
        )

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._call = self.actor.call.remote(method, arguments)

    def answer(self, seconds: float) -> Any:
        try:
            answer = self._ray.get(self._call, timeout=seconds)
        except self._ray.exceptions.GetTimeoutError:
            raise TimeoutError from None
        except self._ray.exceptions.RayError as error:
            raise WorkerFailed(
                f"has gone ({type(error).__name__}), perhaps with its node or for want of memory"
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        if self._ray.is_initialized():
            self._ray.kill(self.actor)
