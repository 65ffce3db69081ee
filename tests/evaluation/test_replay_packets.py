"""The native engine films the same packets as nmmo does."""

import numpy as np
import pytest

from nmmo_sim.game import DeathCause
from nmmo_sim.games import GAMES
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import camera_of, make_worlds
from tests.helpers import HELDOUT, assert_frames_equal, drive, make_world_config

QUICK_FOG = {"DEATH_FOG_ONSET": 2, "DEATH_FOG_SPEED": 2.3}
FRAIL = {"PLAYER_BASE_HEALTH": 30, "COMBAT_SPAWN_IMMUNITY": 0}
HUNGRY = {"RESOURCE_BASE": 40, "RESOURCE_DEPLETION_RATE": 9, "RESOURCE_STARVATION_RATE": 30}


def features_of(packet):
    """Return what a packet has to show, such as "market", "npc attack", or "player False" for a dead agent."""
    features = {key for key, value in packet.items() if value}
    for kind in ("npc", "player"):
        for entity in packet[kind].values():
            own = (*entity["history"], entity["alive"], *entity["inventory"]["equipment"])
            features.update(f"{kind} {feature}" for feature in own)
    return features


@pytest.mark.slow
def test_packets_equal_nmmos_in_a_busy_game_and_filming_changes_nothing():
    world_config = make_world_config(
        num_agents=40, num_npcs=120, max_episode_length=110, death_fog_tick=85, map_size=80, spawn_immunity=5
    )
    native = make_worlds(world_config, 1, "native", "serial")
    nmmo = make_worlds(world_config, 1, "nmmo", "serial")
    unfilmed = make_worlds(world_config, 1)
    native_camera = camera_of(native)
    nmmo_camera = camera_of(nmmo)

    features_seen = set()
    films = [drive(worlds, 1, ticks=116) for worlds in (native, nmmo, unfilmed)]
    for native_frame, nmmo_frame, unfilmed_frame in zip(*films, strict=True):
        assert_frames_equal(native_frame, nmmo_frame)
        assert_frames_equal(native_frame, unfilmed_frame)
        packet = native_camera.packet()
        assert packet == nmmo_camera.packet(), native_frame.worlds
        features_seen |= features_of(packet)
    expected = {"npc attack", "player attack", "npc False", "player False", "player held", "market", "resource"}
    assert expected <= features_seen

    native_overview = native_camera.overview()
    nmmo_overview = nmmo_camera.overview()
    np.testing.assert_array_equal(native_overview.tiles, nmmo_overview.tiles)
    assert sorted(native_overview.entities.tolist()) == sorted(nmmo_overview.entities.tolist())


def compare_packets(world_config, ticks, driver):
    """Assert that the engines' packets are equal. Return the causes of death seen, and "revived" if anyone was."""
    native = make_worlds(world_config, 1, "native", "serial")
    nmmo = make_worlds(world_config, 1, "nmmo", "serial")
    native_camera = camera_of(native)
    nmmo_camera = camera_of(nmmo)

    seen = set()
    for frame, _ in zip(drive(native, 1, ticks, driver), drive(nmmo, 1, ticks, driver), strict=True):
        assert native_camera.packet() == nmmo_camera.packet(), frame.worlds["tick"]
        seen.update(frame.agents["cause"].tolist())
        if frame.agents["revived"].any():
            seen.add("revived")
    return seen


def slow_case(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("game", "settings", "must_come_up"),
    [
        ("race_to_center", {"rules": HUNGRY}, {"revived", DeathCause.HUNGER}),
        slow_case("race_to_center", {"rules": QUICK_FOG}, {"revived", DeathCause.FOG}),
        slow_case(
            "comm_together", {"num_agents": 32, "rules": FRAIL | {"MAP_CENTER": 32}}, {"revived", DeathCause.AGENT}
        ),
        slow_case(
            "protect_the_king",
            {"num_agents": 32, "team_size": 4, "rules": HUNGRY | {"PLAYER_HEALTH_INCREMENT": 2}},
            {DeathCause.KING_DIED},
        ),
        slow_case("king_of_the_hill", {"rules": QUICK_FOG}, {DeathCause.FOG}),
        slow_case("sandwich", {"rules": FRAIL}, {DeathCause.NPC}),
        slow_case("radio_raid", {"num_agents": 48, "difficulty": 50}, set()),
        slow_case(
            "team_battle", {"rules": {"PROGRESSION_SYSTEM_ENABLED": False, "RESOURCE_SYSTEM_ENABLED": False}}, set()
        ),
        slow_case("survive", {"rules": {"PROGRESSION_BASE_LEVEL": 3, "IMMORTAL": True} | QUICK_FOG}, set()),
    ],
)
def test_packets_equal_nmmos_in_other_games_and_under_other_rules(game, settings, must_come_up):
    env = {"game": game, "num_agents": 16, "num_npcs": 20, "num_maps": 1, "max_episode_length": 34} | settings
    # The tactician's teams would starve all at once, so that nobody would be left to die with a king.
    driver = "random" if game == "protect_the_king" else "tactician"
    assert must_come_up <= compare_packets(make_world_config(**env), ticks=38, driver=driver)


@pytest.mark.cluster
@pytest.mark.parametrize("driver", ["adventurer", "tactician"])
@pytest.mark.parametrize("game", [name for name in GAMES if not name.startswith("meta:")])
def test_packets_equal_nmmos_over_longer_games(game, driver):
    tasks = HELDOUT.for_games(EnvSettings(game=game)).tasks
    world_config = make_world_config(tasks=tasks, game=game, num_agents=48, num_maps=1, max_episode_length=140)
    compare_packets(world_config, ticks=150, driver=driver)
