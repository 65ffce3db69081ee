"""Evaluating in games that have teams or are played to win, and in mixes of games."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from analysis.figures import result_figures
from analysis.results.groups import group_repeats
from analysis.results.repeats import read_repeats
from analysis.statistics.scores import headline_figures
from analysis.statistics.standings import Standings
from evaluation.formats.episode_files import read_episodes
from evaluation.settings import contests_of, evaluation_env
from nmmo_sim.games import GAMES
from nmmo_sim.settings import EnvSettings
from tests.evaluation.support import env_flags, folder_contents, read_json, rerun_until_finished, send_sigterm_every
from tests.helpers import SAMPLES, make_policy, read_metrics, train
from tests.support.results import table

HILL = {"game": "king_of_the_hill", "num_agents": 8, "team_size": 2, "num_maps": 1, "max_episode_length": 60}
YARDSTICK_FLAGS = ("--yardstick", "tactician", "--yardstick", "random")


def evaluate(mode="pvp", yardsticks=("tactician", "random"), policies=(), **options):
    return nmmo_lab.evaluate(policies, mode, yardsticks=yardsticks, quiet=True, **options)


def test_the_hill_gives_the_same_win_rates_in_python_and_on_the_command_line(succeeds):
    lives = evaluate(episodes=4, env=HILL, output=".")
    teams = lives.group_by("episode", "team").agg(pl.col("policy", "won").n_unique())
    assert teams.max().row(0, named=True) == {"episode": 3, "team": 3, "policy": 1, "won": 1}
    # Each player held each team of two agents twice.
    assert set(lives.group_by("policy", "team").len()["len"]) == {4}

    board = nmmo_lab.summarize(lives)
    assert "score" not in board.columns
    assert board["policy_name", "win_rate", "chance", "level"].rows() == [
        ("tactician", 1, 0.5, 10),
        ("random", 0, 0.5, 10),
    ]
    assert "100.0% (39.8 to 100.0)" in succeeds("summarize", ".")
    assert table("win_rates")["elo"].to_list() == pytest.approx(board["elo"].to_list())

    [meta_mmo_copy] = Path("meta_mmo").glob("*/koh_1.json")
    assert nmmo_lab.summarize(meta_mmo_copy.parent)["elo"].to_list() == board["elo"].to_list()

    succeeds("report", ".")
    page = Path("report.html").read_text()
    assert "win rate" in page
    assert "unseen tasks" not in page


@pytest.mark.slow
def test_both_engines_give_the_same_lives_in_a_mix():
    env = HILL | {"game": "king_of_the_hill,team_tasks", "max_episode_length": 30, "num_npcs": 4}
    native = evaluate(episodes=2, env=env, run={"engine": "native", "vectorization": "serial"})
    nmmo = evaluate(episodes=2, env=env, run={"engine": "nmmo", "vectorization": "serial"})
    assert_frame_equal(native.drop("file"), nmmo.drop("file"))
    assert native["game", "episode"].unique().sort("episode").rows() == [("king_of_the_hill", 0), ("team_tasks", 1)]


@pytest.mark.slow
def test_more_than_128_agents_play_on_nmmo():
    save_policy(make_policy(), Path("a.pt"))
    env = {"game": "team_battle", "num_agents": 264, "team_size": 66}
    env |= {"num_npcs": 0, "max_episode_length": 2, "num_maps": 1}
    lives = evaluate("pvp", ["random"], "a.pt", episodes=1, env=env, run={"engine": "nmmo", "vectorization": "serial"})
    assert lives["seat"].to_list() == list(range(1, 265))
    assert lives["policy"].value_counts()["count"].to_list() == [132, 132]


def test_every_game_of_a_mix_is_played_and_shown_apart_and_in_pve_the_opponent_holds_half_of_a_contest():
    games = [name for name in GAMES if not name.startswith("meta:")] + ["meta:mt_only"]
    task_games = {"tasks", "team_tasks", "meta:mt_only"}
    env = {"game": games, "num_agents": 48, "num_npcs": 8, "num_maps": 1, "max_episode_length": 3}
    lives = evaluate("pve", ["random"], episodes=len(games), env=env)
    assert dict(lives["game"].value_counts().rows()) == {game: 48 if game in task_games else 24 for game in games}

    board = nmmo_lab.summarize(lives, quiet=True)
    assert board["mode"].n_unique() == len(games)
    assert board["score"].count() == len(task_games)
    assert set(board.drop_nulls("win_rate")["game"]) == set(games) - task_games
    assert board["elo"].is_null().all()


def test_a_teams_task_counts_once_with_the_progress_of_the_whole_team():
    Path("t.yaml").write_text("tasks:\n- {predicate: TickGE, args: {num_tick: [100, 200]}, reward_to: team}\n")
    env = {"game": "team_tasks", "num_agents": 16, "team_size": 4, "num_npcs": 0, "num_maps": 1}
    lives = evaluate(
        "pve", ["random"], episodes=2, env=env, tasks="t.yaml", deal_tasks=True, output=".", prefix="eval_t"
    )

    teams = lives.group_by("episode", "team", "task", "progress").agg(
        shortest_life=pl.min("lifespan"), longest_life=pl.max("lifespan")
    )
    assert len(teams) == 8
    assert any(teams["shortest_life"] < teams["longest_life"])
    for team in teams.to_dicts():
        ticks_to_live = 100 if "100" in team["task"] else 200
        assert team["progress"] == pytest.approx(min(team["longest_life"] / ticks_to_live, 1))

    # The file has a lifespan for each agent, and then for each of the two tasks the progress of each team.
    assert [len(values) for values in read_json("eval_t_1.json")["random"].values()] == [32, 4, 4]
    [group] = group_repeats(read_repeats(Path(), "eval_"))
    assert Standings(group).samples["random"].counts.tolist() == [4, 4]


def test_an_interrupted_mix_continues_to_the_same_files(cli, succeeds, monkeypatch):
    env = HILL | {"game": "king_of_the_hill=2,team_battle", "num_npcs": 4}
    arguments = ("pve", "-n", 3, *YARDSTICK_FLAGS, *env_flags(env))
    Path("whole").mkdir()
    succeeds("evaluate", "whole", *arguments)

    Path("interrupted").mkdir()
    send_sigterm_every(45, monkeypatch)
    assert len(rerun_until_finished(cli, "evaluate", "interrupted", *arguments, max_attempts=9)) > 1
    assert folder_contents("interrupted") == folder_contents("whole")
    assert len(folder_contents("whole")) == 4


def test_adaptive_difficulty_gets_a_warning_and_starts_anew_for_each_repeat(succeeds, monkeypatch):
    monkeypatch.setattr("evaluation.playing.venue.WORLDS_AT_ONCE", 1)
    lives = evaluate(episodes=3, repeats=2, env=HILL | {"difficulty": "adaptive"}, output=".")
    assert lives.filter(seat=1)["level"].to_list() == [10, 10, 20] * 2
    assert "episodes are not independent" in succeeds("summarize", ".")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pvp --game sandwich -t heldout", "-t is for games that draw tasks"),
        ("pvp --game sandwich --deal-tasks", "--deal-tasks is for games that draw tasks"),
        ("pve --game survive --wrong-tasks", "--wrong-tasks is for games that draw tasks"),
        ("pve --game survive,tasks --wrong-tasks", "Play that game alone"),
        ("pve --game team_tasks -t training", "no tasks for teams"),
        ("pvp --game meta:mini_gen -n 4", "none would go to meta:sw_only"),
        ("pvp --game team_battle", "a would play team_battle against itself"),
        ("pvp --game team_battle --env.team-size 64 --yardstick random --yardstick forager", "never split"),
        ("pve --game comm_together --env.num-agents 8", "leaves none for tactician"),
        ("pve --game radio_raid", "a: takeru cannot play radio_raid"),
    ],
)
def test_what_makes_no_sense_for_a_game_is_refused(refuses, arguments, message):
    save_policy(make_policy(), Path("a.pt"))
    assert message in refuses("evaluate", ".", *arguments.split())


def test_a_policy_that_trained_on_another_game_is_named(succeeds):
    policy = make_policy()
    policy.game = {"game": "survive", "num_agents": 8}
    save_policy(policy, Path("a.pt"))
    output = succeeds("evaluate", ".", "pve", "-n", 1, *env_flags(HILL | {"max_episode_length": 2}))
    assert "a trained on another game: env.game survive (here king_of_the_hill)." in output


def test_stored_results_of_a_contest_open(succeeds):
    shutil.copytree(SAMPLES / "episodes_v2", "wins")
    succeeds("summarize", "wins")
    assert table("wins/win_rates")["policy_name", "wins"].rows() == [("tactician", 2), ("random", 0)]


def test_causes_of_death_in_version_1_are_shown_apart_from_later_ones(succeeds):
    shutil.copytree(SAMPLES / "formats_v1" / "played", "old")
    assert read_episodes(Path("old/eval_pve_1.parquet")).rows["killer"].is_null().all()

    succeeds("evaluate", "old", "pve", "-n", 1, "-s", 2, "--yardstick", "random")
    [group] = group_repeats(read_repeats(Path("old"), "eval_"))
    labels = result_figures.causes_of_death(Standings(group)).axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["random", "random (earlier definition)"]


def test_a_stored_unfinished_evaluation_of_teams_continues(succeeds):
    shutil.copytree(SAMPLES / "unfinished_v3", ".", dirs_exist_ok=True)
    assert "Continuing" in succeeds("evaluate", ".", "pvp", "-n", 2, *YARDSTICK_FLAGS, *env_flags(HILL))
    [continued] = Path().glob("*.json")
    [uninterrupted] = (SAMPLES / "episodes_v2").glob("*.json")
    assert read_json(continued) == read_json(uninterrupted)


def test_a_run_is_evaluated_in_those_of_its_games_that_are_played_to_win():
    assert contests_of(EnvSettings(game="tasks,team_tasks")) is None
    contests = contests_of(EnvSettings(game="tasks,sandwich=3,survive", num_agents=16))
    changes = {"game": "sandwich=3.0,survive=1.0", "num_agents": 16, "difficulty": "fixed"}
    assert contests == evaluation_env("pve").model_copy(update=changes)


@pytest.mark.cluster
def test_a_run_on_a_game_with_winners_keeps_its_best_policy_by_win_rate(succeeds):
    games = ["king_of_the_hill", "race_to_center"]
    game_flags = ("--game", ",".join(games), "--env.team-size", 2)
    succeeds(*train("run", *game_flags, "--train.eval-interval", 2, "--train.eval-episodes", 4, steps=900))

    last = read_metrics("runs/run", "evaluations.jsonl")[-1]
    win_rates = [last[f"games/{game}/win_rate"] for game in games]
    assert last["score"] == 100 * last["win_rate"] == 50 * sum(win_rates)
    assert last["games/king_of_the_hill/chance"] > 0
    assert read_json("runs/run/best.json")["by"] == "evaluation"


@pytest.mark.cluster
def test_a_run_on_team_tasks_is_evaluated_on_team_tasks(succeeds):
    game_flags = ("--game", "team_tasks", "--env.team-size", 4)
    succeeds(*train("run", *game_flags, "--train.eval-interval", 100, "--train.eval-episodes", 1, steps=300))
    score_in_training = read_metrics("runs/run", "evaluations.jsonl")[-1]["score"]
    assert score_in_training > 0

    succeeds("evaluate", "runs/run", "pve", "-n", 1, *game_flags)
    assert score_in_training == pytest.approx(headline_figures(Path("runs/run"))["score"])
