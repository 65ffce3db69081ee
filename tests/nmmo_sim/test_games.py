"""Every game against the real nmmo: a short set that reaches each way of ending, and rules drawn at random."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from nmmo_common.errors import UserError
from nmmo_sim.game import DeathCause
from nmmo_sim.games import GAMES
from nmmo_sim.games.rule_book import RULES, read_rules
from nmmo_sim.parity.random_rules import random_scenario
from nmmo_sim.parity.scenarios import scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.reference.package import nmmo
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import ROOT, SAMPLES, rules

FRAIL = {"PLAYER_BASE_HEALTH": 30, "COMBAT_SPAWN_IMMUNITY": 0}
QUICK_FOG = {"DEATH_FOG_ONSET": 1, "DEATH_FOG_SPEED": 7, "DEATH_FOG_FINAL_SIZE": 0}


def game(name, driver="rowdy", episodes=1, seed=1, **env):
    return scenario(seed, driver, episodes, game=name, **{"num_maps": 1, "num_agents": 16} | env)


BRISK_SANDWICH = {"PLAYER_HEALTH_INCREMENT": 100, "DEATH_FOG_SPEED": 0.26, "DEATH_FOG_FINAL_SIZE": 0}
LAWN = {"MAP_CENTER": 40, "TERRAIN_RESET_TO_GRASS": True}
DOOMED_RAID = {"PLAYER_BASE_HEALTH": 20, "NPC_SPAWN_AGGRESSIVE": 0, "COMBAT_MELEE_DAMAGE": 20, **LAWN, "MAP_CENTER": 32}
LAST, FINISHING, HORIZON, NOBODY = "won as the last", "won by finishing", "won at the horizon", "nobody left"

# Each scenario, and the ending and the causes of death that it must reach
PLAYED = {
    "survive": (game("survive", "random", 2, num_agents=6), LAST, "HUNGER"),
    "all die at once": (
        game("survive", "random", num_agents=2, rules=QUICK_FOG | {"PLAYER_BASE_HEALTH": 5}),
        "won by the last to die",
        "FOG",
    ),
    "survivors": (game("survive", num_agents=4, max_episode_length=9), HORIZON),
    "team tasks": (game("team_tasks", "outlaw", num_agents=128, team_size=2, max_episode_length=30), HORIZON),
    "team battle": (game("team_battle", "random", team_size=4), LAST, "THIRST"),
    "a drawn battle": (game("team_battle", max_episode_length=9), "no winner at the horizon"),
    "a lost battle": (game("team_battle", "random", rules=QUICK_FOG), NOBODY),
    "kings": (game("protect_the_king", "outlaw", num_agents=24, team_size=4, death_fog_tick=30), LAST, "KING_DIED"),
    "race": (game("race_to_center", episodes=3, rules={"RESOURCE_DEPLETION_RATE": 12}), FINISHING, "HUNGER_AND_THIRST"),
    "hill": (game("king_of_the_hill", episodes=3, team_size=4, spawn_immunity=100), FINISHING),
    "a hill held to the end": (game("king_of_the_hill", difficulty=110, max_episode_length=45), HORIZON),
    "the last team on the hill": (game("king_of_the_hill", difficulty=500, rules=FRAIL), LAST, "AGENT"),
    "sandwich": (game("sandwich", num_agents=8, rules=BRISK_SANDWICH), LAST),
    "together": (game("comm_together", seed=2, num_agents=36, team_size=18, rules=FRAIL | LAWN), FINISHING, "AGENT"),
    "raid": (game("radio_raid", episodes=3, num_agents=67), FINISHING),
    "a raid that fails": (
        game("radio_raid", num_agents=40, difficulty=900, map_size=32, rules=DOOMED_RAID),
        NOBODY,
        "NPC",
    ),
}


@pytest.mark.parametrize("name", PLAYED)
def test_each_way_of_ending_is_reached_and_agrees(name):
    played, ending, *causes = PLAYED[name]
    coverage, difference = play_side_by_side(played)
    assert difference is None
    assert f"{played.rules.env.game}: {ending}" in coverage.endings
    assert set(causes) <= coverage.causes.keys()
    if len(played.starts) == 3:  # enough wins for the level to rise
        assert len(coverage.levels) > 1


def test_that_set_has_every_game_and_cause():
    assert {played.rules.env.game for played, *_ in PLAYED.values()} == {n for n in GAMES if ":" not in n} - {"tasks"}
    assert {cause for _, _, *causes in PLAYED.values() for cause in causes} == {c.name for c in DeathCause} - {"NONE"}


@pytest.mark.parametrize(
    ("mix", "difficulty"),
    [
        ("meta:mini_gen", "adaptive"),
        ("meta:mini_gen", "fixed"),
        ("meta:full_gen,race_to_center=0.3,tasks=0.3", "adaptive"),
    ],
)
def test_a_mix_agrees_from_one_game_to_the_next(mix, difficulty):
    played = game(mix, episodes=12, seed=3, max_episode_length=8, difficulty=difficulty)
    coverage, difference = play_side_by_side(played)
    assert difference is None
    assert len({name for name, _ in coverage.levels}) >= 4


def test_a_crowd_of_more_than_a_hundred_agrees():
    open_lawn = LAWN | {"ALLOW_MOVE_INTO_OCCUPIED_TILE": True, "MAP_CENTER": 32, "IMMORTAL": True}
    crowd = game("king_of_the_hill", num_agents=128, difficulty=99, max_episode_length=24, rules=open_lawn)
    coverage, difference = play_side_by_side(crowd)
    assert (difference, coverage.most_in_view) == (None, 100)


@settings(max_examples=6, suppress_health_check=list(HealthCheck), phases=[Phase.explicit, Phase.generate])
@example(445)  # items, but no market to sell them on
@given(st.integers(0, 10**6))
def test_rules_drawn_at_random_agree(seed):
    coverage, difference = play_side_by_side(random_scenario(seed, most_agents=16, ticks=40))
    assert difference is None
    assert coverage.agent_steps > 0


def test_every_name_of_nmmos_config_is_a_rule_with_its_default_or_is_refused_with_a_reason():
    config = nmmo.config.Default()
    names = {name for name in dir(config) if name.isupper()} - {"PLAYER_POLICIES", "POSSIBLE_AGENTS"}
    assert RULES.keys() <= names
    ours = {name for name, rule in RULES.items() if rule.default != getattr(config, name)}
    assert ours == {"COMBAT_DAMAGE_FORMULA", "MAP_N", "NPC_N", "TASK_EMBED_DIM", "MAP_FORCE_GENERATION"} | {
        "RESOURCE_RESILIENT_POPULATION"
    }
    for name in names - RULES.keys():
        with pytest.raises(ValueError, match=f"The rule {name} (is|has|follows) "):
            read_rules({name: 1})


def play_out(worlds, starts):
    frame, rng = worlds.step(NO_ACTIONS, starts), np.random.default_rng(0)
    while not frame.worlds["over"].all():
        frame = worlds.step(tactician(frame.select(~frame.ended), rng), {})
    return frame


def test_levels_are_stored_with_the_worlds_and_outlast_reseeding():
    race = rules(game="race_to_center", num_agents=8)
    worlds, copy = make_worlds(race, 1), make_worlds(race, 1)
    assert play_out(worlds, {0: EpisodeStart(1)}).worlds["level"] == 40
    assert play_out(worlds, {0: EpisodeStart(2)}).worlds["level"] == 48
    assert copy.restore(worlds.snapshot()) is not None
    assert copy.step(NO_ACTIONS, {0: EpisodeStart(3)}).agents["map_size"].tolist() == [56] * 8
    for other in ({"difficulty": "fixed"}, {"rules": {"RESOURCE_BASE": 50}}, {"game": "tasks"}):
        assert (
            make_worlds(rules(**{"game": "race_to_center", "num_agents": 8} | other), 1).restore(worlds.snapshot())
            is None
        )


def test_games_are_drawn_by_weight():
    worlds = make_worlds(rules(game="race_to_center=3,king_of_the_hill", num_agents=16), 1)
    frame, drawn = worlds.step(NO_ACTIONS, {0: EpisodeStart(1)}), Counter()
    for _ in range(400):
        frame = worlds.step(np.zeros((16, 12), np.int32), {0: EpisodeStart()})
        drawn[int(frame.worlds["setup"][0])] += 1
    assert 270 < drawn[0] < 330


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_map_without_room_for_its_resources_is_refused_with_the_way_out(engine):
    with pytest.raises(UserError, match=r"too little room .* env.map_size 32.*PROGRESSION_SPAWN_UNIFORMS"):
        make_worlds(rules(map_size=32, num_agents=8), 1, engine, "serial").step(NO_ACTIONS, {0: EpisodeStart(1)})


def test_the_nmmo_engine_takes_more_agents_and_smaller_observations():
    smaller = {"PLAYER_VISION_RADIUS": 3, "ITEM_INVENTORY_CAPACITY": 2, "PLAYER_N_OBS": 4, "PRICE_N_OBS": 5}
    large = rules(game="team_battle", rules={"PLAYER_N": 160, "HORIZON": 3, **smaller})
    frame = play_out(make_worlds(large, 2, "nmmo", "serial"), {0: EpisodeStart(1), 1: EpisodeStart(2)})
    assert frame.seats.tolist() == list(range(320))
    assert frame.agents["seen_count"].max() == 4
    assert not frame.agents["tiles"].reshape(-1, 15, 15)[:, :4].any()
    assert frame.legal()[10].sum(axis=1).tolist() == [5] * 320


def test_the_game_that_the_docs_add_agrees(monkeypatch):
    module = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "games.md").read_text(), re.DOTALL)[-1], module)
    monkeypatch.setitem(GAMES, "misty_hill", module["GAME"])
    played = game("misty_hill", episodes=2, max_episode_length=25)
    assert play_side_by_side(played)[1] is None
    assert make_worlds(played.rules, 1).step(NO_ACTIONS, {0: EpisodeStart(1)}).agents["map_size"][0] == 56


def test_stored_worlds_of_a_game_go_on():
    """The sample is 20 ticks into a second episode, after one win."""
    hill = rules(game="king_of_the_hill,sandwich=0.01", num_agents=16, rules={"DEATH_FOG_ONSET": 3})
    worlds = make_worlds(hill, 1)
    with np.load(SAMPLES / "worlds_with_games.npz") as stored:
        frame = worlds.restore(dict(stored))
    assert frame.worlds[["tick", "level"]].tolist() == [(20, 10)]
    rng = np.random.default_rng(0)
    while not frame.worlds["over"][0]:
        frame = worlds.step(tactician(frame.select(~frame.ended), rng), {})
    assert frame.agents["decided"].all()
    assert worlds.step(NO_ACTIONS, {0: EpisodeStart(setup=0)}).worlds["level"] == 20  # its second win at that level
