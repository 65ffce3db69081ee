"""Games of the user's own: how they are loaded, checked, hashed and refereed."""

import functools
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nmmo_common.errors import UserError
from nmmo_sim.commentary.episode import Episode
from nmmo_sim.commentary.reasons import reason_of
from nmmo_sim.commentary.standings import standings_of
from nmmo_sim.commentary.words import goal_in_words
from nmmo_sim.frame import winners_of
from nmmo_sim.game import EntityColumn, System
from nmmo_sim.games import GAMES, LOADED_GAMES
from nmmo_sim.games.definition import Draw, Npcs, Spawn, Winners
from nmmo_sim.in_effect import digest_of_own_games
from nmmo_sim.own_games.digest import digest_of
from nmmo_sim.own_games.loading import with_games_loaded
from nmmo_sim.parity.scenarios import scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Predicate
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig
from tests.helpers import assert_frames_equal, code_blocks, drive

CROWD = code_blocks("guide/own-game.md", "python")[0]
HILL = replace(GAMES["king_of_the_hill"], name="mine")


def settings_for(game, **env):
    return EnvSettings(**with_games_loaded({"game": game, "num_maps": 2, "num_agents": 16} | env))


def frames_of(game, count=1, ticks=10, vectorization=None, **env):
    worlds = make_worlds(WorldConfig([], settings_for(game, **env)), count, vectorization=vectorization)
    try:
        return list(drive(worlds, count, ticks, "tactician"))
    finally:
        worlds.close()


def on_tick_3(frame):
    return [1] if frame.worlds["tick"][0] == 3 else None


def test_the_guides_game_is_won_by_its_function_and_speaks_its_own_words():
    Path("crowd.py").write_text(CROWD)
    assert len(CROWD.splitlines()) < 40
    first, *frames = frames_of("crowd.py:GAME", ticks=60)
    [setup] = settings_for("crowd.py:GAME").setups
    episode = Episode(setup, first)
    for frame in frames:
        assert all(standing.fraction < 1 for standing in standings_of(episode))
        episode.observe(frame)
        if frame.worlds["over"][0]:
            break
    [team] = episode.winning_teams
    assert frame.agents["map_size"][0] == 48
    assert standings_of(episode)[team][:2] == (1, 1)
    assert reason_of(episode) == f"Team {team} crowded the hill first."
    assert (frame.agents["outcome"] == np.where(frame.agents["team"] == team, frame.worlds["score"], -1)).all()


def test_a_function_without_words_gets_the_usual_ones():
    game = replace(HILL, winners=on_tick_3)
    first, *frames = frames_of(game, ticks=4)
    [setup] = settings_for(game).setups
    episode = Episode(setup, first)
    for frame in frames:
        episode.observe(frame)
    assert goal_in_words(setup, 10).endswith("The winners are decided by the game's function on_tick_3().")
    assert reason_of(episode).startswith("Team 1 won on tick 3, as decided by the game's function on_tick_3().")
    assert [standing.rank for standing in standings_of(episode)] == [2, 1]


def test_a_function_that_imitates_a_built_in_way_of_winning_gives_the_same_frames():
    def last_team(frame):
        teams = np.unique(frame.agents["team"][~frame.agents["died"]])
        return teams if len(teams) == 1 else None

    env = {"num_agents": 8, "team_size": 2, "rules": {"RESOURCE_DEPLETION_RATE": 40}}
    ours = frames_of(replace(GAMES["team_battle"], name="mine", winners=last_team), 3, 80, **env)
    assert sum(frame.worlds["winners"].any() for frame in ours)
    for our_frame, builtin_frame in zip(ours, frames_of("team_battle", 3, 80, **env), strict=True):
        assert_frames_equal(our_frame, builtin_frame)


