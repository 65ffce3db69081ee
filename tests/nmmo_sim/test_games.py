"""The games: each agrees with the real nmmo in every way that it can end, and levels, mixes and rules work."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from nmmo_common.errors import UserError
from nmmo_sim.actions import NUM_HEADS, Head
from nmmo_sim.game import ENTITIES_IN_VIEW, VIEW_SIDE, VISION, DeathCause
from nmmo_sim.games import GAMES
from nmmo_sim.games.rule_book import RULES, read_rules
from nmmo_sim.parity.random_rules import random_scenario
from nmmo_sim.parity.scenarios import Scenario, scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.reference.package import nmmo
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import SAMPLES, make_world_config

# Rules that bring an ending about quickly.
FRAIL = {"PLAYER_BASE_HEALTH": 30, "COMBAT_SPAWN_IMMUNITY": 0}
QUICK_FOG = {"DEATH_FOG_ONSET": 1, "DEATH_FOG_SPEED": 7, "DEATH_FOG_FINAL_SIZE": 0}
BRISK_SANDWICH = {"PLAYER_HEALTH_INCREMENT": 100, "DEATH_FOG_SPEED": 0.26, "DEATH_FOG_FINAL_SIZE": 0}
LAWN = {"MAP_CENTER": 40, "TERRAIN_RESET_TO_GRASS": True}
DOOMED_RAID = LAWN | {"MAP_CENTER": 32, "PLAYER_BASE_HEALTH": 20, "NPC_SPAWN_AGGRESSIVE": 0, "COMBAT_MELEE_DAMAGE": 20}


def small_scenario(game, driver="rowdy", episodes=1, seed=1, num_agents=16, **env):
    return scenario(seed, driver, episodes, game=game, num_maps=1, num_agents=num_agents, **env)


def coverage_if_engines_agree(played):
    coverage, difference = play_side_by_side(played)
    assert difference is None
    return coverage


def play_to_the_end(worlds, frame):
    """Let the tactician play on from a frame until every world is over, and return the last frame."""
    rng = np.random.default_rng(0)
    while not frame.worlds["over"].all():
        frame = worlds.step(tactician(frame.select(~frame.ended), rng), {})
    return frame


def play_episode(worlds, seed):
    return play_to_the_end(worlds, worlds.step(NO_ACTIONS, {0: EpisodeStart(seed)}))


class Case(NamedTuple):
    """A scenario, with an ending and a cause of death that it must reach."""

    scenario: Scenario
    ending: str
    cause: DeathCause | None = None


CASES = {
    "survive": Case(
        small_scenario("survive", "random", episodes=2, num_agents=6),
        "won as the last",
        DeathCause.HUNGER,
    ),
    "all die at once": Case(
        small_scenario("survive", "random", num_agents=2, rules=QUICK_FOG | {"PLAYER_BASE_HEALTH": 5}),
        "won by the last to die",
        DeathCause.FOG,
    ),
    "survivors": Case(
        small_scenario("survive", num_agents=4, max_episode_length=9),
        "won at the horizon",
    ),
    "team tasks": Case(
        small_scenario("team_tasks", "outlaw", num_agents=128, team_size=2, max_episode_length=30),
        "won at the horizon",
    ),
    "team battle": Case(
        small_scenario("team_battle", "random", team_size=4),
        "won as the last",
        DeathCause.THIRST,
    ),
    "a drawn battle": Case(
        small_scenario("team_battle", max_episode_length=9),
        "no winner at the horizon",
    ),
    "a lost battle": Case(
        small_scenario("team_battle", "random", rules=QUICK_FOG),
        "nobody left",
    ),
    "kings": Case(
        small_scenario("protect_the_king", "outlaw", num_agents=24, team_size=4, death_fog_tick=30),
        "won as the last",
        DeathCause.KING_DIED,
    ),
    "race": Case(
        small_scenario("race_to_center", episodes=3, rules={"RESOURCE_DEPLETION_RATE": 12}),
        "won by finishing",
        DeathCause.HUNGER_AND_THIRST,
    ),
    "hill": Case(
        small_scenario("king_of_the_hill", episodes=3, team_size=4, spawn_immunity=100),
        "won by finishing",
    ),
    "a hill held to the end": Case(
        small_scenario("king_of_the_hill", difficulty=110, max_episode_length=45),
        "won at the horizon",
    ),
    "the last team on the hill": Case(
        small_scenario("king_of_the_hill", difficulty=500, rules=FRAIL),
        "won as the last",
        DeathCause.AGENT,
    ),
    "sandwich": Case(
        small_scenario("sandwich", num_agents=8, rules=BRISK_SANDWICH),
        "won as the last",
    ),
    "together": Case(
        small_scenario("comm_together", seed=2, num_agents=36, team_size=18, rules=FRAIL | LAWN),
        "won by finishing",
        DeathCause.AGENT,
    ),
    "raid": Case(
        small_scenario("radio_raid", episodes=3, num_agents=67),
        "won by finishing",
    ),
    "a raid that fails": Case(
        small_scenario("radio_raid", num_agents=40, difficulty=900, map_size=32, rules=DOOMED_RAID),
        "nobody left",
        DeathCause.NPC,
    ),
}
SLOW_CASES = {
    "survive",
    "team tasks",
    "kings",
    "race",
    "hill",
    "the last team on the hill",
    "sandwich",
    "together",
    "raid",
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW_CASES else name for name in CASES]
)
def test_the_engines_agree_on_each_way_of_ending(name):
    case = CASES[name]
    coverage = coverage_if_engines_agree(case.scenario)
    assert f"{case.scenario.world_config.env.game}: {case.ending}" in coverage.endings
    if case.cause is not None:
        assert case.cause.name in coverage.causes
    if len(case.scenario.starts) == 3:  # That is enough wins for the level to rise.
        assert len(coverage.levels) > 1


def test_the_cases_cover_every_game_with_winners_and_every_cause_of_death():
    plain_games = {name for name in GAMES if ":" not in name}
    assert {case.scenario.world_config.env.game for case in CASES.values()} == plain_games - {"tasks"}
    assert {case.cause for case in CASES.values() if case.cause} == set(DeathCause) - {DeathCause.NONE}


@pytest.mark.parametrize(
    ("mix", "difficulty"),
    [
        ("meta:mini_gen", "adaptive"),
        pytest.param("meta:mini_gen", "fixed", marks=pytest.mark.slow),
        pytest.param("meta:full_gen,race_to_center=0.3,tasks=0.3", "adaptive", marks=pytest.mark.slow),
    ],
)
def test_the_engines_agree_from_one_game_of_a_mix_to_the_next(mix, difficulty):
    played = small_scenario(mix, episodes=12, seed=3, max_episode_length=8, difficulty=difficulty)
    games_played = {game for game, _ in coverage_if_engines_agree(played).levels}
    assert len(games_played) >= 4


@pytest.mark.slow
def test_the_engines_agree_when_more_entities_are_in_view_than_an_observation_holds():
    open_lawn = LAWN | {"ALLOW_MOVE_INTO_OCCUPIED_TILE": True, "MAP_CENTER": 32, "IMMORTAL": True}
    crowd = small_scenario("king_of_the_hill", num_agents=128, difficulty=99, max_episode_length=24, rules=open_lawn)
    assert coverage_if_engines_agree(crowd).max_in_view == ENTITIES_IN_VIEW


def assert_engines_agree_on_random_rules(seed):
    assert coverage_if_engines_agree(random_scenario(seed, max_agents=16, ticks=40)).agent_steps > 0


def test_the_engines_agree_on_random_rules_with_items_but_no_market():
    assert_engines_agree_on_random_rules(seed=445)


@pytest.mark.slow
@settings(max_examples=6, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
@given(st.integers(0, 10**6))
def test_the_engines_agree_on_random_rules(seed):
    assert_engines_agree_on_random_rules(seed)


def test_every_name_of_nmmos_config_is_a_rule_with_its_default_or_is_refused_with_a_reason():
    config = nmmo.config.Default()
    names = {name for name in dir(config) if name.isupper()} - {"PLAYER_POLICIES", "POSSIBLE_AGENTS"}
    assert RULES.keys() <= names

    with_other_defaults = {name for name, rule in RULES.items() if rule.default != getattr(config, name)}
    assert with_other_defaults == {
        "COMBAT_DAMAGE_FORMULA",
        "MAP_FORCE_GENERATION",
        "MAP_N",
        "NPC_N",
        "RESOURCE_RESILIENT_POPULATION",
        "TASK_EMBED_DIM",
    }
    for name in names - RULES.keys():
        with pytest.raises(ValueError, match=f"The rule {name} (is|has|follows) "):
            read_rules({name: 1})


def test_levels_outlast_reseeding_and_are_restored_only_under_the_same_settings():
    race = {"game": "race_to_center", "num_agents": 8}
    worlds = make_worlds(make_world_config(**race), 1)
    assert play_episode(worlds, seed=1).worlds["level"] == 40
    assert play_episode(worlds, seed=2).worlds["level"] == 48

    copy = make_worlds(make_world_config(**race), 1)
    assert copy.restore(worlds.snapshot()) is not None
    assert copy.step(NO_ACTIONS, {0: EpisodeStart(3)}).agents["map_size"].tolist() == [56] * 8

    for change in ({"difficulty": "fixed"}, {"rules": {"RESOURCE_BASE": 50}}, {"game": "tasks"}):
        other_worlds = make_worlds(make_world_config(**(race | change)), 1)
        assert other_worlds.restore(worlds.snapshot()) is None


def test_games_are_drawn_by_weight():
    worlds = make_worlds(make_world_config(game="race_to_center=3,king_of_the_hill", num_agents=16), 1)
    worlds.step(NO_ACTIONS, {0: EpisodeStart(1)})
    times_drawn = Counter()
    for _ in range(400):
        frame = worlds.step(np.zeros((16, NUM_HEADS), np.int32), {0: EpisodeStart()})
        times_drawn[int(frame.worlds["setup"][0])] += 1
    assert 270 < times_drawn[0] < 330


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_map_without_room_for_its_resources_is_refused_with_the_way_out(engine):
    worlds = make_worlds(make_world_config(map_size=32, num_agents=8), 1, engine, "serial")
    with pytest.raises(UserError, match=r"too little room .* env.map_size 32.*PROGRESSION_SPAWN_UNIFORMS"):
        worlds.step(NO_ACTIONS, {0: EpisodeStart(1)})


def test_the_nmmo_engine_takes_more_agents_and_smaller_observations():
    smaller = {"PLAYER_VISION_RADIUS": 3, "ITEM_INVENTORY_CAPACITY": 2, "PLAYER_N_OBS": 4, "PRICE_N_OBS": 5}
    world_config = make_world_config(game="team_battle", rules={"PLAYER_N": 160, "HORIZON": 3, **smaller})
    worlds = make_worlds(world_config, 2, "nmmo", "serial")
    frame = play_to_the_end(worlds, worlds.step(NO_ACTIONS, {0: EpisodeStart(1), 1: EpisodeStart(2)}))

    assert frame.seats.tolist() == list(range(320))
    assert frame.agents["seen_count"].max() == 4
    rows_out_of_sight = frame.agents["tiles"].reshape(-1, VIEW_SIDE, VIEW_SIDE)[:, : VISION - 3]
    assert not rows_out_of_sight.any()
    assert frame.legal()[Head.SELL_PRICE].sum(axis=1).tolist() == [5] * 320


def test_a_stored_world_goes_on_with_its_game_and_remembers_its_wins():
    """The sample is 20 ticks into a second episode, after one win. A second win raises the level."""
    hill = make_world_config(game="king_of_the_hill,sandwich=0.01", num_agents=16, rules={"DEATH_FOG_ONSET": 3})
    worlds = make_worlds(hill, 1)
    with np.load(SAMPLES / "worlds_with_games.npz") as stored:
        frame = worlds.restore(dict(stored))
    assert frame.worlds[["tick", "level"]].tolist() == [(20, 10)]
    assert play_to_the_end(worlds, frame).agents["decided"].all()
    assert worlds.step(NO_ACTIONS, {0: EpisodeStart(setup=0)}).worlds["level"] == 20
