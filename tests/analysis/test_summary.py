import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from curriculum_generation.definitions import make_task
from evaluation.formats.result_files import write_results
from evaluation.protocol.scoring import category_and_weight, scoring_weights, upstream_weight
from tests.helpers import HELDOUT, ROOT, reference
from tests.support.results import around, match_episodes, table, write_match

TICKS, KILLS = (f"curriculum/{task.name}" for task in HELDOUT.tasks[:2])


def test_the_five_tables_equal_upstreams():
    for path in reference("results").glob("*.json"):
        shutil.copy(path, ".")
    printed = subprocess.check_output([sys.executable, ROOT / "analysis" / "proc_eval_result.py", "."], text=True)
    expected = sorted(reference("results", "expected").iterdir())
    assert len(expected) == 5
    for path in expected:
        assert Path(path.name).read_text() == path.read_text(), path.name
    assert printed.index("yaofeng_200M") < printed.index("33.47") < printed.index("yaofeng_100M")


def test_the_held_out_weights_add_up_to_100():
    assert sum(category_and_weight(task.name)[1] for task in HELDOUT.tasks) == pytest.approx(100)
    assert category_and_weight("Task_CanSeeTile_(tile_type:Ore)_reward_to:agent") == ("etc", 0)


def test_the_competitions_weights_go_to_its_own_tasks_and_not_to_their_namesakes():
    survive, sooner = HELDOUT.tasks[0], make_task("TickGE", num_tick=9)
    assert list(scoring_weights([survive, sooner]).values()) == [("survival", pytest.approx(100 / 6)), ("etc", 0)]
    assert list(scoring_weights([replace(survive, goal=sooner.goal)]).values()) == [("etc", 0)]


@pytest.mark.parametrize("stored", ["today", "by release 0.1", "as JSON alone"])
def test_no_score_is_over_100(succeeds, stored):
    tasks = [make_task("TickGE", num_tick=ticks) for ticks in range(2, 10)]
    episodes = match_episodes({"p": lambda rng, shape: 1}, tasks=tasks)
    if stored != "today":
        episodes = replace(episodes, weights={t.name: upstream_weight(t.name) for t in tasks}, provenance=None)
    write_results(Path("eval_pvp_1.json"), episodes)
    if stored == "as JSON alone":
        Path("eval_pvp_1.parquet").unlink()
    assert "all count the same" in succeeds("summarize", ".")
    assert table("leaderboard")["score"].item() == 100
    assert table("score_summary")["task_progress", "weighted_score"].row(0) == (1, 0)


def test_upstreams_file_of_other_tasks_gets_upstreams_table_and_the_difference_is_named(succeeds):
    gold = f"curriculum/{make_task('EarnGold', amount=50).name}"
    Path("eval_pve_1.json").write_text(json.dumps({"p": {"length": [1, 2], TICKS: [0.6], gold: [0.3]}}))
    output = succeeds("summarize", ".")
    assert "by the words in their names" in output
    assert "The highest pve score is 16.7" in output
    assert (table("score_summary")["weighted_score"].item(), table("leaderboard")["score"].item()) == (11, 10)


@pytest.mark.parametrize("empty", [{}, {"length": [], TICKS: []}])
def test_a_policy_that_never_played_is_skipped(succeeds, empty):
    Path("eval_pvp_1.json").write_text(json.dumps({"p": {"length": [40], TICKS: [0.6]}, "learner": empty}))
    succeeds("summarize", ".")
    assert table("score_summary")["policy_name", "weighted_score"].rows() == [("p", 10)]


def test_a_name_that_a_spreadsheet_would_compute_stays_text_in_every_table(succeeds):
    tasks = [make_task("TickGE", num_tick=9), replace(make_task("TickGE", num_tick=8), category="=A1")]
    for seed in (1, 2):
        write_match({name: around(0.5) for name in ("=1+1", "+a", "-lr3", "@b", "c=d")}, seed, tasks=tasks)
    assert "=1+1" in succeeds("summarize", ".")
    assert set(table("leaderboard")["policy_name"]) == {"'=1+1", "'+a", "'-lr3", "'@b", "c=d"}
    cells = [cell for path in Path().glob("*.tsv") for cell in path.read_text().split()]
    assert "'=A1" in cells
    assert not [cell for cell in cells if cell[0] in "=+-@"]


def test_scores_by_hand_are_means_of_means(succeeds):
    Path("eval_pve_1.json").write_text(
        json.dumps({"p": {"length": [10, 20, 30, 40], TICKS: [0.1, 0.2, 0.6], KILLS: [0.9]}})
    )
    assert "score of p is incomplete: up to 77.8 points are unknown" in succeeds("summarize", ".")
    assert not Path("score_by_seed.tsv").exists()
    second = json.dumps({"p": {"length": [5], TICKS: [0.6], KILLS: []}}, indent=1)
    Path("eval_pve_2.json").write_text(second, encoding="utf-8-sig", newline="\r\n")
    succeeds("summarize", ".")
    score = ((0.3 * 100 / 6 + 0.9 * 100 / 18) + 0.6 * 100 / 6) / 2
    assert pl.read_csv("score_summary.tsv", separator="\t").row(0) == ("p", "pve", 0.6, pytest.approx(score))
    assert pl.read_csv("score_by_seed.tsv", separator="\t")["length"].to_list() == [25, 5]


def test_a_prefix_may_hold_underscores_and_a_name_any_text(succeeds):
    Path("my_long_test_12.json").write_text(json.dumps({'a\t"b"': {"length": [1], TICKS: [1]}}))
    succeeds("summarize", ".", "-p", "my_long")
    assert pl.read_csv("score_summary.tsv", separator="\t").row(0)[:2] == ('a\t"b"', "my_long_test")


@pytest.mark.parametrize(
    "content",
    [
        *("", "{", "[]", "{}", '{"p": 3}', '{"p": {}}', '{"p": {"length": []}}', '{"p": {"length": [1]}}'),
        *(f'{{"p": {{"length": {bad}, "{TICKS}": [1]}}}}' for bad in ('["x"]', "[NaN]", "[null]", "[[1]]", "7")),
        f'{{"p": {{"length": [1], "{TICKS}": [1.5]}}}}',
    ],
)
def test_a_broken_result_file_is_named(refuses, content):
    Path("eval_pvp_1.json").write_text(content)
    assert "eval_pvp_1.json" in refuses("summarize", ".")
    assert not list(Path().glob("*.tsv"))


def test_a_folder_without_results_is_named(refuses):
    assert "no result files named eval_*.json" in refuses("summarize", ".")
