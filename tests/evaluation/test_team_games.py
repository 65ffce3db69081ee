"""Evaluating in nmmo's other games, with the real engines."""

import itertools
import json
import shutil
import signal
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
from evaluation.match import Match
from evaluation.settings import contests_of, evaluation_env
from nmmo_sim.games import GAMES
from nmmo_sim.settings import EnvSettings
from tests.helpers import SAMPLES, make_policy, read_metrics, train
from tests.support.results import table

HILL = {"game": "king_of_the_hill", "num_agents": 8, "team_size": 2, "num_maps": 1, "max_episode_length": 60}
PLAYERS = ("--yardstick", "tactician", "--yardstick", "random")


def flags(**env):
    return [f"--env.{key}={value}" for key, value in env.items()]


def evaluate(mode="pvp", yardsticks=("tactician", "random"), policies=(), **options):
    return nmmo_lab.evaluate(policies, mode, yardsticks=yardsticks, quiet=True, **options)


def test_the_hill_gives_win_rates_from_the_call_and_the_commands_alike(succeeds):
    lives = evaluate(episodes=4, env=HILL, output=".")
    assert lives.group_by("episode", "team").agg(pl.col("policy", "won").n_unique()).max().row(0) == (3, 3, 1, 1)
    assert set(lives.group_by("policy", "team").len()["len"]) == {4}  # each held each team twice
    board = nmmo_lab.summarize(lives)
    assert "score" not in board.columns
    assert board["policy_name", "win_rate", "chance", "level"].rows() == [
        ("tactician", 1, 0.5, 10),
        ("random", 0, 0.5, 10),
    ]
    assert "100.0% (39.8 to 100.0)" in succeeds("summarize", ".")
    assert table("win_rates")["elo"].to_list() == pytest.approx(board["elo"].to_list())
    [theirs] = Path("meta_mmo").glob("*/koh_1.json")
    assert nmmo_lab.summarize(theirs.parent)["elo"].to_list() == board["elo"].to_list()
    succeeds("report", ".")
    assert "win rate" in (page := Path("report.html").read_text()) and "unseen tasks" not in page


def test_both_engines_give_the_same_lives_in_a_mix():
    env = HILL | {"game": "king_of_the_hill,team_tasks", "max_episode_length": 30, "num_npcs": 4}
    native, real = (
        evaluate(episodes=2, env=env, run={"engine": e, "vectorization": "serial"}) for e in ("native", "nmmo")
    )
    assert_frame_equal(native.drop("file"), real.drop("file"))
    assert native["game", "episode"].unique().sort("episode").rows() == [("king_of_the_hill", 0), ("team_tasks", 1)]


def test_more_than_128_agents_play_on_nmmo():
    save_policy(make_policy(), Path("a.pt"))
    env = {
        "game": "team_battle",
        "num_agents": 264,
        "team_size": 66,
        "num_npcs": 0,
        "max_episode_length": 2,
        "num_maps": 1,
    }
    lives = evaluate("pvp", ["random"], "a.pt", episodes=1, env=env, run={"engine": "nmmo", "vectorization": "serial"})
    assert lives["seat"].to_list() == list(range(1, 265))
    assert lives["policy"].value_counts()["count"].to_list() == [132, 132]


def test_every_game_is_dealt_and_shown_apart_and_pve_is_against_the_opponent():
    names = [name for name in GAMES if not name.startswith("meta:")] + ["meta:mt_only"]
    env = {"game": names, "num_agents": 48, "num_npcs": 8, "num_maps": 1, "max_episode_length": 3}
    lives = evaluate("pve", ["random"], episodes=len(names), env=env)
    by_tasks = {"tasks", "team_tasks", "meta:mt_only"}
    assert dict(lives["game"].value_counts().rows()) == {name: 48 if name in by_tasks else 24 for name in names}
    board = nmmo_lab.summarize(lives, quiet=True)
    assert (board["mode"].n_unique(), board["score"].count()) == (len(names), 3)
    assert set(board.drop_nulls("win_rate")["game"]) == set(names) - by_tasks
    assert board["elo"].is_null().all()


def test_a_teams_task_counts_once_with_the_progress_of_the_whole_team():
    Path("t.yaml").write_text("tasks:\n- {predicate: TickGE, args: {num_tick: [100, 200]}, reward_to: team}\n")
    env = {"game": "team_tasks", "num_agents": 16, "team_size": 4, "num_npcs": 0, "num_maps": 1}
    lives = evaluate(
        "pve", ["random"], episodes=2, env=env, tasks="t.yaml", deal_tasks=True, output=".", prefix="eval_t"
    )
    teams = lives.group_by("episode", "team", "task", "progress").agg(first=pl.min("lifespan"), last=pl.max("lifespan"))
    assert len(teams) == 8 and any(teams["first"] < teams["last"])
    assert teams["progress"].to_list() == pytest.approx(
        [min(r["last"] / (100 if "100" in r["task"] else 200), 1) for r in teams.to_dicts()]
    )
    assert [*map(len, json.loads(Path("eval_t_1.json").read_text())["random"].values())] == [32, 4, 4]
    [group] = group_repeats(read_repeats(Path(), "eval_"))
    assert Standings(group).samples["random"].counts.tolist() == [4, 4]


