"""Which runs a summary pools and ranks, given their histories, and what that costs."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from analysis.figures.learning_curves import group_into_lines
from analysis.results.runs import group_by_settings, read_run
from nmmo_common import likeness
from nmmo_common.likeness import UNKNOWN
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.config.files import resolved_config
from reinforcement_learning.history.facts import compare_trainings
from reinforcement_learning.history.grouping import group_alike
from tests.helpers import ONE_UPDATE, ROOT, train
from tests.support.results import STEPS_PER_UPDATE, exactly, table, write_match, write_run


def give_history(run, *stretches, version="1.0", timed_stops=()):
    """Give a made-up run a history. Each stretch is its first update, and the facts that differ from the config's."""
    facts = read_run(Path(run)).history.stretches[0].facts | {"hash.run.curriculum": "0000", "ranks": 1}
    written = [
        {"update": update, "agent_step": update * STEPS_PER_UPDATE, "nmmo_lab": version, "facts": facts | changes}
        for update, changes in stretches or [(0, {})]
    ]
    stops = [dict(zip(("began", "ended", "minutes"), stop, strict=True)) for stop in timed_stops]
    Path(run, "history.json").write_text(json.dumps({"version": 1, "stretches": written, "timed_stops": stops}))


def names_of(*flags_of_runs):
    """Return the names of the groups of runs with these flags, from their config files alone."""
    runs = []
    for index, flags in enumerate(flags_of_runs):
        folder = Path(f"run{index}")
        folder.mkdir(exist_ok=True)
        (folder / "config.yaml").write_text(
            resolved_config(request_from_flags(["-a", "swift", *flags.split()]).settings)
        )
        runs.append(read_run(folder))
    return list(group_by_settings(runs))


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["", "--train.envs-per-worker 2", "--env.map-force-generation"], ["swift"]),
        (["", "--learner qmix"], ["swift, learner ppo", "swift, learner qmix"]),
        (["", "--game king_of_the_hill"], ["swift, game tasks", "swift, game king_of_the_hill"]),
        (["", "--rule NPC_LEVEL_MAX=3"], ["swift", "swift, NPC_LEVEL_MAX 3"]),
        (["", "--policy.hidden-size 32"], ["swift, hidden_size 64", "swift, hidden_size 32"]),
        (
            ["", "--learner qmix", "--learner qmix --qmix.mixer-size 8"],
            ["swift, learner ppo", "swift, learner qmix, mixer_size 32", "swift, learner qmix, mixer_size 8"],
        ),
    ],
)
def test_a_group_is_named_by_what_was_chosen_for_it(flags, names):
    assert names_of(*flags) == names


def test_every_member_of_a_group_is_like_every_other_and_known_groups_differ():
    rng = random.Random(0)
    for _ in range(200):
        hashes = rng.choice([["x", "y"], ["x", "y", UNKNOWN], [UNKNOWN]])
        choices = {"run.curriculum": "ab", "hash.run.curriculum": hashes, "train.gamma": [1, 1.0, 0.5]}
        all_facts = [{name: rng.choice(values) for name, values in choices.items()} for _ in range(6)]
        groups = group_alike(all_facts)
        assert sorted(itertools.chain(*groups)) == list(range(6))
        for first, second in itertools.combinations(range(6), 2):
            together = any(first in group and second in group for group in groups)
            alike = compare_trainings(all_facts[first], all_facts[second]).alike
            assert together == alike or (len(hashes) == 3 and alike)


def test_a_checkpoint_counts_with_the_history_up_to_its_step(succeeds):
    for seed in (1, 2):
        write_run(f"runs/s{seed}", seed, progress=0.5)
    # The second run went on with another discount after it was scored.
    give_history("runs/s1")
    give_history("runs/s2", (0, {}), (4, {"train.gamma": 0.5, "train.total_timesteps": 500}))
    with Path("runs/s2/metrics.jsonl").open("a") as file:
        file.write(json.dumps({"update": 5, "agent_step": 500, "uptime": 300}) + "\n")

    assert "as they were when they were scored: s2 (at 400 steps)" in succeeds("summarize", "runs")
    assert table("runs/groups")["group", "seeds", "steps"].rows() == [("swift", 2, 400)]


