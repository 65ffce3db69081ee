"""The command `evaluate`: the files that it writes, and what happens when it is disturbed."""

import errno
import hashlib
import itertools
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from agent_zoo.core.policies.policy_file import save_policy
from evaluation import running
from evaluation.formats import unfinished
from evaluation.formats.episode_files import read_episodes
from evaluation.playing import venue
from evaluation.request import EvaluationRequest
from evaluation.settings import evaluation_env
from tests.evaluation.support import env_flags, folder_contents, read_json, rerun_until_finished, send_sigterm_every
from tests.helpers import HELDOUT, make_policy


@pytest.fixture
def policies():
    """Give a folder of two policies, with awkward names and with two other files that end in .pt."""
    folder = Path("my pölicies")
    folder.mkdir()
    save_policy(make_policy("takeru"), folder / "a [red].pt")
    save_policy(make_policy("hybrid", width=12, layers=1, task_width=24), folder / "b.pt")
    (folder / "trainer_state.pt").write_text("not a policy")
    (folder / "._b.pt").write_text("left by macOS")
    return folder


@pytest.mark.parametrize(
    "length_flags",
    [("--env.max-episode-length", 12, "--save-file-prefix", "eval_pvp"), pytest.param((), marks=pytest.mark.slow)],
    ids=["before anybody dies", "to the end"],
)
def test_pvp_writes_a_file_of_whole_episodes_for_each_repeat(succeeds, policies, length_flags):
    save_policy(make_policy("neurips23_start_kit", layers=2), policies / "c.v2.pt")
    output = succeeds("evaluate", policies, "pvp", "-n", 3, "-r", 2, "-s", 7, *length_flags)
    assert "pvp seed 8: 100%" in output
    results = read_json(policies / "eval_pvp_7.json")
    assert results != read_json(policies / "eval_pvp_8.json")
    assert list(results) == ["a [red]", "b", "c.v2"]

    task_keys = [f"curriculum/{task.name}" for task in HELDOUT.tasks]
    for record in results.values():
        lifespans = record.pop("length")
        progress = [value for values in record.values() for value in values]
        assert len(lifespans) == len(progress) == 128
        assert record.keys() <= set(task_keys)
        assert all(0 <= value <= 1 for value in progress)
        # The first task is to live for 1,024 ticks, so progress on it tells the lifespan.
        assert {round(value * 1024) for value in record.get(task_keys[0], [])} <= set(lifespans)
    assert "a [red]" in succeeds("summarize", policies)


@pytest.mark.parametrize("vectorization", ["serial", pytest.param("multiprocessing", marks=pytest.mark.slow)])
def test_pve_gives_each_policy_all_seats_and_keeps_an_earlier_result(succeeds, policies, vectorization):
    evaluate = ("evaluate", policies, "pve", "-n", 1, "--save-file-prefix", "my_test")
    if vectorization == "serial":  # The slow case plays whole episodes, in which agents die.
        evaluate += ("--env.max-episode-length", 10)
    succeeds(*evaluate)
    both = read_json(policies / "my_test_1.json")
    assert [len(record["length"]) for record in both.values()] == [128, 128]

    (policies / "a [red].pt").unlink()
    assert "kept as my_test_1.json.1.bak" in succeeds(*evaluate, "--vectorization", vectorization)
    assert read_json(policies / "my_test_1.json") == {"b": both["b"]}
    assert read_json(policies / "my_test_1.json.1.bak") == both


def test_the_parquet_file_has_a_row_for_each_life_and_says_how_it_was_played(succeeds, policies):
    succeeds("evaluate", policies, "pvp", "-n", 2, "--yardstick", "random")
    parquet = policies / "eval_pvp_1.parquet"

    rows = pl.read_parquet(parquet)
    assert rows.columns[:6] == ["policy", "policy_hash", "seed", "episode", "map", "seat"]
    assert rows.columns[6:10] == ["task", "progress", "lifespan", "cause_of_death"]
    assert rows["won"].is_null().all()
    assert sorted(rows["episode", "seat"].rows()) == list(itertools.product(range(2), range(1, 129)))
    assert rows.group_by("episode").agg(pl.col("map").n_unique())["map"].to_list() == [1, 1]

    rows_of_b = rows.filter(policy="b")
    json_of_b = read_json(policies / "eval_pvp_1.json")["b"]
    assert set(rows_of_b["policy_hash"]) == {hashlib.sha256((policies / "b.pt").read_bytes()).hexdigest()}
    assert rows_of_b["lifespan"].to_list() == json_of_b["length"]
    for (task,), lives in rows_of_b.group_by("task"):
        assert lives["progress"].to_list() == json_of_b[f"curriculum/{task}"]

    facts = read_episodes(parquet).facts
    assert facts["version"] == 2
    assert facts["engine"] == "native"
    assert facts["env"]["num_maps"] == 256


