"""A game of the user's own in training, studies, evaluation, replays and the environments."""

import copy
import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import nmmo_lab
from evaluation.formats.episode_files import read_episodes
from evaluation.formats.game_words import game_words
from evaluation.replays.replay_files import read_metadata
from nmmo_sim.games import GAMES, LOADED_GAMES
from reinforcement_learning.history.record import read_history
from tests.helpers import ROOT, SAMPLES, TINY, assert_same_run, code_blocks, read_metrics

CROWD, USE_FROM_PYTHON = code_blocks("guide/own-game.md", "python")
SMALL_GAME = ["--game", "crowd.py:GAME", "--env.num-agents", 16, "--env.max-episode-length", 150, "--env.num-maps", 2]
TRAIN = ["train", "-a", "hybrid", *TINY, *SMALL_GAME]


@pytest.fixture(autouse=True)
def _with_the_guides_game(_in_an_empty_folder):
    Path("crowd.py").write_text(CROWD)
    LOADED_GAMES.clear()


def test_the_guides_program_plays_the_object_in_an_environment(capsys):
    Path("use.py").write_text(USE_FROM_PYTHON)
    sys.path.insert(0, str(Path.cwd()))
    env = runpy.run_path("use.py")["env"]
    assert capsys.readouterr().out == "crowd\n"
    assert copy.deepcopy(env).game == env.game


def test_every_environment_takes_a_game_and_the_bare_nmmo_refuses_a_function():
    game = replace(GAMES["team_battle"], name="brief", winners=lambda frame: [1])
    options = {"num_agents": 4, "team_size": 2, "num_maps": 2}
    env = nmmo_lab.team_env(game=game, **options)
    env.reset(seed=1)
    env.step({})
    assert env.game == ("brief", 0, 1, True, [3, 4], 1)

    vector = nmmo_lab.vector_env(8, game=[game, "crowd.py:GAME"], **options)
    vector.reset(seed=1)
    assert {status.name for status in vector.games} == {"brief", "crowd"}
    with pytest.raises(nmmo_lab.UserError, match="decided from frames"):
        nmmo_lab.nmmo_env(game=game, **options)


def test_a_run_continues_exactly_but_only_with_leave_to_import(succeeds, refuses):
    succeeds(*TRAIN, "-n", "whole", "--train.total-timesteps", 1500, "--train.anneal-lr", "false")
    succeeds(*TRAIN, "-n", "parts", "--train.total-timesteps", 500, "--train.anneal-lr", "false")
    further = ["train", "-n", "parts", "--train.total-timesteps", 1500]
    assert "The game crowd.py:GAME is code. If you trust that, pass --allow-import crowd.py" in refuses(*further)
    succeeds(*further, "--allow-import", "crowd.py")
    assert_same_run("whole", "parts")

    Path("crowd.py").write_text(CROWD.replace(">= 3", ">= 2"))
    output = succeeds("train", "-n", "parts", "--train.total-timesteps", 2000, "--allow-import", "crowd.py")
    assert "the hash of env.game was" in output
    *_, before, after = read_history(Path("runs/parts")).stretches
    assert before.facts["env.game"] == after.facts["env.game"] == "crowd"
    assert before.facts["hash.env.game"] != after.facts["hash.env.game"]

    # Nothing that only reads the run, or plays its policy in another game, imports the file.
    LOADED_GAMES.clear()
    Path("crowd.py").write_text("open('marker', 'w').close()")
    succeeds("status", "runs")
    output = succeeds("evaluate", "runs/parts", "pve", "-n", 1, "--env.num-agents", 4, "--env.max-episode-length", 3)
    assert "trained on another game" in output
    succeeds("report", "runs")
    assert not Path("marker").exists()


def evaluate(*flags):
    return ["evaluate", "p", "pvp", "-n", 2, "--yardstick", "tactician", "--yardstick", "random", *flags]


