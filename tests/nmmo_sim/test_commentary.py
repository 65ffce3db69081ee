"""Each game's goal, standings and reason, which must agree with what the engine decides."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmmo_sim.commentary.episode import Episode
from nmmo_sim.commentary.reasons import reason_of
from nmmo_sim.commentary.standings import standings_of
from nmmo_sim.commentary.words import goal_in_words, play_in_words
from nmmo_sim.frame import winners_of
from nmmo_sim.game import EntityColumn, Event
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import Winners
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Predicate, Task
from nmmo_sim.vector.engines import make_worlds
from tests.helpers import drive, make_world_config

TASKS = [
    Task("Eat", {}, Predicate("CountEvent", {"event": "DRINK_WATER", "N": 7})),
    Task("Live", {}, Predicate("TickGE", {"num_tick": 30}), reward_to="team"),
]
# Small worlds in which each game is often won within the horizon
SMALL = {
    "radio_raid": {"num_agents": 48, "difficulty": 2},
    "sandwich": {"num_agents": 16},
    "meta:sw_only": {"num_agents": 16},
    "comm_together": {"num_agents": 8, "team_size": 2, "rules": {"MAP_CENTER": 32}},
}


def small_env(game, **changes):
    has_teams = GAMES[game].teams
    return {"game": game} | SMALL.get(game, {"num_agents": 8, "team_size": 2 if has_teams else None}) | changes


def commentary(env, seed=0, driver="tactician", engine="native"):
    """Play an episode, and return it with the frame and the standings of each tick."""
    config = make_world_config(tasks=TASKS, **env)
    frames = drive(make_worlds(config, 1, engine, "serial"), 1, config.env.max_episode_length + 1, driver, seed)
    episode = Episode(config.setups[0], next(frames))
    history = [(episode.frame, standings_of(episode))]
    for frame in frames:
        episode.observe(frame)
        history.append((frame, standings_of(episode)))
        if frame.worlds["over"][0]:
            break
    return episode, history


def leaders(standings):
    return [team for team, standing in enumerate(standings) if standing.rank == 1]


def assert_agrees_with_the_engine(episode, history):
    game = episode.game
    last_frame, last_standings = history[-1]
    _, standings_before = history[-2]
    winner_ids = np.flatnonzero(winners_of(last_frame.worlds[0])) + 1
    winners = [team for team, ids in enumerate(episode.teams) if set(ids) & set(winner_ids)]
    living = last_frame.agents[~last_frame.agents["died"]]
    living_teams = sorted(set(living["team"].tolist()))
    reason = reason_of(episode)

    for _, standings in history:
        assert len(standings) == len(episode.teams)
        for standing in standings:
            assert standing.rank == 1 + sum(other.rank < standing.rank for other in standings)
            assert 0 <= standing.fraction <= 1
            assert 0 < len(standing.text) < 50
    assert f"tick {last_frame.worlds['tick'][0]:,}" in reason

    if not winners:
        assert reason.startswith("Nobody won") != (game.winners == Winners.NONE)
        assert ("every agent was dead" in reason.lower()) <= (not living_teams)
        still_alive = re.search(r"(\d+) teams were still alive", reason)
        assert not still_alive or int(still_alive[1]) == len(living_teams) > 1
        assert ("seized the hill" in reason) <= all(Event.SEIZE_TILE not in f.events["event"] for f, _ in history)
        return

    assert leaders(last_standings) == winners
    named = re.match(r"(Team|Agent)s? ([\d, and]+) (of .* )?won on", reason)
    if named:
        numbers = [int(number) for number in re.findall(r"\d+", named[2])]
        assert numbers == (winners if named[1] == "Team" else winner_ids.tolist())
    else:
        assert reason.startswith((f"{len(winner_ids)} agents", f"{len(winners)} teams"))

    if "as the first to" in reason:
        # The standings showed the goal as reached a tick before the engine said so.
        assert leaders(standings_before) == winners
        assert all(standings_before[team].fraction == 1 for team in winners)
    elif re.search("last (team|agent) alive|living to the horizon", reason):
        assert living_teams == winners
        assert all(
            "out since" in last_standings[team].text for team in range(len(episode.teams)) if team not in winners
        )
    elif "last to die" in reason:
        assert not living_teams
    else:
        assert "having the hill at the horizon" in reason
        assert re.match("held|has the hill", last_standings[winners[0]].text)


@pytest.mark.parametrize("game", GAMES)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["tactician", "rowdy"]), st.integers(20, 90))
def test_standings_and_reasons_agree_with_the_engines_winners(game, seed, driver, horizon):
    assert_agrees_with_the_engine(*commentary(small_env(game, max_episode_length=horizon), seed, driver))


@pytest.mark.parametrize(
    ("game", "changes", "words", "standing"),
    [
        ("race_to_center", {}, r"Agents? .* as the first to reach the centre\. The score", "reached the centre"),
        ("king_of_the_hill", {}, "as the first to hold the hill for 10 ticks in a row", "held 10 of 10 ticks"),
        ("comm_together", {}, "as the first to gather within a square of 8 by 8 tiles", "gathered within 8 tiles"),
        ("radio_raid", {}, r"as the first to kill 2 NPCs\. The score, .* winners alive \(\d of 6\)", "2 of 2 kills"),
        ("survive", {"max_episode_length": 5}, "^8 agents won on tick 5, by living to the horizon", "alive"),
        ("team_battle", {"max_episode_length": 5}, "4 teams were still alive at the horizon, tick 5", "2 of 2 alive"),
        ("sandwich", {"max_episode_length": 5}, "cannot be won before tick 500", "2 of 2 alive"),
        ("team_tasks", {"max_episode_length": 6}, "^8 agents of 4 teams won", "task 20% done, 2 of 2 alive"),
        ("race_to_center", {"max_episode_length": 3}, "no agent managed to reach the centre", r"\d+ tiles from the"),
    ],
)
def test_each_way_to_end_has_its_words(game, changes, words, standing):
    episode, history = commentary(small_env(game, **changes))
    assert_agrees_with_the_engine(episode, history)
    assert re.search(words, reason_of(episode))
    _, standings = history[-1]
    assert re.match(standing, standings[leaders(standings)[0]].text)


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_the_count_of_a_hold_is_what_the_engines_progress_implies(engine):
    env = small_env("king_of_the_hill", difficulty=15, rules={"COMBAT_SPAWN_IMMUNITY": 1000})
    _, history = commentary(env, engine=engine)
    counts = set()
    for frame, standings in history:
        for team, progress in frame.agents[["team", "progress"]].tolist():
            held = re.match(r"held (\d+) of 15 ticks", standings[team].text)
            assert bool(held) == (progress >= 0.6)
            if held:
                assert progress == pytest.approx(0.6 + 0.4 * int(held[1]) / 15)
                counts.add(int(held[1]))
    assert counts == set(range(16))


def test_a_dead_team_that_wins_the_hill_is_explained():
    episode, history = commentary(
        small_env("king_of_the_hill", difficulty=200, max_episode_length=60, spawn_immunity=99)
    )
    [holder] = episode.winning_teams

    # The same episode, except that the holders die on its last tick
    last_frame = history[-1][0]
    last_frame.agents["died"] |= last_frame.agents["team"] == holder
    last_frame.worlds["score"] = 0
    episode = Episode(episode.setup, history[0][0])
    for frame, _ in history[1:]:
        episode.observe(frame)
    assert standings_of(episode)[holder] == (1, 0, "has the hill, but out since tick 60")
    assert reason_of(episode) == (
        f"Team {holder} won on tick 60, by having the hill at the horizon: it had been out since tick 60, but nobody "
        "took the hill. The score, 0.00, is the mean of the time left (0%) and the winners alive (0 of 2)."
    )


def test_the_spread_is_that_of_the_teams_positions():
    _, history = commentary(small_env("comm_together", max_episode_length=2, team_size=4))
    frame, standings = history[-1]
    positions = frame.agents["state"][:4, [EntityColumn.ROW, EntityColumn.COL]]
    assert standings[0].text == f"spread over {np.ptp(positions, axis=0).max() + 1} tiles, needs 8"


@pytest.mark.parametrize(
    ("env", "goal", "played"),
    [
        ({"game": "king_of_the_hill", "difficulty": 40}, "for 40 ticks in a row", "40 by 40 tiles, with no NPCs"),
        ({"game": "meta:kh_only", "difficulty": "fixed"}, "for 200 ticks in a row", "60 by 60 tiles"),
        ({"game": "meta:rc_only", "difficulty": "fixed"}, "first agent to reach the centre", "128 by 128 tiles"),
        ({"game": "meta:sw_only", "num_agents": 20}, "before tick 500", "8 teams of 2 agents (6 in the last)"),
        ({"game": "meta:pk_only"}, "dies when its king does", "a random number of NPCs and fog from a random tick"),
        ({"game": "meta:mt_only"}, "task of its own", "128 agents play without teams"),
        ({"game": "radio_raid", "difficulty": 15}, "first team to kill 15 NPCs", "The level is 15 kills"),
        ({"game": "team_battle", "max_episode_length": 2000}, "to tick 2,000, nobody", "256 NPCs and no fog"),
    ],
)
def test_the_words_have_the_real_level_and_numbers(env, goal, played):
    [setup] = EnvSettings(**env).setups
    assert goal in goal_in_words(setup, setup.level)
    assert played in play_in_words(setup, setup.level)


def test_a_game_with_another_goal_gets_words_without_writing_any(monkeypatch):
    goal = Predicate("CountEvent", {"event": "DRINK_WATER", "N": 3})
    game = replace(GAMES["team_battle"], name="thirst", goal=goal, winners=Winners.FIRST_DONE)
    monkeypatch.setitem(GAMES, "thirst", game)
    episode, history = commentary(small_env("thirst"))
    assert_agrees_with_the_engine(episode, history)
    assert goal_in_words(episode.setup, 0) == "The first team to drink 3 times wins."
    assert history[0][1][0].text == "goal 0% done, 2 of 2 alive"
