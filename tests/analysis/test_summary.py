"""Summarizing a folder of results: upstream's five tables, the tasks' weights, and awkward or broken files."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from curriculum_generation.definitions import make_task
from evaluation.formats.result_files import write_results
from evaluation.protocol.scoring import category_and_weight, scoring_weights, upstream_weight
from tests.helpers import HELDOUT, ROOT, reference
from tests.support.results import around, exactly, match_episodes, table, write_match

# These are the keys of two held-out tasks in a result file. The first is worth 100 / 6 points, and the second 100 / 18.
SURVIVE = f"curriculum/{HELDOUT.tasks[0].name}"
KILL = f"curriculum/{HELDOUT.tasks[1].name}"


def write_json(name, content):
    Path(name).write_text(json.dumps(content))


def test_the_five_tables_equal_upstreams(succeeds):
    for path in reference("results").glob("*.json"):
        shutil.copy(path, ".")
    output = succeeds("summarize", ".")

    expected = sorted(reference("results", "expected").iterdir())
    assert len(expected) == 5
    for path in expected:
        assert Path(path.name).read_text() == path.read_text(), path.name
    assert output.index("\nyaofeng_200M  ") < output.index("33.47") < output.index("\nyaofeng_100M  ")


@pytest.mark.slow
def test_the_script_with_upstreams_name_summarizes():
    write_json("eval_pvp_1.json", {"my_policy": {"length": [40], SURVIVE: [0.6]}})
    output = subprocess.check_output([sys.executable, ROOT / "analysis" / "proc_eval_result.py", "."], text=True)
    assert "my_policy" in output
    assert table("score_summary")["weighted_score"].item() == 10


def test_the_held_out_weights_add_up_to_100():
    weights = [weight for _, weight in (category_and_weight(task.name) for task in HELDOUT.tasks)]
    assert sum(weights) == pytest.approx(100)
    assert category_and_weight("Task_CanSeeTile_(tile_type:Ore)_reward_to:agent") == ("etc", 0)


def test_the_competitions_weights_go_to_its_own_tasks_and_not_to_their_namesakes():
    survive = HELDOUT.tasks[0]
    same_predicate = make_task("TickGE", num_tick=9)
    same_name = replace(survive, goal=same_predicate.goal)
    weights = scoring_weights([survive, same_predicate])
    assert list(weights.values()) == [("survival", pytest.approx(100 / 6)), ("etc", 0)]
    assert list(scoring_weights([same_name]).values()) == [("etc", 0)]


@pytest.mark.parametrize("stored", ["today", "by release 0.1", "as JSON alone"])
def test_no_score_is_over_100(succeeds, stored):
    """By their names, upstream would give each of these eight tasks a sixth of 100 points."""
    tasks = [make_task("TickGE", num_tick=ticks) for ticks in range(2, 10)]
    episodes = match_episodes({"p": exactly(1)}, tasks=tasks)
    if stored != "today":
        weights_by_name = {task.name: upstream_weight(task.name) for task in tasks}
        episodes = replace(episodes, weights=weights_by_name, provenance=None)
    write_results(Path("eval_pvp_1.json"), episodes)
    if stored == "as JSON alone":
        Path("eval_pvp_1.parquet").unlink()

    assert "all count the same" in succeeds("summarize", ".")
    assert table("leaderboard")["score"].item() == 100
    assert table("score_summary")["task_progress", "weighted_score"].row(0) == (1, 0)


def test_upstreams_file_of_other_tasks_gets_upstreams_table_and_the_difference_is_named(succeeds):
    earn_gold = f"curriculum/{make_task('EarnGold', amount=50).name}"
    write_json("eval_pve_1.json", {"p": {"length": [1, 2], SURVIVE: [0.6], earn_gold: [0.3]}})
    output = succeeds("summarize", ".")
    assert "by the words in their names" in output
    assert "The highest pve score is 16.7" in output
    assert table("score_summary")["weighted_score"].item() == 11
    assert table("leaderboard")["score"].item() == 10


@pytest.mark.parametrize("empty", [{}, {"length": [], SURVIVE: []}])
def test_a_policy_that_never_played_is_skipped(succeeds, empty):
    write_json("eval_pvp_1.json", {"p": {"length": [40], SURVIVE: [0.6]}, "learner": empty})
    succeeds("summarize", ".")
    assert table("score_summary")["policy_name", "weighted_score"].rows() == [("p", 10)]


def test_a_name_that_a_spreadsheet_would_compute_stays_text_in_every_table(succeeds):
    tasks = [make_task("TickGE", num_tick=9), replace(make_task("TickGE", num_tick=8), category="=A1")]
    policies = dict.fromkeys(["=1+1", "+a", "-lr3", "@b", "c=d"], around(0.5))
    for seed in (1, 2):
        write_match(policies, seed, tasks=tasks)
    assert "=1+1" in succeeds("summarize", ".")

    assert set(table("leaderboard")["policy_name"]) == {"'=1+1", "'+a", "'-lr3", "'@b", "c=d"}
    cells = [cell for path in Path().glob("*.tsv") for cell in path.read_text().split()]
    assert "'=A1" in cells
    assert not [cell for cell in cells if cell[0] in "=+-@"]


def test_upstreams_score_is_a_mean_over_seeds_of_means_over_lives(succeeds):
    write_json("eval_pve_1.json", {"p": {"length": [10, 20, 30, 40], SURVIVE: [0.1, 0.2, 0.6], KILL: [0.9]}})
    assert "score of p is incomplete: up to 77.8 points are unknown" in succeeds("summarize", ".")
    assert not Path("score_by_seed.tsv").exists()

    # The second file is as an editor on Windows might save it.
    second_seed = json.dumps({"p": {"length": [5], SURVIVE: [0.6], KILL: []}}, indent=1)
    Path("eval_pve_2.json").write_text(second_seed, encoding="utf-8-sig", newline="\r\n")
    succeeds("summarize", ".")
    first_score = 0.3 * 100 / 6 + 0.9 * 100 / 18
    second_score = 0.6 * 100 / 6
    assert table("score_summary").row(0) == ("p", "pve", 0.6, pytest.approx((first_score + second_score) / 2))
    assert table("score_by_seed")["length"].to_list() == [25, 5]


def test_a_prefix_may_hold_underscores_and_a_name_any_text(succeeds):
    write_json("my_long_test_12.json", {'a\t"b"': {"length": [1], SURVIVE: [1]}})
    succeeds("summarize", ".", "-p", "my_long")
    assert table("score_summary")["policy_name", "mode"].row(0) == ('a\t"b"', "my_long_test")


@pytest.mark.parametrize(
    "content",
    [
        "",
        "{",
        "[]",
        "{}",
        '{"p": 3}',
        '{"p": {}}',
        '{"p": {"length": []}}',
        '{"p": {"length": [1]}}',
        '{"p": {"length": ["x"], "TASK": [1]}}',
        '{"p": {"length": [NaN], "TASK": [1]}}',
        '{"p": {"length": [null], "TASK": [1]}}',
        '{"p": {"length": [[1]], "TASK": [1]}}',
        '{"p": {"length": 7, "TASK": [1]}}',
        '{"p": {"length": [1], "TASK": [1.5]}}',
    ],
)
def test_a_broken_result_file_is_named(refuses, content):
    Path("eval_pvp_1.json").write_text(content.replace("TASK", SURVIVE))
    assert "eval_pvp_1.json" in refuses("summarize", ".")
    assert not list(Path().glob("*.tsv"))


def test_a_folder_without_results_is_named(refuses):
    assert "no result files named eval_*.json" in refuses("summarize", ".")
