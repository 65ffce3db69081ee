from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.native.episodes.maps import make_heights
from nmmo_sim.reference import env as reference_env
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import assert_frames_equal, rules


@pytest.mark.parametrize(
    ("map_id", "num_maps", "size", "evaluation"),
    [
        *[(map_id, 4, 128, True) for map_id in (1, 2, 3, 4)],
        (1, 1, 128, False),
        (200, 256, 128, True),
        (1280, 1280, 128, False),
        (7, 16, 90, False),
        (3, 16, 144, True),
    ],
)
def test_maps_equal_nmmos(map_id, num_maps, size, evaluation):
    game = replace(rules(num_maps=num_maps, map_size=size), evaluation_maps=evaluation)
    config = reference_env.make_config(game)
    np.testing.assert_array_equal(make_heights(map_id, game.config), reference_env.make_heights(config, map_id))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NMMO_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def _first_frame(**env):
    return make_worlds(rules(**env), 1).step(NO_ACTIONS, {0: EpisodeStart(seed=1, map_id=2)})


@pytest.mark.parametrize(
    "damage", [None, lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:99] + b"?" * 9 + b[108:]]
)
def test_a_missing_or_damaged_map_is_made_again(cache, damage):
    expected = _first_frame()
    (path,) = cache.rglob("2.*")
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    assert_frames_equal(_first_frame(), expected)
    assert path.read_bytes() == whole


def test_a_cached_map_is_reused_only_for_the_same_settings(cache):
    def fetch(value, game):
        return cached_map("test", game, 1, lambda: np.array([value])).item()

    assert (fetch(1, rules()), fetch(2, rules())) == (1, 1)
    others = [
        rules(num_maps=3),
        rules(map_size=96),
        replace(rules(), evaluation_maps=True),
        rules(map_force_generation=True),
    ]
    assert [fetch(value, game) for value, game in enumerate(others, 3)] == [3, 4, 5, 6]


def test_runs_can_share_the_cache(cache):
    terrain = np.random.default_rng(0).integers(0, 255, 100_000)
    games = [rules(map_force_generation=i % 2) for i in range(64)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda game: cached_map("test", game, 1, lambda: terrain), games))
    assert all(np.array_equal(result, terrain) for result in results)
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["1.npy.z"]


def test_a_cache_that_cannot_be_written_is_no_obstacle(cache):
    cache.write_text("a file where the folder should be")
    assert len(_first_frame()) == 128
