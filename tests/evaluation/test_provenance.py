"""Results are averaged or ranked together only if what they recorded shows that they played alike."""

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

LOW_PROGRESS = {"a": around(0.2), "b": around(0.1)}
HIGH_PROGRESS = {"a": around(0.8), "b": around(0.7)}


def live_for(ticks, **fields):
    """Return a set of one task, whose name is the same whatever its goal."""
    return [Task("Live", {}, make_task("TickGE", num_tick=ticks).goal, **fields)]


@pytest.mark.parametrize(
    ("usual", "unlike", "reason"),
    [
        ({"tasks": live_for(50)}, {"tasks": live_for(500)}, "another goal under one name (Task_Live_"),
        ({"tasks": live_for(50)}, {"tasks": live_for(50, weight=2)}, "other sampling weights"),
        ({"tasks": live_for(50)}, {"tasks": live_for(50, category="own")}, "other weights in the score"),
        ({}, {"tasks": HELDOUT.tasks[:9]}, "other tasks"),
        ({}, {"env": {"map_size": 80}}, "another game (map_size 128 and 80)"),
        ({}, {"wrong_tasks": True}, "another game (wrong_tasks None and True)"),
        ({"hashes": {"a": "1"}}, {"hashes": {"a": "2"}}, "another policy file under one name (a)"),
        ({}, {"progress_of": {"a": around(0.8), "c": around(0.7)}}, "another pool (only one has b, c)"),
    ],
)
def test_unlike_results_are_shown_apart(succeeds, usual, unlike, reason):
    write_match(LOW_PROGRESS, seed=1, episodes=3, **usual)
    write_match(**({"progress_of": HIGH_PROGRESS} | unlike), seed=2, episodes=3)
    write_match(LOW_PROGRESS, seed=3, episodes=3, **usual)

    output = succeeds("summarize", ".")
    assert f"pvp (2) is eval_pvp_2.json. Against pvp (1), it has {reason}" in output
    assert "cannot be checked" not in output
    assert table("leaderboard")["mode", "seeds"].rows() == [("pvp (1)", 2)] * 2 + [("pvp (2)", 1)] * 2
    summary = table("score_summary")
    assert summary["mode"].to_list() == ["pvp (1)"] * 2 + ["pvp (2)"] * 2
    assert summary["task_progress"].to_list() == pytest.approx([0.2, 0.1, 0.8, 0.7], abs=0.09)
    assert table("head_to_head")["mode", "rounds"].rows() == [("pvp (1)", 6), ("pvp (2)", 3)]


def test_in_pve_results_with_other_policies_are_still_alike(succeeds):
    write_match(LOW_PROGRESS, seed=1, mode="pve")
    write_match({"a": around(0.2), "c": around(0.7)}, seed=2, mode="pve", env={"task_size": 64})
    assert "apart" not in succeeds("summarize", ".")
    assert table("leaderboard")["policy_name", "seeds"].rows() == [("c", 1), ("a", 2), ("b", 1)]
    assert table("head_to_head")["policy_name", "opponent", "rounds"].rows() == [("c", "a", 12), ("a", "b", 12)]


def test_json_files_alone_are_told_apart_by_pool_and_tasks_with_one_warning_about_the_rest(succeeds):
    write_match(LOW_PROGRESS, seed=1)
    write_match(LOW_PROGRESS, seed=2)
    write_match({"a": around(0.8)}, seed=3)
    write_match(LOW_PROGRESS, seed=4, tasks=live_for(50))
    for path in Path().glob("*.parquet"):
        path.unlink()

    output = succeeds("summarize", ".")
    assert output.count("cannot be checked") == 1
    assert "Without a Parquet file, the goals, game and policy files" in output
    groups = table("score_by_seed")["mode", "seed"].unique().sort("seed").rows()
    assert groups == [("pvp (1)", 1), ("pvp (1)", 2), ("pvp (2)", 3), ("pvp (3)", 4)]


def test_a_file_that_records_little_does_not_join_two_unlike_ones(succeeds):
    for seed in (1, 2, 3):
        write_match(LOW_PROGRESS, seed, hashes={"a": str(seed)})
    Path("eval_pvp_1.parquet").unlink()
    succeeds("summarize", ".")
    assert table("score_by_seed").filter(policy_name="a")["mode"].to_list() == ["pvp (1)", "pvp (1)", "pvp (2)"]


def test_results_without_provenance_are_compared_by_what_they_did_store(succeeds):
    facts = {"mode": "pvp", "tasks": "live50.yaml", "env": {"map_size": 128}}
    changes_by_seed = {1: {}, 2: {}, 3: {"tasks": "live500.yaml"}, 4: {"env": {"map_size": 80}}}
    for seed, changes in changes_by_seed.items():
        episodes = match_episodes(LOW_PROGRESS, seed, tasks=live_for(50))
        write_results(Path(f"eval_pvp_{seed}.json"), replace(episodes, facts=facts | changes, provenance=None))

    output = succeeds("summarize", ".")
    assert "another task file (live50.yaml and live500.yaml)" in output
    assert "another game (map_size 128 and 80)" in output
    assert output.count("Without a record of provenance, the goals of") == 1
    assert table("leaderboard").filter(policy_name="a")["seeds"].to_list() == [2, 1, 1]


def test_the_identity_follows_what_is_played_and_not_the_versions():
    def provenance_of(tasks, policy_hash="1", **env):
        return Provenance.of("pve", {"a": policy_hash}, tasks, evaluation_env("pve").model_copy(update=env))

    first = provenance_of(live_for(50))
    others = [
        provenance_of(live_for(500)),
        provenance_of(live_for(50), policy_hash="2"),
        provenance_of(live_for(50), num_npcs=0),
        provenance_of(live_for(50, weight=3)),
    ]
    assert len({record.identity() for record in [first, *others]}) == 5
    assert first.model_copy(update={"versions": {"nmmo-lab": "9"}}).identity() == first.identity()
    assert Provenance.model_validate_json(first.model_dump_json()).identity() == first.identity()


def test_a_goal_that_is_code_is_known_by_the_contents_of_its_file():
    def provenance_of_goal(folder, limit):
        Path(folder).mkdir()
        code = f"LIMIT = {limit}\ndef live(agents):\n    return agents.tick / LIMIT\ntasks = [{{'predicate': live}}]\n"
        Path(folder, "goals.py").write_text(code)
        return Provenance.of("pve", {}, load_curriculum(f"{folder}/goals.py").tasks, evaluation_env("pve"))

    first = provenance_of_goal("first", limit=50)
    assert not first.differences(provenance_of_goal("same", limit=50))
    assert "another goal" in first.differences(provenance_of_goal("other", limit=500))[0]


def test_a_version_1_record_opens_and_a_later_one_is_refused(succeeds, refuses):
    shutil.copytree(SAMPLES / "provenance_v1", ".", dirs_exist_ok=True)
    path = Path("eval_pve_1.parquet")
    record = read_episodes(path).provenance
    assert record.goals == {"Task_Live_()_reward_to:agent": {"TickGE": {"num_tick": 50}}}
    assert not record.differences(Provenance.of("pve", {"random": ""}, live_for(50), evaluation_env("pve")))
    assert "cannot be checked" not in succeeds("summarize", ".")

    metadata = {key: text for key, text in pl.read_parquet_metadata(path).items() if key.startswith("nmmo-lab")}
    metadata[PROVENANCE_KEY] = json.dumps({"version": 3})
    pl.read_parquet(path.read_bytes()).write_parquet(path, metadata=metadata)
    assert "has version 3" in refuses("summarize", ".")