def test_an_interrupted_evaluation_continues_to_the_same_files(cli, succeeds, policies, monkeypatch):
    arguments = ("pve", "-n", 1, "-r", 2, *env_flags({"num_agents": 16, "num_npcs": 16, "max_episode_length": 30}))
    shutil.copytree(policies, "whole")
    succeeds("evaluate", "whole", *arguments)

    send_sigterm_every(22, monkeypatch)
    exit_codes = rerun_until_finished(cli, "evaluate", policies, *arguments, max_attempts=30)
    assert len(exit_codes) >= 3
    assert set(exit_codes) == {128 + signal.SIGTERM}
    assert folder_contents(policies) == folder_contents("whole")


def replace_with_another_policy(path):
    save_policy(make_policy(seed=1), path)


@pytest.mark.parametrize("change", [Path.unlink, replace_with_another_policy])
def test_a_policy_file_that_changes_meanwhile_plays_as_it_was_hashed(monkeypatch, change):
    policy_file = Path("a.pt")
    save_policy(make_policy(), policy_file)
    digest = hashlib.sha256(policy_file.read_bytes()).hexdigest()
    env = evaluation_env("pve").model_copy(update={"num_agents": 16, "num_npcs": 0})
    Path("undisturbed").mkdir()
    shutil.copy(policy_file, "undisturbed")
    running.evaluate(EvaluationRequest(Path("undisturbed"), "pve", episodes=1, env=env, prefix="x"))

    # The placement is chosen after the file has been hashed, and before its policy is loaded.
    choose_placement = venue.choose_placement

    def change_file_and_choose_placement(*args, **kwargs):
        change(policy_file)
        return choose_placement(*args, **kwargs)

    monkeypatch.setattr(venue, "choose_placement", change_file_and_choose_placement)
    assert running.evaluate(EvaluationRequest(Path(), "pve", episodes=1, env=env, prefix="x")) == 0
    assert read_episodes(Path("x_1.parquet")).provenance.policies == {"a": digest}
    assert Path("x_1.json").read_bytes() == Path("undisturbed/x_1.json").read_bytes()


def two_repeats_of_yardsticks(folder, **fields):
    """Return the request for a PvE evaluation of two repeats, each of which is two short matches."""
    Path(folder).mkdir(exist_ok=True)
    env = evaluation_env("pve").model_copy(update={"num_agents": 16, "num_npcs": 0, "max_episode_length": 10})
    yardsticks = ("random", "forager")
    return EvaluationRequest(Path(folder), "pve", episodes=1, repeats=2, env=env, yardsticks=yardsticks, **fields)


def test_a_repeat_whose_results_were_written_just_before_a_kill_lends_no_lives_to_the_next(monkeypatch):
    running.evaluate(two_repeats_of_yardsticks("whole", keep_results=True))
    write_results = running.ResultWriter.write

    def write_and_die(*args):
        write_results(*args)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(running.ResultWriter, "write", write_and_die)
        running.evaluate(two_repeats_of_yardsticks("killed", keep_results=True))
    running.evaluate(two_repeats_of_yardsticks("killed", keep_results=True))
    assert folder_contents("killed") == folder_contents("whole")


def test_matches_that_are_each_shorter_than_the_time_between_saves_are_saved_too(monkeypatch):
    # The clock gains two seconds whenever it is read, which is on each tick. So a match takes about 24 of them.
    monkeypatch.setattr(running, "time", SimpleNamespace(monotonic=itertools.count(step=2).__next__))
    shards_done_at_saves = []
    monkeypatch.setattr(unfinished.Unfinished, "save", lambda self: shards_done_at_saves.append(len(self.lives)))
    running.evaluate(two_repeats_of_yardsticks("results"))
    assert shards_done_at_saves[0] == 1  # The first save came during the second match, before the repeat's end.


def test_a_full_disk_gives_a_message_and_the_evaluation_continues_from_its_last_save(succeeds, refuses, monkeypatch):
    save_versioned = unfinished.save_versioned
    save_numbers = itertools.count(1)

    def fail_on_the_third_save(*args):  # Each repeat saves twice, so that is in the second repeat.
        if next(save_numbers) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        save_versioned(*args)

    monkeypatch.setattr(unfinished, "save_versioned", fail_on_the_third_save)
    evaluate = ("evaluate", ".", "pve", "-n", 1, "-r", 2, "--yardstick", "random", "--env.max-episode-length", 3)
    assert "No space left on device. Earlier results and its last save are kept." in refuses(*evaluate)
    assert len([read_episodes(path) for path in Path().glob("*.parquet")]) == 1
    assert "seed 1" not in succeeds(*evaluate)
    assert len([read_episodes(path) for path in Path().glob("*.parquet")]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere pvp", "no folder nowhere"),
        (". pvp", "no policy files"),
        (". pvx", "Did you mean 'pvp'"),
        (". pvp -n 0", "'0' should be a whole number"),
        (". pvp -s -1", "'-1' should be a whole number"),
        (". pvp -t held_out --yardstick random", "Did you mean 'heldout'"),
        (". pvp --save-file-prefix ../x", "no folder"),
    ],
)
def test_bad_arguments_are_refused(refuses, arguments, message):
    assert message in refuses("evaluate", *arguments.split())
