"""The cache of maps on disk. A map is made when it is first used, and several runs can share the cache at once."""

import io
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from nmmo_common.files import atomic_write, cache_folder
from nmmo_sim.worlds import WorldConfig

# Maps are loaded on several threads. NumPy reads a file's header with `ast`, which in Python 3.11 can raise a
# SystemError if two threads are inside it at once.
_PARSING_LOCK = threading.Lock()

_CACHE_VERSION = 2
_RULES_THAT_SHAPE_A_MAP = (
    "MAP_SIZE",
    "MAP_CENTER",
    "MAP_N",  # A map's roughness depends on its position among all the maps.
    "TERRAIN_FLIP_SEED",
    "TERRAIN_FREQUENCY",
    "TERRAIN_FREQUENCY_OFFSET",
    "TERRAIN_LOG_INTERPOLATE_MIN",
    "TERRAIN_LOG_INTERPOLATE_MAX",
    "TERRAIN_TILES_PER_OCTAVE",
)


def _map_path(maker: str, world_config: WorldConfig, map_id: int) -> Path:
    rules = world_config.config
    folder_name = "_".join([maker, *(str(rules[name]) for name in _RULES_THAT_SHAPE_A_MAP)])
    return cache_folder() / f"maps-{_CACHE_VERSION}" / folder_name / f"{map_id}.npy.z"


def cached_map(maker: str, world_config: WorldConfig, map_id: int, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Return a map's heights from the cache. If its file is missing or damaged, call `make` and cache the result.

    `maker` names the engine. Each has its own files, so that comparing the engines also compares their maps.
    """
    path = _map_path(maker, world_config, map_id)
    if not world_config.env.map_force_generation:
        with suppress(OSError, ValueError, EOFError, zlib.error):
            content = zlib.decompress(path.read_bytes())
            with _PARSING_LOCK:
                return np.load(io.BytesIO(content))

    heights = make()
    npy_bytes = io.BytesIO()
    np.save(npy_bytes, heights)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(zlib.compress(npy_bytes.getvalue()))
    return heights