def test_a_run_without_a_history_joins_the_one_group_that_it_could_belong_to(succeeds):
    for seed in (1, 2, 3):
        write_run(f"runs/s{seed}", seed, progress=seed / 10)
    give_history("runs/s2")
    give_history("runs/s3", version="1.1")
    output = succeeds("summarize", "runs")
    assert table("runs/groups")["group", "seeds"].rows() == [("swift", 3)]
    assert "Of s1, which began before runs kept a history" in output
    assert "trained by nmmo-lab 1.0 and 1.1" in output

    give_history("runs/s3", (0, {"hash.run.curriculum": "1111"}))
    succeeds("summarize", "runs")
    names = ["swift, curriculum training (1111)", "swift, curriculum training (0000)", "swift"]
    assert table("runs/groups")["group"].to_list() == names


def test_runs_from_before_a_correction_of_their_learner_are_apart():
    for seed in (1, 2):
        write_run(f"runs/s{seed}", seed, progress=0.5)
        Path(f"runs/s{seed}/config.yaml").write_text("{agent: swift, run: {learner: qmix}}")
    give_history("runs/s2", (0, {"corrections": "replay-sampling"}))
    groups = group_by_settings([read_run(Path("runs", name)) for name in ("s1", "s2")])
    assert list(groups) == ["swift, corrections none", "swift, corrections replay-sampling"]


def test_only_a_run_that_its_time_limit_stopped_counts_as_finished_by_it(succeeds):
    for seed, name in enumerate(["old", "timed", "twice", "stopped"]):
        write_run(f"runs/{name}", seed, progress=0.5 - seed / 10, updates=(2,), minutes=2)
    write_run("runs/old_stopped", seed=9, progress=0.1, updates=(2,), minutes=600)
    assert "old_stopped (scored at 200 steps: it is unfinished)" in succeeds("summarize", "runs")

    give_history("runs/timed", timed_stops=[(0, 2, 2)])
    give_history("runs/twice", timed_stops=[(0, 1, 2), (1, 2, 2)])
    give_history("runs/stopped", timed_stops=[(0, 1, 2)])
    assert " stopped (scored at 200 steps: it is unfinished)" in succeeds("summarize", "runs")
    assert table("runs/groups")["group", "seeds"].rows() == [
        ("swift, max_minutes 2.0", 2),
        ("swift, max_minutes 4.0", 1),
    ]


def test_training_records_the_stop_by_a_time_limit(succeeds):
    succeeds(*train("run", *ONE_UPDATE))
    succeeds("train", "-n", "run")
    stops = read_run(Path("runs/run")).history.timed_stops
    assert [(stop.began, stop.ended, stop.minutes) for stop in stops] == [(0, 1, 1e-9), (1, 2, 1e-9)]


def test_a_task_that_a_group_never_drew_costs_it_no_rank(succeeds):
    write_run("runs/better", seed=1, progress=0.55, gamma=0.1, never=[("model_000004", 0)])
    write_run("runs/worse", seed=1, progress=0.5, gamma=0.2)
    succeeds("summarize", "runs")
    assert table("runs/groups")["group"].to_list() == ["swift, gamma 0.1", "swift, gamma 0.2"]


def test_runs_that_were_evaluated_on_other_episodes_are_flagged(succeeds):
    write_run("runs/a", seed=1, progress=0.5, gamma=0.1, episodes=4)
    write_run("runs/b", seed=1, progress=0.5, gamma=0.2, episodes=4)
    assert "same episodes" not in succeeds("summarize", "runs")

    Path("runs/b/eval_pve_1.json").unlink()
    write_match({"model_000004": exactly(0.5)}, seed=9, folder="runs/b", mode="pve", episodes=2)
    flag = "did not all play the same episodes: a had 4 of seed 1; b had 2 of seed 9."
    assert flag in succeeds("summarize", "runs")


