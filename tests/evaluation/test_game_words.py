"""A game's goal, standings and reason in replays, in the viewer's stream, in results and on the terminal."""

import logging
from pathlib import Path

import pytest

from agent_zoo.core.players.yardsticks import Yardstick
from analysis.viewer.scenes import scenes_of_replay
from evaluation.formats.episode_files import read_episodes
from evaluation.formats.game_words import game_words
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import read_metadata
from nmmo_sim.tasks.definition import Predicate, Task
from tests.helpers import SAMPLES, make_world_config


def test_a_stored_replay_streams_its_goal_standings_and_reason():
    setting, *scenes, ending = scenes_of_replay(SAMPLES / "replay_v3" / "hill.replay.lzma")
    assert "hold the hill for 10 ticks in a row" in setting["facts"]["goal"]
    assert setting["facts"]["played"].startswith("2 teams of 2 agents play on a map of 40 by 40 tiles, with no NPCs")
    assert scenes[0]["standings"].keys() == {0, 1}

    standings = {}
    for scene in scenes:
        standings |= scene["standings"]
    winning_team = (ending["winners"][0] - 1) // 2
    assert standings[winning_team] == [1, 1, "held 10 of 10 ticks"]
    assert standings[1 - winning_team][0] == 2
    assert ending["reason"].startswith(f"Team {winning_team} won on tick {len(scenes) - 1}, as the first to hold")


def test_a_replay_of_version_2_opens_without_them():
    metadata = read_metadata(SAMPLES / "replay_v2" / "kings.metadata.json")
    assert metadata.game.goal == metadata.reason == ""
    _, *scenes, ending = scenes_of_replay(SAMPLES / "replay_v2" / "kings.replay.lzma")
    assert ending["winners"] == metadata.winners != []
    assert not any(scene["standings"] for scene in scenes)


def record(world_config, task=None):
    recorder = ReplayRecorder({"p": Yardstick("tactician", 0)}, world_config, "native", seed=1, task=task)
    for _ in recorder.frames():
        pass
    return recorder.metadata


def test_the_terminal_is_told_how_a_recorded_episode_went(caplog):
    caplog.set_level(logging.INFO)
    metadata = record(make_world_config(game="comm_together", num_agents=4, team_size=2, rules={"MAP_CENTER": 32}))
    goal, reason, first, _ = caplog.messages[-4:]
    assert goal == f"comm_together: {metadata.game.goal}"
    assert reason == metadata.reason
    assert first == f"  1. team {metadata.agents[metadata.winners[0]].team} (p): gathered within 8 tiles"


def test_an_episode_that_stops_because_every_team_has_done_its_task_says_so():
    task = Task("Live", {}, Predicate("TickGE", {"num_tick": 3}), reward_to="team")
    metadata = record(make_world_config(tasks=[task], game="team_tasks", num_agents=4, team_size=2), task=0)
    assert metadata.reason == "Every living agent had completed the task by tick 3, so play stopped."
    assert metadata.standings[-1] == (3, 1, 1, 1, "task done, 2 of 2 alive")


def test_a_result_of_an_earlier_release_is_described_as_it_was_played():
    [path] = (SAMPLES / "episodes_v2").glob("*.parquet")
    episodes = read_episodes(path)
    words = game_words(episodes)
    assert "on a map of 40 by 40 tiles, with no NPCs" in words.played
    assert "The level is 10 ticks to hold." in words.played
    assert "for 10 ticks in a row" in words.goal
    assert sum(words.endings.values()) == episodes.facts["episodes"]


@pytest.mark.parametrize("path", ["formats_v1/played/eval_pve_1.parquet", "provenance_v1/eval_pve_1.parquet"])
def test_the_oldest_results_get_no_words_that_they_did_not_record(path):
    words = game_words(read_episodes(SAMPLES / path))
    assert words is None or words.endings == {}


def test_changed_rules_are_named_and_each_policys_episodes_are_counted(succeeds):
    Path("p").mkdir()
    game = ["--game", "team_battle", "--env.num-agents", 16, "--env.max-episode-length", 4]
    players = ["--yardstick", "forager", "--yardstick", "random"]
    succeeds("evaluate", "p", "pve", "-n", 2, "--jobs", 1, *players, *game, "--rule", "RESOURCE_DEPLETION_RATE=3")
    [path] = Path("p").glob("*.parquet")
    words = game_words(read_episodes(path))
    assert words.played.endswith("Other changes from the standard game: RESOURCE_DEPLETION_RATE 3.")
    assert words.endings == {"undecided at the horizon": 4}


def test_the_games_command_describes_each_game_of_a_pack(succeeds):
    output = succeeds("games", "meta:mini_gen")
    assert output.count(" wins.") == 5
    assert "It cannot be won before tick 500." in output
