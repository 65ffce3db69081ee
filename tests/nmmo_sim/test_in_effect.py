"""The settings in effect are those that the engine plays with."""

import copy
import json

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from pydantic import ValidationError

from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.identity import tasks_hash
from nmmo_sim.games import GAMES
from nmmo_sim.in_effect import settings_in_effect, settings_without_effect
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig
from tests.helpers import HELDOUT, assert_frames_equal, drive

HILL = {"game": "king_of_the_hill"}
RACE = {"game": "race_to_center"}
OTHER_VALUES = {
    "map_size": 40,
    "num_npcs": 16,
    "death_fog_tick": 2,
    "spawn_immunity": 1,
    "resilient_population": 0.5,
    "difficulty": "fixed",
}


def in_effect(**env):
    return settings_in_effect(EnvSettings(**env))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (HILL | {"map_size": 128}, HILL),
        (HILL | {"num_npcs": 8}, HILL),
        (HILL | {"team_size": 8, "death_fog_tick": 32, "rules": {"TERRAIN_WATER": 0.05}}, HILL),
        (HILL | {"difficulty": 10}, HILL | {"difficulty": "fixed"}),
        ({"game": "sandwich", "num_npcs": 1, "resilient_population": 1}, {"game": "sandwich"}),
        ({"game": "meta:kh_only", "resilient_population": 0}, {"game": "meta:kh_only"}),
        ({"game": "survive=2,sandwich=6"}, {"game": "sandwich=3,survive"}),
        ({"game": "meta:full_gen"}, {"game": "meta:mt_only,meta:sv_only,meta:tb_only"}),
        ({"rules": {"NPC_N": 8, "RESOURCE_BASE": 100}, "difficulty": "fixed"}, {"num_npcs": 8}),
        ({"rules": {"NPC_SYSTEM_ENABLED": False}, "num_npcs": 8}, {"rules": {"NPC_SYSTEM_ENABLED": False}}),
        ({"map_force_generation": True, "maps_path": "other"}, {}),
    ],
)
def test_settings_that_play_alike_give_the_same(first, second):
    assert in_effect(**first) == in_effect(**second)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (HILL | {"rules": {"MAP_CENTER": 128}}, HILL, {"env.map_size"}),
        (HILL | {"map_size": 64}, HILL, {"env.map_size"}),
        (HILL | {"map_size": 40}, HILL, {"env.terrain_size"}),
        (RACE | {"difficulty": 48, "map_size": 48}, RACE | {"difficulty": 48}, {"env.terrain_size"}),
        (HILL | {"difficulty": "fixed"}, HILL, {"env.difficulty"}),
        ({"game": "race_to_center", "map_size": 64}, {"game": "race_to_center"}, {"env.map_size"}),
        ({"game": "sandwich,survive", "num_npcs": 8}, {"game": "sandwich,survive"}, {"env.num_npcs"}),
        ({"game": "sandwich,survive", "map_size": 96}, {"game": "sandwich,survive"}, {"env.map_size"}),
        ({"game": "sandwich=2,survive"}, {"game": "sandwich,survive"}, {"env.game"}),
        ({"game": "meta:mt_only", "difficulty": "fixed"}, {"game": "meta:mt_only"}, {"env.num_npcs"}),
        ({"rules": {"RESOURCE_DEPLETION_RATE": 50}}, {}, {"env.rules.RESOURCE_DEPLETION_RATE"}),
        ({"rules": {"TERRAIN_FLIP_SEED": True}}, {}, {"env.rules.TERRAIN_FLIP_SEED"}),
    ],
)
def test_settings_that_play_otherwise_differ_in_just_that(first, second, names):
    ours = in_effect(**first)
    theirs = in_effect(**second)
    assert {name for name in ours | theirs if ours.get(name) != theirs.get(name)} == names


def test_an_evaluation_on_the_maps_of_training_differs():
    usual, on_training_maps = (EnvSettings(rules={"TERRAIN_FLIP_SEED": flip}) for flip in (True, False))
    assert settings_in_effect(usual, evaluation_maps=True) == settings_in_effect(EnvSettings(), evaluation_maps=True)
    assert settings_in_effect(on_training_maps, evaluation_maps=True)["env.rules.TERRAIN_FLIP_SEED"] is False


def test_each_setting_without_effect_has_its_reason():
    reasons = settings_without_effect(EnvSettings(**HILL, num_npcs=8))
    assert reasons["env.map_size"] == "the game sets it to 40 (--rule MAP_CENTER=128 would win over that)"
    assert "the NPC system" in reasons["env.num_npcs"]
    assert "env.map_size" not in settings_without_effect(EnvSettings(**HILL, map_size=64))
    assert "env.num_npcs" not in settings_without_effect(EnvSettings(game="king_of_the_hill,survive"))


def test_the_tasks_count_only_in_a_game_that_draws_them():
    def hashes(game):
        return {tasks_hash(load_curriculum(name).for_games(EnvSettings(game=game))) for name in ("heldout", "training")}

    assert [len(hashes(game)) for game in ("tasks", "king_of_the_hill", "team_tasks", "sandwich,tasks")] == [2, 1, 1, 2]


@given(
    st.lists(st.sampled_from(sorted(GAMES)), min_size=1, max_size=3, unique=True),
    st.sets(st.sampled_from(sorted(OTHER_VALUES))),
)
def test_a_setting_without_effect_changes_nothing_that_is_in_effect(games, changed):
    values = {"game": ",".join(games)} | {key: OTHER_VALUES[key] for key in changed}
    try:
        env = EnvSettings(**values)
    except ValidationError:
        reject()
    played = settings_in_effect(env)
    assert json.loads(json.dumps(played)) == played
    assert in_effect(**values | {"game": ",".join(reversed(games))}) == played
    for key in changed:
        if f"env.{key}" in settings_without_effect(env):
            assert in_effect(**{other: value for other, value in values.items() if other != key}) == played


def _play(env):
    worlds = make_worlds(WorldConfig(HELDOUT.for_games(env).tasks, env), 1)
    frames = drive(worlds, count=1, ticks=30, driver="random")
    return list(map(copy.deepcopy, frames))


@pytest.mark.parametrize("game", GAMES)
def test_the_engine_plays_the_very_same_frames_where_nothing_in_effect_changes(game):
    usual = {"game": game, "num_maps": 2, "num_agents": 48}
    usual_frames = _play(EnvSettings(**usual))
    for key, value in OTHER_VALUES.items():
        env = EnvSettings(**usual, **{key: value})
        if settings_in_effect(env) == in_effect(**usual):
            for ours, theirs in zip(_play(env), usual_frames, strict=True):
                assert_frames_equal(ours, theirs)
