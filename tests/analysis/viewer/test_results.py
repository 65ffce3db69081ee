"""The words for a result, and the tally of live games."""

from analysis.viewer.scenes import scenes_of_replay
from analysis.viewer.tally import Tally
from tests.analysis.viewer.support import record

PLAYERS = ("forager", "tactician")


def scenes_and_metadata(game, **env):
    path, metadata = record(game, PLAYERS, game=game, **{"num_agents": 8, "max_episode_length": 4} | env)
    return list(scenes_of_replay(path)), metadata


def test_the_verdict_names_the_players_that_share_a_win():
    scenes, metadata = scenes_and_metadata("survive")
    assert scenes[-1]["reason"] == metadata.reason
    assert "forager (4 agents)" in scenes[-1]["verdict"]
    assert "tactician (4 agents)" in scenes[-1]["verdict"]


def test_tasks_are_in_words_and_a_games_own_task_is_to_win():
    (setting, *_), _ = scenes_and_metadata("tasks")
    assert not any(sign in agent["task"] for agent in setting["agents"].values() for sign in "_(:")
    (setting, *_), _ = scenes_and_metadata("race_to_center")
    assert {agent["task"] for agent in setting["agents"].values()} == {"Win the game"}


def test_the_tally_counts_each_game_apart_and_only_once_it_has_ended():
    shared, _ = scenes_and_metadata("survive")
    undecided, _ = scenes_and_metadata("team_battle", team_size=4)
    won, race = scenes_and_metadata("race_to_center", max_episode_length=100)
    tasks, _ = scenes_and_metadata("tasks")
    finisher = next(agent for agent, facts in tasks[0]["agents"].items() if facts["policy"] == "tactician")
    tasks[1:-1] = [{"progress": {finisher: 0.5}}, {"progress": {finisher: 1.0}}]

    tally = Tally()
    for scene in [*shared, *undecided, *won, *tasks, *tasks, *shared[:-1]]:
        tally.observe(scene)

    summary = tally.summary()
    no_wins = {"forager": "0", "tactician": "0"}
    assert {game["heading"]: dict(game["rows"]) for game in summary["games"]} == {
        "Wins in 1 game of survive": no_wins | {"shared by players": "1"},
        "Wins in 1 game of team_battle": no_wins | {"nobody won": "1"},
        "Wins in 1 game of race_to_center": no_wins | {race.agents[race.winners[0]].policy: "1"},
        "Tasks completed in 2 games of tasks": {"tactician": "2 of 8", "forager": "0 of 8"},
    }
    assert len(summary["latest"]) == 5
    assert summary["latest"][2]["reason"] == race.reason
