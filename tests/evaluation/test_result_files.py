import errno
import itertools
import json
import os
from pathlib import Path

import polars as pl
import pytest

from evaluation.formats import episode_files, result_files
from nmmo_common.errors import UserError
from tests.support.results import around, write_match


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_a_disk_that_fills_at_any_step_leaves_the_earlier_results_in_place(monkeypatch):
    write_match({"a": around(0.2)})
    before = contents()
    for failing in (0, 1):  # the JSON file, and then the Parquet file

        def fsync(descriptor, failing=failing, calls=itertools.count()):  # noqa: B008
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch, pytest.raises(UserError, match=r"eval_pvp_1\.json .* No space left"):
            patch.setattr(os, "fsync", fsync)
            write_match({"a": around(0.8)})
        assert contents() == before
    write_match({"a": around(0.8)})
    assert {name: contents()[f"{name}.1.bak"] for name in before} == before


def test_a_write_that_the_system_cuts_short_gives_a_message():
    resource = pytest.importorskip("resource")
    write_match({"a": around(0.2)}, episodes=1)
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    room = len(before["eval_pvp_1.json"]) + 1000
    assert room < len(before["eval_pvp_1.parquet"])
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(UserError, match="Earlier results are kept"):
            write_match({"a": around(0.8)}, episodes=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == before


def test_an_oversized_json_file_is_refused_unparsed(refuses, monkeypatch):
    monkeypatch.setattr(json, "loads", None)
    with Path("eval_pvp_1.json").open("wb") as file:
        file.truncate(200 << 20)
    assert f"The limit is {result_files.MAX_MEGABYTES} MB" in refuses("summarize", ".")
    Path("eval_pvp_1.json").write_bytes(b"[" + b"[]," * 3_000_000 + b"[]]")
    assert "eval_pvp_1.json is too large" in refuses("summarize", ".")


def test_too_many_rows_are_refused_from_the_footer(refuses):
    write_match({"a": around(0.2)})
    metadata = {episode_files.FORMAT_KEY: pl.read_parquet_metadata("eval_pvp_1.parquet")[episode_files.FORMAT_KEY]}
    # It lacks the columns, so reading any row would have it called damaged.
    rows = pl.select(other=pl.repeat(False, episode_files.MAX_ROWS + 1))
    rows.write_parquet("eval_pvp_1.parquet", metadata=metadata)
    assert "eval_pvp_1.parquet is too large" in refuses("summarize", ".")


def test_a_folder_has_a_limit_too(refuses, monkeypatch):
    monkeypatch.setattr("analysis.results.repeats.MAX_LIVES", 100)
    for seed in (1, 2):
        write_match({"a": around(0.2)}, seed, episodes=1)
    assert "more than 100 lives" in refuses("summarize", ".")


@pytest.mark.parametrize("change", ["name", "progress"])
def test_a_parquet_file_of_another_evaluation_is_passed_over(succeeds, change):
    write_match({"a": around(0.5)})
    [record] = json.loads(Path("eval_pvp_1.json").read_text()).values()
    if change == "progress":
        record[list(record)[1]][0] = 0
    Path("eval_pvp_1.json").write_text(json.dumps({"renamed" if change == "name" else "a": record}))
    assert "eval_pvp_1.parquet is not from the same evaluation" in succeeds("summarize", ".")


def test_a_damaged_parquet_file_is_named(refuses):
    write_match({"a": around(0.5)})
    Path("eval_pvp_1.parquet").write_bytes(Path("eval_pvp_1.parquet").read_bytes()[:500])
    assert "eval_pvp_1.parquet is damaged" in refuses("summarize", ".")
