"""Maps are made on first use and kept on disk. Several runs can share the cache."""

import io
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from nmmo_common.files import cache_folder, replacing
from nmmo_sim.worlds import Rules

_VERSION = 1


def cached_map(maker: str, rules: Rules, map_id: int, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Read a map from the cache, or make it if its file is missing or damaged."""
    env = rules.env
    purpose = "evaluation" if rules.evaluation_maps else "training"
    # A map depends on how many there are: that sets its roughness.
    folder = cache_folder() / f"maps-{_VERSION}" / f"{maker}-{purpose}-{env.map_size}-{env.num_maps}"
    path = folder / f"{map_id}.npy.z"
    if not env.map_force_generation:
        with suppress(OSError, ValueError, EOFError, zlib.error):
            return np.load(io.BytesIO(zlib.decompress(path.read_bytes())))
    made = make()
    raw = io.BytesIO()
    np.save(raw, made)
    with suppress(OSError):  # a cache that cannot be written only costs time
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(zlib.compress(raw.getvalue()))
    return made
