"""Result files on a full disk, and result files that are too large, mismatched or damaged."""

import errno
import itertools
import json
import os
from pathlib import Path

import polars as pl
import pytest

from evaluation.formats import episode_files, result_files
from nmmo_common.errors import UserError
from tests.evaluation.support import folder_contents, read_json
from tests.support.results import around, write_match

JSON_FILE = Path("eval_pvp_1.json")
PARQUET_FILE = Path("eval_pvp_1.parquet")


@pytest.mark.parametrize("failing_call", [0, 1], ids=["the JSON file", "the Parquet file"])
def test_a_disk_that_fills_at_any_step_leaves_the_earlier_results_in_place(monkeypatch, failing_call):
    write_match({"a": around(0.2)})
    earlier = folder_contents()
    call_numbers = itertools.count()

    def fsync(descriptor):
        if next(call_numbers) == failing_call:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(UserError, match=r"eval_pvp_1\.json .* No space left"):
        write_match({"a": around(0.8)})
    assert folder_contents() == earlier

    write_match({"a": around(0.8)})
    assert {name: Path(f"{name}.1.bak").read_bytes() for name in earlier} == earlier


def test_a_write_that_the_system_cuts_short_gives_a_message():
    resource = pytest.importorskip("resource")
    write_match({"a": around(0.2)}, episodes=1)
    earlier = folder_contents()
    max_file_size = JSON_FILE.stat().st_size + 1000
    assert max_file_size < PARQUET_FILE.stat().st_size

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, hard_limit))
    try:
        with pytest.raises(UserError, match="Earlier results are kept"):
            write_match({"a": around(0.8)}, episodes=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert folder_contents() == earlier


def test_an_oversized_json_file_is_refused_without_being_parsed(refuses, monkeypatch):
    monkeypatch.setattr(json, "loads", None)
    with JSON_FILE.open("wb") as file:
        file.truncate(200 * 2**20)
    assert f"The limit is {result_files.MAX_MEGABYTES} MB" in refuses("summarize", ".")

    JSON_FILE.write_bytes(b"[" + b"[]," * 3_000_000 + b"[]]")
    assert "eval_pvp_1.json is too large" in refuses("summarize", ".")


def test_a_parquet_file_with_too_many_rows_is_refused_without_reading_them(refuses):
    write_match({"a": around(0.2)})
    header = pl.read_parquet_metadata(PARQUET_FILE)[episode_files.FORMAT_KEY]
    # These rows lack the columns, so reading any of them would have the file called damaged instead.
    rows = pl.select(other=pl.repeat(False, episode_files.MAX_ROWS + 1))
    rows.write_parquet(PARQUET_FILE, metadata={episode_files.FORMAT_KEY: header})
    assert "eval_pvp_1.parquet is too large" in refuses("summarize", ".")


def test_a_folder_with_too_many_lives_is_refused(refuses, monkeypatch):
    monkeypatch.setattr("analysis.results.repeats.MAX_LIVES", 100)
    for seed in (1, 2):
        write_match({"a": around(0.2)}, seed, episodes=1)
    assert "more than 100 lives" in refuses("summarize", ".")


@pytest.mark.parametrize("change", ["name", "progress"])
def test_a_parquet_file_of_another_evaluation_is_passed_over(succeeds, change):
    write_match({"a": around(0.5)})
    results = read_json(JSON_FILE)
    if change == "name":
        results["renamed"] = results.pop("a")
    else:
        _, first_task, *_ = results["a"]
        results["a"][first_task][0] = 0
    JSON_FILE.write_text(json.dumps(results))
    assert "eval_pvp_1.parquet is not from the same evaluation" in succeeds("summarize", ".")


def test_a_damaged_parquet_file_is_named(refuses):
    write_match({"a": around(0.5)})
    PARQUET_FILE.write_bytes(PARQUET_FILE.read_bytes()[:500])
    assert "eval_pvp_1.parquet is damaged" in refuses("summarize", ".")