def test_results_hold_the_games_words_and_an_edit_sets_them_apart(succeeds):
    Path("p").mkdir()
    succeeds(*evaluate(*SMALL_GAME))
    Path("crowd.py").write_text(CROWD.replace(">= 3", ">= 2"))
    succeeds(*evaluate(*SMALL_GAME, "-s", 2))

    assert not Path("p/meta_mmo").exists()  # It is not Meta MMO's King of the Hill.
    LOADED_GAMES.clear()
    Path("crowd.py").unlink()
    first, second = map(read_episodes, sorted(Path("p").glob("eval_pvp-crowd-*.parquet")))
    words = game_words(first)
    assert words.goal == "The first team with 3 members within 2 tiles of the hill wins."
    assert "48 by 48 tiles" in words.played
    assert words.endings == {"won as decided by the game's function winners()": 2}
    assert "another game (hash.env.game" in first.provenance.differences(second.provenance)[0]
    assert first.provenance.own_code() != second.provenance.own_code()
    assert "another game" in succeeds("summarize", "p")


def test_a_stored_result_of_an_own_game_is_described_without_its_file():
    [path] = (SAMPLES / "own_game_result").glob("*.parquet")
    assert game_words(read_episodes(path)).goal.startswith("The first team with 3 members")


def test_a_config_file_names_a_game_only_with_leave(succeeds, refuses):
    Path("p").mkdir()
    Path("game.yaml").write_text("env: {game: 'crowd.py:GAME', num_agents: 16, max_episode_length: 2}")
    succeeds("games", "crowd.py:GAME")  # Having loaded it before is no leave.
    assert "--allow-import crowd.py" in refuses(*evaluate("--config", "game.yaml"))
    succeeds(*evaluate("--config", "game.yaml", "--allow-import", "crowd.py"))


def test_a_replay_has_the_games_own_words(succeeds):
    Path("p").mkdir()
    output = succeeds("condition", "p", "--yardstick", "tactician", *SMALL_GAME, "--env.spawn-immunity", 150)
    [path] = Path("p").glob("*.metadata.json")
    metadata = read_metadata(path)
    assert metadata.reason.endswith("crowded the hill first.")
    assert metadata.reason in output
    assert metadata.standings[0] == (0, 0, 1, 0, "0 of 3 near the hill")


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("crowd.py", "as in FILE.py:GAME"),
        ("crowd.py:winners", "should be a nmmo_sim.games.definition.Game"),
        ("crowd.py:GAM", "crowd.py has no 'GAM'"),
        ("missing.py:GAME", "There is no file missing.py"),
        ("crowd.py:GAME,./crowd.py:GAME", "crowd"),
    ],
)
def test_a_bad_name_gets_one_message(refuses, game, message):
    assert message in refuses("train", "--game", game)


NOTEBOOK = """
from dataclasses import replace
import nmmo_lab
from nmmo_sim.games import GAMES

def game(tick):
    return replace(GAMES["team_battle"], name="brief", winners=lambda frame: [0] * int(frame.worlds["tick"][0] == tick))

small = {"num_agents": 16, "num_maps": 2, "task_size": 16}
train = {"total_timesteps": 64, "batch_size": 64, "batch_rows": 4, "num_envs": 2}
policy = {"input_size": 8, "hidden_size": 8}
vary = {"env.game": [game(3), game(5)]}
nmmo_lab.study("s", "takeru", vary=vary, seeds=1, jobs=1, env=small, train=train, policy=policy)
del small["task_size"]
ranks = train | {"processes": 2}  # This is refused unless the other process can load the game.
env = small | {"game": game(4), "task_size": 16}
nmmo_lab.train("takeru", name="ranks", env=env, train=ranks, policy=policy)
nmmo_lab.evaluate([], "pve", yardsticks=["random"], episodes=20, jobs=2, env=small | {"game": game(3)})
"""


@pytest.mark.slow
def test_games_from_a_script_reach_a_studys_workers_and_ranks_and_an_evaluations_jobs():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "job" not in done.stderr
    runs = sorted(Path("runs/s").glob("*seed=1"))
    assert {read_metrics(run)[-1]["games/brief/length"] for run in runs} == {3, 5}
    assert read_metrics("runs/ranks")[-1]["games/brief/length"] == 4
    conditions = json.loads(Path("runs/s/study.json").read_text())["conditions"].values()
    assert len({condition["facts"]["hash.env.game"] for condition in conditions}) == 2
    [result] = Path().rglob("eval_pve-brief*.parquet")
    assert read_episodes(result).rows["episode_length"].unique().to_list() == [3]