def test_the_function_sees_one_world_as_if_it_were_alone_and_cannot_change_it():
    def frames_shown(starts):
        shown = []

        def keep(frame):
            shown.append(pickle.loads(pickle.dumps(frame)))
            frame.agents["state"] = 0

        config = WorldConfig([], settings_for(replace(GAMES["team_battle"], name="mine", winners=keep)))
        worlds = make_worlds(config, 2)
        frame = worlds.step(NO_ACTIONS, starts)
        frame = worlds.step(np.zeros((len(frame), 12), np.int32), {})
        assert frame.agents["state"][:, EntityColumn.HEALTH].all()
        return shown

    [alone] = frames_shown({1: EpisodeStart(5)})
    _, beside_another = frames_shown({0: EpisodeStart(4), 1: EpisodeStart(5)})
    assert_frames_equal(alone, beside_another)


def test_wins_by_a_function_raise_the_level_and_survive_a_snapshot():
    config = WorldConfig([], settings_for(replace(HILL, winners=on_tick_3)))
    worlds = make_worlds(config, 1)
    frames = list(drive(worlds, 1, 11, "tactician"))  # The worlds are one step past the last of these.
    assert [frame.worlds["level"][0] for frame in frames] == [10] * 8 + [20] * 3
    restored = make_worlds(config, 1).restore(worlds.snapshot())
    assert np.flatnonzero(winners_of(restored.worlds[0])).tolist() == list(range(8, 16))

    other = WorldConfig([], settings_for(replace(HILL, winners=on_tick_3, earliest_win=2)))
    assert make_worlds(other, 1).restore(worlds.snapshot()) is None


