"""The figures of games that are played to win, from result files with chosen winners."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import nmmo_lab
from analysis.statistics.wins import confidence_of_lead, win_interval
from evaluation.formats.episode_files import EpisodeTable, episode_rows
from evaluation.formats.life_records import CAUSES, LIFE
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import write_results
from evaluation.protocol.scoring import UNSCORED
from nmmo_sim.settings import EnvSettings
from tests.helpers import reference
from tests.support.results import around, table, write_match, write_run


def write_wins(winners, names, owners, folder=".", mode="pvp", teams=None, **env):
    """`winners` are each episode's winning teams, and `owners` each team's policy. A team has two agents."""
    lives = np.zeros((len(winners), len(owners), 2), LIFE)
    lives["episode"], lives["team"], _ = np.indices(lives.shape)
    lives["player"], lives["lifespan"], lives["episode_length"] = np.array(owners)[:, None], 10, 20
    for own, won in zip(lives, winners, strict=True):
        own["won"][[team for team in won if team < len(owners)]], own["winners"] = True, len(won)
    policies = dict.fromkeys(names, "")
    rows = episode_rows(lives.ravel(), 1, policies, ["TeamBattle"], CAUSES, is_contest=True)
    provenance = Provenance.of(mode, policies, [], EnvSettings(game="team_battle", **env))
    facts = {"scored_by": "wins", "game": "team_battle", "teams": teams or len(owners), "team_size": 2}
    path = Path(folder, f"eval_{mode}-battle_1.json")
    write_results(path, EpisodeTable(rows, {"TeamBattle": UNSCORED}, facts, provenance))


def test_undecided_episodes_shared_wins_and_unequal_shares_are_accounted_for(succeeds):
    write_wins([[0], [2], [1], [], [0, 1]], ["a", "b"], [0, 1, 0])
    output = succeeds("summarize", ".")
    board = table("win_rates")
    assert board["policy_name", "episodes", "undecided", "wins", "win_rate"].rows() == [
        ("b", 5, 1, 1.5, 0.3),  # it has more wins for each of its teams
        ("a", 5, 1, 2.5, 0.5),
    ]
    assert board["chance"].to_list() == pytest.approx([0.8 / 3, 1.6 / 3], abs=1e-6)
    assert "some policies held more teams" in output
    assert json.loads(Path("eval_pvp-battle_1.json").read_text())[:3] == [{"a": 8, "b": 0}] * 2 + [{"a": 0, "b": 16}]
    assert not list(Path().glob("score*")) and not Path("leaderboard.tsv").exists()


@pytest.mark.parametrize(("wins", "episodes"), [(0, 1), (0, 8), (3, 10), (8, 8), (120, 200)])
def test_intervals_and_confidence_are_the_exact_binomial_ones(wins, episodes):
    assert win_interval(wins, episodes) == pytest.approx(stats.binomtest(wins, episodes).proportion_ci())
    leads = np.repeat([1.0, -1.0, 0.0], [wins, episodes - wins, 7])
    one_sided = stats.binomtest(wins, episodes, 0.4, "greater").pvalue
    assert confidence_of_lead(leads, 0.4) == pytest.approx(max(1 - 2 * one_sided, 0.5))


def test_task_scores_and_win_rates_in_one_folder_stay_apart(succeeds):
    write_wins([[0], [0], [1]], ["a", "b"], [0, 1])
    write_match({"a": around(0.3), "b": around(0.5)}, episodes=2)
    board = nmmo_lab.summarize(".")
    assert board.select("mode", pl.col("score", "win_rate").is_null()).unique().sort("mode").rows() == [
        ("pvp", False, True),
        ("pvp-battle", True, False),
    ]
    assert set(table("score_summary")["mode"]) == {"pvp"}


def test_a_json_file_without_its_own_parquet_file_gives_no_win_rate(succeeds):
    write_wins([[0], [0]], ["a", "b"], [0, 1])
    Path("eval_pvp-battle_1.json").write_bytes(b'\xef\xbb\xbf\r\n[{"a": 0, "b": 16}, {"a": 1, "b": 1}]\r\n')
    output = succeeds("summarize", ".")
    assert "not from the same evaluation" in output
    assert table("win_rates")["policy_name", "win_rate"].rows() == [("b", None), ("a", None)]
    succeeds("report", ".")


@pytest.mark.parametrize("text", ["[]", "[{}]", "[1]", '[{"a": "1"}]', '[{"a": NaN}]', '[{"a": 1}'])
def test_a_bad_file_in_meta_mmos_format_is_named(refuses, text):
    Path("koh_1.json").write_text(text)
    assert "koh_1.json" in refuses("summarize", ".")


def test_meta_mmos_results_give_its_elo_ratings_even_from_a_folder_that_cannot_be_written(succeeds):
    shutil.copytree(reference("results", "meta_mmo"), "theirs")
    Path("theirs").chmod(0o555)
    assert "cannot be written" in succeeds("summarize", "theirs")
    board = nmmo_lab.summarize("theirs")
    Path("theirs").chmod(0o755)
    assert board["elo"].round(1).to_list() == [
        *(1060.1, 1036.6, 1027.7, 1005.2, 991.0, 986.2, 951.1, 942.1),
        *(1036.3, 1024.8, 1015.7, 996.9, 992.2, 990.9, 975.7, 967.5),
    ]
    assert board["policy_name"][[0, 8]].to_list() == ["general_400m", "general_300m"]


def test_runs_are_compared_by_their_win_rate_against_the_opponent(succeeds):
    for gamma, wins in ((0.9, (1, 2, 3)), (0.99, (7, 8, 9))):
        for seed, count in enumerate(wins):
            write_run(run := f"runs/{gamma}-{seed}", seed, 0.5, gamma, episodes=1)
            write_wins([[0]] * count + [[1]] * (10 - count), ["model_000004"], [0], run, "pve", teams=2)
    assert "80.0% (55.2 to 100.0)" in succeeds("summarize", "runs")
    groups = table("runs/groups")
    assert groups.filter(mode="pve-battle")["group", "win_rate", "score"].rows() == [
        ("swift, gamma 0.99", 0.8, None),
        ("swift, gamma 0.9", 0.2, None),
    ]
    assert table("runs/group_pairs")["win_rate_lead"].to_list() == [None, 0.6]
    succeeds("report", "runs", "-p", "eval_pve-battle")
    assert "Points lost" not in (page := Path("runs/report.html").read_text()) and "lead in win rate" in page
