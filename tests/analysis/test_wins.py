"""The figures of games that are played to win, from result files with chosen winners."""

import codecs
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import nmmo_lab
from analysis.statistics.wins import confidence_of_lead, win_interval
from tests.helpers import reference
from tests.support.results import around, table, write_match, write_run
from tests.support.wins import write_wins


def test_undecided_episodes_shared_wins_and_unequal_teams_are_accounted_for(succeeds):
    write_wins(winners=[[0], [2], [1], [], [0, 1]], policies=["a", "b"], owners=[0, 1, 0])
    output = succeeds("summarize", ".")

    board = table("win_rates")
    assert board["policy_name", "episodes", "undecided", "wins", "win_rate"].rows() == [
        ("b", 5, 1, 1.5, 0.3),  # It comes first, since it has more wins for each of its teams.
        ("a", 5, 1, 2.5, 0.5),
    ]
    assert board["chance"].to_list() == pytest.approx([0.8 / 3, 1.6 / 3], abs=1e-6)
    assert "some policies held more teams" in output

    meta_scores = json.loads(Path("eval_pvp-battle_1.json").read_text())
    assert meta_scores[:3] == [{"a": 8, "b": 0}, {"a": 8, "b": 0}, {"a": 0, "b": 16}]
    assert not list(Path().glob("score*"))
    assert not Path("leaderboard.tsv").exists()


@pytest.mark.parametrize(("wins", "episodes"), [(0, 1), (0, 8), (3, 10), (8, 8), (120, 200)])
def test_intervals_and_confidence_are_the_exact_binomial_ones(wins, episodes):
    assert win_interval(wins, episodes) == pytest.approx(stats.binomtest(wins, episodes).proportion_ci())

    leads = np.repeat([1.0, -1.0, 0.0], [wins, episodes - wins, 7])  # Seven ties must change nothing.
    one_sided_p = stats.binomtest(wins, episodes, 0.4, "greater").pvalue
    assert confidence_of_lead(leads, team_fraction=0.4) == pytest.approx(max(1 - 2 * one_sided_p, 0.5))


def test_task_scores_and_win_rates_in_one_folder_stay_apart():
    write_wins(winners=[[0], [0], [1]], policies=["a", "b"], owners=[0, 1])
    write_match({"a": around(0.3), "b": around(0.5)}, episodes=2)
    board = nmmo_lab.summarize(".")

    has_figures = board.select("mode", pl.col("score", "win_rate").is_not_null())
    assert set(has_figures.rows()) == {("pvp", True, False), ("pvp-battle", False, True)}
    assert set(table("score_summary")["mode"]) == {"pvp"}


def test_a_json_file_without_its_own_parquet_file_gives_no_win_rate(succeeds):
    write_wins(winners=[[0], [0]], policies=["a", "b"], owners=[0, 1])
    other_scores = b'\r\n[{"a": 0, "b": 16}, {"a": 1, "b": 1}]\r\n'
    Path("eval_pvp-battle_1.json").write_bytes(codecs.BOM_UTF8 + other_scores)

    assert "not from the same evaluation" in succeeds("summarize", ".")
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

    team_battle = [1060.1, 1036.6, 1027.7, 1005.2, 991.0, 986.2, 951.1, 942.1]
    king_of_the_hill = [1036.3, 1024.8, 1015.7, 996.9, 992.2, 990.9, 975.7, 967.5]
    assert board["elo"].round(1).to_list() == team_battle + king_of_the_hill
    assert board["policy_name"][0] == "general_400m"
    assert board["policy_name"][len(team_battle)] == "general_300m"


def test_runs_are_compared_by_their_win_rate_against_the_opponent(succeeds):
    for gamma, wins_by_seed in ((0.9, [1, 2, 3]), (0.99, [7, 8, 9])):
        for seed, wins in enumerate(wins_by_seed):
            run = f"runs/{gamma}-{seed}"
            write_run(run, seed, progress=0.5, gamma=gamma, episodes=1)
            winners = [[0]] * wins + [[1]] * (10 - wins)
            write_wins(winners, policies=["model_000004"], owners=[0], folder=run, mode="pve", num_teams=2)

    assert "80.0% (55.2 to 100.0)" in succeeds("summarize", "runs")
    assert table("runs/groups").filter(mode="pve-battle")["group", "win_rate", "score"].rows() == [
        ("swift, gamma 0.99", 0.8, None),
        ("swift, gamma 0.9", 0.2, None),
    ]
    assert table("runs/group_pairs")["win_rate_lead"].to_list() == [None, 0.6]

    succeeds("report", "runs", "-p", "eval_pve-battle")
    page = Path("runs/report.html").read_text()
    assert "lead in win rate" in page
    assert "Points lost" not in page


def test_in_pve_only_the_matches_against_the_opponent_are_listed(succeeds):
    """a and b each held one of two teams in episodes of their own, and the opponent held the other."""
    write_wins(winners=[[0]] * 8 + [[2]] * 2, policies=["a", "b"], owners=[0, 1], mode="pve", num_teams=2)
    succeeds("summarize", ".")
    pairs = table("win_pairs")
    assert pairs["policy_name", "opponent", "episodes", "wins", "opponent_wins"].rows() == [
        ("a", "tactician (opponent)", 10, 8, 2),
        ("tactician (opponent)", "b", 10, 10, 0),
    ]
    assert pairs["chance_better"][1] > 0.99