@pytest.mark.slow
def test_both_engines_and_workers_play_a_game_with_functions_alike():
    Path("crowd.py").write_text(CROWD)
    onset = Draw(lambda rng: int(rng.integers(1, 64)), fixed=32)
    brief = replace(HILL, winners=lambda frame: on_tick_3(frame), draws={"DEATH_FOG_ONSET": onset})
    for game, episodes in (("crowd.py:GAME", 1), (brief, 4)):
        env = with_games_loaded({"game": game, "num_maps": 2, "num_agents": 16})
        coverage, difference = play_side_by_side(scenario(1, "tactician", episodes=episodes, **env))
        assert difference is None
        assert coverage.last_tick < 100

    mix = ["crowd.py:GAME", brief]
    for here, in_workers in zip(frames_of(mix, 2, 50), frames_of(mix, 2, 50, "multiprocessing"), strict=True):
        assert_frames_equal(here, in_workers)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda frame: 1 / 0, r"`winners` raised ZeroDivisionError: .* \(test_own_games.py, line \d+\)"),
        (lambda frame: (1 / 0 for _ in "a"), "`winners` raised ZeroDivisionError"),
        (lambda frame: [2], r"returned \[2\], and should return None, or a list of teams' numbers from 0 to 1"),
        (lambda frame: [-1], "returned"),
        (lambda frame: 0, "returned 0"),
        (lambda frame: [True, False], "returned"),
        (lambda frame: np.array([True, False]), "returned"),
        (lambda frame: [0.5], "returned"),
    ],
)
def test_a_bad_answer_stops_play_with_the_game_and_the_tick(answer, message):
    with pytest.raises(UserError, match=f"In the game mine, on tick 1, .*{message}"):
        frames_of(replace(HILL, winners=answer))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "sandwich"}, "that of a built-in game"),
        ({"name": "../x"}, "up to 40 letters"),
        ({"winners": "first"}, "`winners` cannot be 'first'"),
        ({"teams": 8}, "`teams` cannot be 8"),
        ({"goal": "TickGE"}, "`goal` should be one Predicate"),
        ({"nmmo_class": "KingOfTheHill"}, "Did you mean 'KingoftheHill'"),
        ({"changes": {"MAP_CENTRE": 50}}, "Did you mean 'MAP_CENTER'"),
        ({"changes": {"MAP_CENTER": 200}}, "even, from 32 to 144"),
        ({"changes": {"NPC_N": 4000}}, "from 0 to 512"),
        ({"changes": {"HORIZON": 10}}, "cannot set HORIZON"),
        ({"changes": {"TERRAIN_FREQUENCY": -2}}, "cannot set TERRAIN_FREQUENCY"),
        ({"changes": {"NPC_SYSTEM_ENABLED": True}}, "`systems` say"),
        ({"draws": {"NPC_N": lambda rng: 1}}, "should be a Draw"),
        ({"draws": {"NPC_N": Draw(lambda rng: 9999, 1)}}, "drew a value that cannot be played"),
        ({"systems": frozenset({System.NPC})}, "needs COMBAT"),
        ({"spawn": Spawn.TEAMS_ON_RING}, "Teams.EIGHT"),
        ({"npcs": Npcs.SOLDIERS}, "SOLDIERS needs"),
        ({"difficulty": HILL.difficulty._replace(first=0)}, "levels should be from 1"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused(fields, message):
    with pytest.raises(UserError, match=message):
        frames_of(replace(HILL, **fields))


@pytest.mark.parametrize("name", GAMES)
def test_a_copy_of_any_built_in_game_passes_the_checks_and_has_its_setup(name):
    [ours] = EnvSettings(**with_games_loaded({"game": replace(GAMES[name], name="mine")})).setups
    [builtin] = EnvSettings(game=name).setups
    assert ours.rules == builtin.rules | {"PROVIDE_DEATH_FOG_OBS": True}  # Only `tasks` itself hides the fog.
    assert ours.draw(np.random.default_rng(1)) == builtin.draw(np.random.default_rng(1))


def test_the_real_nmmo_refuses_a_game_that_its_class_would_play_otherwise():
    game = replace(HILL, goal=Predicate("TickGE", {"num_tick": 5}), winners=Winners.FIRST_DONE)
    with pytest.raises(UserError, match="differs from nmmo's KingoftheHill in `goal`, `winners`"):
        make_worlds(WorldConfig([], settings_for(game)), 1, "nmmo")


def test_the_hash_follows_what_is_played_and_not_the_words_or_the_folder():
    def digest(text, path="crowd.py"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
        return digest_of_own_games(settings_for(f"{path}:GAME"))

    first = digest(CROWD)
    assert first == digest(f"# A comment\n{CROWD}") == digest(CROWD, "a folder/crowd.py")
    assert len({first, digest(CROWD.replace(">= 3", ">= 2")), digest(CROWD.replace("48", "50"))}) == 3

    def after(tick):
        return lambda frame: frame.worlds["tick"][0] > tick

    functions = [after(1), after(2), functools.partial(after, 1), functools.partial(after, 2), on_tick_3]
    assert len({digest_of(replace(HILL, winners=function)) for function in functions}) == len(functions)
    assert digest_of(replace(HILL, how_won="Words.", standings=on_tick_3)) == digest_of(HILL)


def test_an_edit_of_a_function_in_a_notebook_changes_the_hash():
    def digest(limit):
        cell = {"__name__": "__main__"}
        exec(f"LIMIT = {limit}\ndef winners(frame): return [0] if len(frame) < LIMIT else None", cell)
        return digest_of(replace(HILL, winners=cell["winners"]))

    assert digest(3) == digest(3) != digest(4)


def test_settings_keep_the_version_that_they_were_made_with():
    Path("crowd.py").write_text(CROWD)
    settings = settings_for("crowd.py:GAME")
    pickled = pickle.dumps(settings)
    assert pickle.loads(pickled).setups[0].rules["MAP_CENTER"] == 48

    Path("crowd.py").write_text(CROWD.replace("48", "50"))
    assert settings_for("crowd.py:GAME").setups[0].rules["MAP_CENTER"] == 50
    assert settings.setups[0].rules["MAP_CENTER"] == 48
    with pytest.raises(UserError, match="has been edited since"):
        _ = pickle.loads(pickled).setups


def test_reading_settings_imports_nothing():
    Path("never.py").write_text("open('marker', 'w').close()")
    settings = EnvSettings(game="never.py:GAME=2,sandwich")
    with pytest.raises(UserError, match=r"pass --allow-import never\.py"):
        _ = settings.setups
    assert not Path("marker").exists()
    assert "never.py:GAME" not in LOADED_GAMES
