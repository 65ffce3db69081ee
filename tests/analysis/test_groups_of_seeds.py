import re
from pathlib import Path

import numpy as np
import pytest

from analysis.figures import study_figures
from analysis.render.text_tables import as_latex, as_markdown
from analysis.results.comparisons import compare_runs
from evaluation.many_runs import spread_over
from tests.support.results import table, write_run

T_OF_THREE = 4.302653


def write_groups(**groups):
    for gamma, (name, means) in enumerate(groups.items(), 1):
        for seed, mean in enumerate(means):
            write_run(f"runs/{name}{seed}", seed, mean, gamma / 10)


def test_groups_have_the_mean_of_their_last_checkpoints_with_an_interval_over_seeds(succeeds):
    write_groups(low=[0.1, 0.45], high=[0.4, 0.5, 0.6])
    output = succeeds("summarize", "runs")
    high, low = table("runs/groups").to_dicts()
    reach = T_OF_THREE * 10 / 3**0.5
    assert (high["group"], high["seeds"], high["steps"], high["minutes"]) == ("swift, gamma 0.2", 3, 400, 4)
    assert [high[f"score{end}"] for end in ("", "_low", "_high")] == pytest.approx([50, 50 - reach, 50 + reach])
    assert high["iqm"] == pytest.approx(50)
    assert (low["score"], low["score_low"], low["iqm_low"]) == (27.5, None, None)
    assert "Too few seeds for an interval, which needs 3: swift, gamma 0.1." in output
    [pair] = table("runs/group_pairs").to_dicts()
    assert (pair["difference"], pair["improvement"]) == pytest.approx((22.5, 5 / 6))
    assert pair["difference_low"] is pair["improvement_low"] is None
    assert "swift, gamma 0.2 & pve & 3 & 50.00 (25.2 to 74.8)" in Path("runs/groups.tex").read_text()
    assert "| 0.83 (too few seeds) |" in Path("runs/group_pairs.md").read_text()


def test_runs_that_would_falsify_a_group_are_left_out_and_named(succeeds):
    write_groups(good=[0.4, 0.6])
    write_run("more/short", 2, 0.1, 0.1, updates=(2,))
    write_run("more/twin", 1, 0.1, 0.1)
    write_run("more/replaced", 3, 0.1, 0.1, hashes={"model_000004": "0" * 64})
    Path("more/replaced/model_000004.pt").write_text("other weights")
    write_run("more/timed", 4, 0.1, 0.1, updates=(2,), minutes=2)
    write_run("more/other_game", 5, 0.2, 0.1, env={"num_npcs": 3})
    output = succeeds("summarize", "runs", "more", "runs/good0")
    assert table("runs/groups")["group", "mode", "seeds", "score"].rows() == [
        ("swift", "pve (1)", 2, 50),
        ("swift, max_minutes 2", "pve (1)", 1, 10),
        ("swift", "pve (2)", 1, 20),
    ]
    for reason in (
        "short (scored at 200 steps",
        "twin (it has the settings and the seed of good1",
        "have changed since",
    ):
        assert reason in output


def test_a_task_that_one_run_never_drew_is_unknown_for_its_group(succeeds):
    write_groups(a=[0.6, 0.6], b=[0.3])
    write_run("runs/a2", 2, 0.6, 0.1, never=[("model_000004", 0)])
    assert "never drawn for swift, gamma 0.1" in succeeds("summarize", "runs")
    assert table("runs/groups")["score", "score_unknown", "iqm"].row(0) == pytest.approx((50, 100 / 6, None))
    assert table("runs/group_pairs")["difference", "improvement"].row(0) == (None, None)


def test_too_few_lives_on_a_task_give_a_score_but_no_iqm(succeeds):
    write_run("runs/a", 1, 0.5, episodes=4, deal_tasks=True)
    assert "need 5 lives of each run on every pve task. -n 11 would do" in succeeds("summarize", "runs")
    assert table("runs/groups")["score", "iqm"].row(0) == (50, None)


def test_the_cost_of_wrong_tasks_is_taken_run_by_run(succeeds):
    write_groups(a=[0.2, 0.5, 0.8])
    for seed, mean in enumerate([0.11, 0.4, 0.69]):
        write_run(f"runs/a{seed}", seed, mean, 0.1, wrong_tasks=True)
    succeeds("summarize", "runs")
    true = table("runs/groups").filter(mode="pve")["score", "wrong_tasks_score", "wrong_tasks_drop_low"]
    assert true.rows() == [pytest.approx((50, 40, 10 - T_OF_THREE / 3**0.5))]


def test_curves_show_each_run_and_the_mean_by_steps_and_by_time():
    write_groups(a=[0.4, 0.5, 0.6])
    [comparison], _ = compare_runs(sorted(Path("runs").iterdir()))
    for by_time, ends in ((False, (200, 400)), (True, (2, 4))):
        *runs, mean = study_figures.score_curves(comparison.groups, by_time).axes[0].lines
        assert [line.get_ydata()[-1] for line in runs] == pytest.approx([40, 50, 60])
        np.testing.assert_allclose(mean.get_xydata()[[0, -1]], [(ends[0], 25), (ends[1], 50)])
    [profile] = study_figures.performance_profiles(comparison.groups).axes[0].lines
    assert profile.get_ydata()[[30, 45, 55, 70]] == pytest.approx([100, 200 / 3, 100 / 3, 0])


def test_what_cannot_be_compared_is_refused(refuses):
    write_groups(a=[0.5])
    Path("policies").mkdir()
    assert "Evaluate first" in refuses("summarize", "runs", "-p", "other")
    assert "neither a run nor a folder of runs" in refuses("summarize", "runs", "policies")
    assert "compared in pve" in refuses("evaluate", "runs", "pvp")
    assert "no training seeds" in refuses("evaluate", "runs", "pve", "--yardstick", "random")
    assert "has a policy file yet" in refuses("evaluate", "runs", "pve")
    assert "for a folder of runs" in refuses("evaluate", "policies", "pve", "--checkpoints", 2)


def test_checkpoints_are_spread_evenly_and_end_with_the_last():
    assert [spread_over(range(1, 10), count) for count in (1, 3, 20)] == [[9], [3, 6, 9], list(range(1, 10))]


def test_names_stay_text_in_latex_and_markdown():
    content = (["name", "x"], [["[a_b] & 5%\n\\input{x} | <i>$", "-1.0 ± 2"]])
    assert as_latex(content).splitlines()[4] == (
        r"{[}a\_b] \& 5\% \textbackslash{}input\{x\} \textbar{} \textless{}i\textgreater{}\$ & $-$1.0 $\pm$ 2 \\"
    )
    row = as_markdown(content).splitlines()[2]
    assert row == r"| \[a\_b\] \& 5% \\input{x} \| \<i\>\$ | -1.0 ± 2 |"
    assert len(re.findall(r"(?<!\\)\|", row)) == 3
