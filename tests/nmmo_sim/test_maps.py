"""The native engine's maps against nmmo's, and the cache that holds them."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.native.episodes.maps import make_heights
from nmmo_sim.reference import env as reference_env
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import assert_frames_equal, make_world_config

DAMAGES = {
    "deleted": lambda path, content: path.unlink(),
    "emptied": lambda path, content: path.write_bytes(b""),
    "cut short": lambda path, content: path.write_bytes(content[: len(content) // 2]),
    "partly overwritten": lambda path, content: path.write_bytes(content[:99] + b"?" * 9 + content[108:]),
}


@pytest.mark.parametrize(
    ("map_id", "num_maps", "map_size", "for_evaluation"),
    [
        *[(map_id, 4, 128, True) for map_id in (1, 2, 3, 4)],
        (1, 1, 128, False),
        (200, 256, 128, True),
        (1280, 1280, 128, False),
        (7, 16, 90, False),
        (3, 16, 144, True),
    ],
)
def test_maps_equal_nmmos(map_id, num_maps, map_size, for_evaluation):
    world_config = replace(make_world_config(num_maps=num_maps, map_size=map_size), evaluation_maps=for_evaluation)
    expected = reference_env.make_heights(reference_env.make_config(world_config), map_id)
    np.testing.assert_array_equal(make_heights(map_id, world_config.config), expected)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The path of a cache folder of this test's own, which does not exist yet."""
    monkeypatch.setenv("NMMO_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def _first_frame_on_map_2():
    return make_worlds(make_world_config(), 1).step(NO_ACTIONS, {0: EpisodeStart(seed=1, map_id=2)})


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_missing_or_damaged_map_is_made_again(cache, damage):
    expected = _first_frame_on_map_2()
    [path] = cache.rglob("2.*")
    content = path.read_bytes()
    DAMAGES[damage](path, content)
    assert_frames_equal(_first_frame_on_map_2(), expected)
    assert path.read_bytes() == content


def test_a_cached_map_is_reused_only_for_the_same_settings(cache):
    def fetch(world_config, new_value):
        return cached_map("test", world_config, 1, lambda: np.array([new_value])).item()

    assert fetch(make_world_config(), 1) == 1
    assert fetch(make_world_config(), 2) == 1
    assert fetch(make_world_config(num_maps=3), 3) == 3
    assert fetch(make_world_config(map_size=96), 4) == 4
    assert fetch(replace(make_world_config(), evaluation_maps=True), 5) == 5
    assert fetch(make_world_config(map_force_generation=True), 6) == 6


def test_runs_can_read_and_write_the_cache_at_once(cache):
    heights = np.random.default_rng(0).integers(0, 255, 100_000)
    readers_and_writers = [make_world_config(), make_world_config(map_force_generation=True)] * 32

    def fetch(world_config):
        return cached_map("test", world_config, 1, lambda: heights)

    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(fetch, readers_and_writers):
            np.testing.assert_array_equal(result, heights)
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["1.npy.z"]


def test_a_cache_that_cannot_be_written_is_no_obstacle(cache):
    cache.write_text("a file where the folder should be")
    assert len(_first_frame_on_map_2()) == 128


def test_threads_parse_cached_maps_one_at_a_time(cache, monkeypatch):
    load = np.load
    loading = []
    overlaps = []

    def slow_load(file):
        loading.append(file)
        time.sleep(0.01)  # This lets any other thread in.
        overlaps.append(len(loading) > 1)
        loading.remove(file)
        return load(file)

    def fetch(world_config):
        return cached_map("test", world_config, 1, lambda: np.arange(3))

    world_config = make_world_config()
    fetch(world_config)
    monkeypatch.setattr(np, "load", slow_load)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, [world_config] * 8))
    assert overlaps == [False] * 8
