"""Maps are made on first use and kept on disk. Several runs can share the cache."""

import io
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from nmmo_common.files import atomic_write, cache_folder
from nmmo_sim.worlds import WorldConfig

_VERSION = 2
# A map depends on how many there are: that sets its roughness.
_NOISE = (
    "FLIP_SEED",
    "FREQUENCY",
    "FREQUENCY_OFFSET",
    "LOG_INTERPOLATE_MIN",
    "LOG_INTERPOLATE_MAX",
    "TILES_PER_OCTAVE",
)
_SHAPED_BY = ("MAP_SIZE", "MAP_CENTER", "MAP_N", *(f"TERRAIN_{name}" for name in _NOISE))


def cached_map(maker: str, rules: WorldConfig, map_id: int, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Read a map's heights from the cache, or make it if its file is missing or damaged."""
    config = rules.config
    folder = cache_folder() / f"maps-{_VERSION}" / "_".join([maker, *(str(config[name]) for name in _SHAPED_BY)])
    path = folder / f"{map_id}.npy.z"
    if not rules.env.map_force_generation:
        with suppress(OSError, ValueError, EOFError, zlib.error):
            return np.load(io.BytesIO(zlib.decompress(path.read_bytes())))
    made = make()
    raw = io.BytesIO()
    np.save(raw, made)
    with suppress(OSError):  # a cache that cannot be written only costs time
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(zlib.compress(raw.getvalue()))
    return made