def test_an_interrupted_mix_continues_to_the_same_files(cli, succeeds, monkeypatch):
    arguments = ("pve", "-n", 3, *PLAYERS, *flags(**HILL | {"game": "king_of_the_hill=2,team_battle", "num_npcs": 4}))
    Path("whole").mkdir(), Path("broken").mkdir()
    succeeds("evaluate", "whole", *arguments)
    record, ticks = Match._record, itertools.count(1)

    def record_and_stop(match, tick):
        record(match, tick)
        if next(ticks) % 45 == 0:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Match, "_record", record_and_stop)
    assert 1 < len(list(itertools.takewhile(bool, (cli("evaluate", "broken", *arguments)[0] for _ in range(9))))) < 9
    whole, broken = ({path.name: path.read_bytes() for path in Path(own).iterdir()} for own in ("whole", "broken"))
    assert whole == broken and len(whole) == 4


def test_adaptive_difficulty_is_named_and_starts_anew_for_each_repeat(succeeds, monkeypatch):
    monkeypatch.setattr("evaluation.running.WORLDS_AT_ONCE", 1)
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
    output = succeeds("evaluate", ".", "pve", "-n", 1, *flags(**HILL | {"max_episode_length": 2}))
    assert "a trained on another game: env.game survive (here king_of_the_hill)." in output


def test_stored_results_open_and_the_two_definitions_of_a_cause_are_shown_apart(succeeds):
    shutil.copytree(SAMPLES / "episodes_v2", "wins")
    succeeds("summarize", "wins")
    assert table("wins/win_rates")["policy_name", "wins"].rows() == [("tactician", 2), ("random", 0)]

    shutil.copytree(SAMPLES / "formats_v1" / "played", "old")
    assert read_episodes(Path("old/eval_pve_1.parquet")).rows["killer"].is_null().all()
    succeeds("evaluate", "old", "pve", "-n", 1, "-s", 2, "--yardstick", "random")
    [group] = group_repeats(read_repeats(Path("old"), "eval_"))
    bars = result_figures.causes_of_death(Standings(group)).axes[0].get_yticklabels()
    assert [bar.get_text() for bar in bars] == ["random", "random (earlier definition)"]


def test_a_stored_unfinished_evaluation_of_teams_continues(succeeds):
    shutil.copytree(SAMPLES / "unfinished_v3", ".", dirs_exist_ok=True)
    assert "Continuing" in succeeds("evaluate", ".", "pvp", "-n", 2, *PLAYERS, *flags(**HILL))
    [ours], [stored] = (folder.glob("*.json") for folder in (Path(), SAMPLES / "episodes_v2"))
    assert json.loads(ours.read_text()) == json.loads(stored.read_text())


def test_training_is_evaluated_in_those_of_its_games_that_are_played_to_win():
    assert contests_of(EnvSettings(game="tasks,team_tasks")) is None
    played = contests_of(EnvSettings(game="tasks,sandwich=3,survive", num_agents=16))
    changes = {"game": "sandwich=3.0,survive=1.0", "num_agents": 16, "difficulty": "fixed"}
    assert played == evaluation_env("pve").model_copy(update=changes)


@pytest.mark.cluster
def test_a_run_on_a_game_with_winners_keeps_its_best_policy_by_win_rate(succeeds):
    game = ("--game", "king_of_the_hill,race_to_center", "--env.team-size", 2)
    succeeds(*train("run", *game, "--train.eval-interval", 2, "--train.eval-episodes", 4, steps=900))
    last = read_metrics("runs/run", "evaluations.jsonl")[-1]
    rates = [last[f"games/{name}/win_rate"] for name in game[1].split(",")]
    assert last["score"] == 100 * last["win_rate"] == 50 * sum(rates)
    assert last["games/king_of_the_hill/chance"] > 0
    assert json.loads(Path("runs/run/best.json").read_text())["by"] == "evaluation"


@pytest.mark.cluster
def test_a_run_on_team_tasks_is_evaluated_on_team_tasks(succeeds):
    game = ("--game", "team_tasks", "--env.team-size", 4)
    succeeds(*train("run", *game, "--train.eval-interval", 100, "--train.eval-episodes", 1, steps=300))
    last = read_metrics("runs/run", "evaluations.jsonl")[-1]
    succeeds("evaluate", "runs/run", "pve", "-n", 1, *game)
    assert last["score"] > 0
    assert last["score"] == pytest.approx(headline_figures(Path("runs/run"))["score"])