def test_runs_that_were_evaluated_with_different_code_of_their_agent_are_apart(succeeds):
    for seed, code in enumerate(["aaaaaaaa", "aaaaaaaa", "bbbbbbbb"]):
        write_run(f"runs/s{seed}", seed, progress=0.5, agent_code={"model_000002": code, "model_000004": code})
        give_history(f"runs/s{seed}", (0, {"hash.agent": "aaaaaaaa"}))
    assert "than the run trained with: runs/s2/eval_pve_1.json." in succeeds("summarize", "runs")
    assert table("runs/groups")["mode", "seeds"].rows() == [("pve (1)", 2), ("pve (2)", 1)]

    edit = {"fact": "hash.agent", "was": "aaaaaaaa", "now": "bbbbbbbb", "reason": "a faster filter"}
    history = Path("runs/s0/history.json")
    history.write_text(json.dumps(json.loads(history.read_text()) | {"harmless_edits": [edit]}))
    assert "than the run trained with" not in succeeds("summarize", "runs")
    assert table("runs/groups")["mode", "seeds"].rows() == [("pve", 3)]


def test_scores_that_were_measured_in_different_ways_share_no_curve():
    for seed, measure in enumerate(["aaaa", "aaaa", "bbbb"]):
        write_run(f"runs/s{seed}", seed, progress=0.5)
        Path(f"runs/s{seed}/best.json").write_text(json.dumps({"by": "evaluation", "measure": measure}))
    runs = [read_run(path) for path in sorted(Path("runs").iterdir())]
    assert len(group_by_settings(runs)) == 1
    assert [len(members) for members in group_into_lines(runs).values()] == [2, 1]


def test_the_work_of_a_summary_is_linear_unless_all_pairs_are_asked_for(succeeds):
    def comparisons_and_pairs(*flags):
        calls = []

        def count(frame, event, argument):
            if event == "call" and frame.f_code is likeness.compare.__code__:
                calls.append(event)

        sys.setprofile(count)
        try:
            succeeds("summarize", "runs", *flags)
        finally:
            sys.setprofile(None)
        return len(calls), len(table("runs/group_pairs"))

    def add_runs(numbers):
        for number in numbers:
            shutil.copytree("model", f"runs/r{number}")
            give_history(f"runs/r{number}", (0, {"train.gamma": number / 100}))

    write_run("model", seed=1, progress=0.5, episodes=1, updates=(4,))
    add_runs(range(13))
    comparisons, pairs = comparisons_and_pairs()
    assert pairs == 12 + 11
    succeeds("summarize", "runs", "--all-pairs")
    assert len(table("runs/group_pairs")) == 13 * 12 // 2

    add_runs(range(13, 26))
    more_comparisons, more_pairs = comparisons_and_pairs()
    assert more_pairs == 25 + 24
    assert more_comparisons <= 2.2 * comparisons


@pytest.mark.skipif(sys.platform != "linux", reason="it takes root's rights away with setpriv")
@pytest.mark.slow
def test_status_and_summarize_print_their_tables_for_a_read_only_folder():
    write_run("runs/a", seed=1, progress=0.5)
    metrics = Path("runs/a/metrics.jsonl")
    metrics.write_text(metrics.read_text().replace("}", ', "SPS": 1}'))
    training = FileLock("runs/a/.lock")
    training.acquire()
    for path in [Path("runs"), *Path("runs").rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)

    # Root may write anywhere, unless it gives up the rights that override a file's mode.
    without_rights = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    assert subprocess.run([*without_rights, "touch", "runs/new"], capture_output=True).returncode

    def output_of(*arguments):
        command = [*without_rights, sys.executable, "-m", "nmmo_lab", *arguments]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "a  training  100%" in output_of("status")
    training.release()
    assert "a  finished  100%" in output_of("status")
    assert "50.00" in output_of("summarize", "runs")
