import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from evaluation.scoring import category_and_weight
from tests.helpers import HELDOUT, ROOT, reference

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


def test_scores_by_hand_are_means_of_means(succeeds):
    Path("eval_pve_1.json").write_text(
        json.dumps({"p": {"length": [10, 20, 30, 40], TICKS: [0.1, 0.2, 0.6], KILLS: [0.9]}})
    )
    assert "score of p is incomplete" in succeeds("summarize", ".")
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
    ["", "{", "[]", "{}", '{"p": 3}', '{"p": {"length": []}}', '{"p": {"length": ["x"]}}', '{"p": {"length": [NaN]}}'],
)
def test_a_broken_result_file_is_named(refuses, content):
    Path("eval_pvp_1.json").write_text(content)
    assert "eval_pvp_1.json" in refuses("summarize", ".")
    assert not list(Path().glob("*.tsv"))


def test_a_folder_without_results_is_named(refuses):
    assert "no result files named eval_*.json" in refuses("summarize", ".")
