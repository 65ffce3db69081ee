import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.definitions import make_task
from evaluation.formats.episode_files import PROVENANCE_KEY, read_episodes
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import write_results
from evaluation.settings import evaluation_env
from nmmo_sim.tasks.definition import Task
from tests.helpers import HELDOUT, SAMPLES
from tests.support.results import around, match_episodes, table, write_match

LOW, HIGH = {"a": around(0.2), "b": around(0.1)}, {"a": around(0.8), "b": around(0.7)}


def live(ticks, **fields):
    return [Task("Live", {}, make_task("TickGE", num_tick=ticks).goal, **fields)]


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ({"tasks": live(50)}, {"tasks": live(500)}, "another goal under one name (Task_Live_"),
        ({"tasks": live(50)}, {"tasks": live(50, weight=2)}, "other sampling weights"),
        ({"tasks": live(50)}, {"tasks": live(50, category="own")}, "other weights in the score"),
        ({}, {"tasks": HELDOUT.tasks[:9]}, "other tasks"),
        ({}, {"env": {"map_size": 80}}, "another game (map_size 128 and 80)"),
        ({}, {"wrong_tasks": True}, "another game (wrong_tasks None and True)"),
        ({"hashes": {"a": "1"}}, {"hashes": {"a": "2"}}, "another policy file under one name (a)"),
        ({}, {"progress_of": {"a": around(0.8), "c": around(0.7)}}, "another pool (only one has b, c)"),
    ],
)
def test_unlike_results_are_shown_apart(succeeds, first, second, reason):
    for seed, options in enumerate([first, {"progress_of": HIGH} | second, first], 1):
        write_match(**{"progress_of": LOW, "seed": seed, "episodes": 3} | options)
    output = succeeds("summarize", ".")
    assert f"pvp (2) is eval_pvp_2.json. Against pvp (1), it has {reason}" in output
    assert "cannot be checked" not in output
    assert table("leaderboard")["mode", "seeds"].rows() == [("pvp (1)", 2)] * 2 + [("pvp (2)", 1)] * 2
    summary = table("score_summary")
    assert summary["mode"].to_list() == ["pvp (1)"] * 2 + ["pvp (2)"] * 2
    assert summary["task_progress"].to_list() == pytest.approx([0.2, 0.1, 0.8, 0.7], abs=0.09)
    assert table("head_to_head")["mode", "rounds"].rows() == [("pvp (1)", 6), ("pvp (2)", 3)]


def test_in_pve_other_policies_are_no_other_pool(succeeds):
    write_match(LOW, 1, mode="pve")
    write_match({"a": around(0.2), "c": around(0.7)}, 2, mode="pve", env={"task_size": 64})
    assert "apart" not in succeeds("summarize", ".")
    assert table("leaderboard")["policy_name", "seeds"].rows() == [("c", 1), ("a", 2), ("b", 1)]
    assert table("head_to_head")["policy_name", "opponent", "rounds"].rows() == [("c", "a", 12), ("a", "b", 12)]


def test_json_files_alone_are_told_apart_by_pool_and_tasks_and_the_rest_is_said_once(succeeds):
    write_match(LOW, 1)
    write_match(LOW, 2)
    write_match({"a": around(0.8)}, 3)
    write_match(LOW, 4, tasks=live(50))
    for path in Path().glob("*.parquet"):
        path.unlink()
    output = succeeds("summarize", ".")
    assert output.count("cannot be checked") == 1
    assert "Without a Parquet file, the goals, game and policy files" in output
    groups = table("score_by_seed")["mode", "seed"].unique().sort("seed").rows()
    assert groups == [("pvp (1)", 1), ("pvp (1)", 2), ("pvp (2)", 3), ("pvp (3)", 4)]


def test_a_file_that_records_little_does_not_join_two_unlike_ones(succeeds):
    for seed in (1, 2, 3):
        write_match(LOW, seed, hashes={"a": str(seed)})
    Path("eval_pvp_1.parquet").unlink()
    succeeds("summarize", ".")
    assert table("score_by_seed").filter(policy_name="a")["mode"].to_list() == ["pvp (1)", "pvp (1)", "pvp (2)"]


def test_results_without_the_record_are_compared_by_what_they_did_store(succeeds):
    facts = {"mode": "pvp", "tasks": "live50.yaml", "env": {"map_size": 128}}
    for seed, change in enumerate([{}, {}, {"tasks": "live500.yaml"}, {"env": {"map_size": 80}}], 1):
        older = replace(match_episodes(LOW, seed, tasks=live(50)), facts=facts | change, provenance=None)
        write_results(Path(f"eval_pvp_{seed}.json"), older)
    output = succeeds("summarize", ".")
    assert "another task file (live50.yaml and live500.yaml)" in output
    assert "another game (map_size 128 and 80)" in output
    assert output.count("Without a record of provenance, the goals of") == 1
    assert table("leaderboard").filter(policy_name="a")["seeds"].to_list() == [2, 1, 1]


def test_the_identity_follows_what_is_played_and_not_the_versions():
    def of(tasks, digest="1", **env):
        return Provenance.of("pve", {"a": digest}, tasks, evaluation_env("pve").model_copy(update=env))

    first = of(live(50))
    others = [of(live(500)), of(live(50), "2"), of(live(50), num_npcs=0), of(live(50, weight=3))]
    assert len({record.identity() for record in [first, *others]}) == 5
    assert first.model_copy(update={"versions": {"nmmo-lab": "9"}}).identity() == first.identity()
    assert Provenance.model_validate_json(first.model_dump_json()).identity() == first.identity()


def test_a_goal_that_is_code_is_known_by_its_file():
    records = []
    for folder, limit in (("one", 50), ("same", 50), ("other", 500)):
        Path(folder).mkdir()
        code = f"LIMIT = {limit}\ndef live(agents):\n    return agents.tick / LIMIT\ntasks = [{{'predicate': live}}]\n"
        Path(folder, "goals.py").write_text(code)
        records.append(Provenance.of("pve", {}, load_curriculum(f"{folder}/goals.py").tasks, evaluation_env("pve")))
    assert not records[0].differences(records[1])
    assert "another goal" in records[0].differences(records[2])[0]


def test_a_version_1_record_opens_and_a_later_one_is_refused(succeeds, refuses):
    shutil.copytree(SAMPLES / "provenance_v1", ".", dirs_exist_ok=True)
    record = read_episodes(path := Path("eval_pve_1.parquet")).provenance
    assert record.goals == {"Task_Live_()_reward_to:agent": {"TickGE": {"num_tick": 50}}}
    assert not record.differences(Provenance.of("pve", {"random": ""}, live(50), evaluation_env("pve")))
    assert "cannot be checked" not in succeeds("summarize", ".")
    metadata = {key: text for key, text in pl.read_parquet_metadata(path).items() if key.startswith("nmmo-lab")}
    pl.read_parquet(path.read_bytes()).write_parquet(
        path, metadata=metadata | {PROVENANCE_KEY: json.dumps({"version": 2})}
    )
    assert "has version 2" in refuses("summarize", ".")
