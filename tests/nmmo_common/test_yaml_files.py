"""YAML means what a person would read in it, in every kind of file, and what we write reads back the same."""

from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from curriculum_generation.curriculum import load_curriculum
from nmmo_common.errors import UserError
from nmmo_common.yaml_files import read_yaml, to_yaml
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.config.files import read_config, resolved_config
from nmmo_lab.experiments.sweeps.space import read_space
from tests.helpers import ROOT, SAMPLES

# YAML 1.1 takes each of these for something other than text.
NAMES = ["0050", "no", "Off", "1:30", "1.10", "2024_01", "2024-01-31", "0x10", "1e3", "+5", "=", ".inf"]


def settings_from(text):
    Path("mine.yaml").write_text(text)
    return request_from_flags(["--config", "mine.yaml"]).settings


def tasks_from(*entries):
    Path("tasks.yaml").write_text("version: 01\ntasks:\n" + "".join(f"  - {entry}\n" for entry in entries))
    return load_curriculum("tasks.yaml").tasks


def test_padded_numbers_are_decimal_in_a_task_file():
    tasks = tasks_from("{predicate: TickGE, args: {num_tick: [0050, 0080, 0100, 1000]}, weight: 010}")
    assert [(task.args["num_tick"], task.weight) for task in tasks] == [(50, 10), (80, 10), (100, 10), (1000, 10)]


def test_padded_numbers_are_decimal_in_a_config_file_as_in_flags():
    from_file = settings_from(
        "version: 02\n"
        "train: {seed: 0050, max_minutes: 010, pool_kernel: [00, 01]}\n"
        "env: {game: {tasks: 010, survive: 1}}\n"
        "rules: {RESOURCE_BASE: 0100}\n"
    )
    assert (from_file.train.seed, from_file.train.max_minutes) == (50, 10)
    assert [setup.weight for setup in from_file.env.setups] == [10, 1]
    assert from_file.env.rules == {"RESOURCE_BASE": 100}

    flags = "--train.seed 0050 --train.max-minutes 010 --train.pool-kernel 00,01 --game tasks=010,survive=1"
    from_flags = request_from_flags([*flags.split(), "--rule", "RESOURCE_BASE=0100"]).settings
    assert from_flags.as_layer() == from_file.as_layer()


def test_padded_numbers_are_decimal_in_a_sweep():
    settings = settings_from("sweep: {name: 1.10, run_cap: 010, parameters: {train.batch_rows: {min: 010, max: 0100}}}")
    space = read_space(read_config(Path("mine.yaml")).sweep, settings.agent, "mine.yaml")
    rows = space.parameters["train.batch_rows"]
    assert (space.name, space.run_cap, rows.min, rows.max) == ("1.10", 10, 10, 100)


@pytest.mark.parametrize("value", ["1:30", "1:30.5", "2024-01-31", "no"])
def test_what_is_no_number_is_refused_where_one_is_wanted(value):
    with pytest.raises(UserError, match=r"train\.max_minutes"):
        settings_from(f"train:\n  max_minutes: {value}\n")
    with pytest.raises(UserError, match="RESOURCE_BASE"):
        settings_from(f"rules:\n  RESOURCE_BASE: {value}\n")
    with pytest.raises(UserError, match="num_tick"):
        tasks_from(f"predicate: TickGE\n    args:\n      num_tick: {value}")


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_as_it_was_written(name):
    settings = settings_from(f"train:\n  data-dir: {name}\nwandb:\n  group: {name}\n")
    assert (settings.train.data_dir, settings.wandb.group) == (name, name)
    assert settings_from(resolved_config(settings)).as_layer() == settings.as_layer()

    [task] = tasks_from(f"name: {name}\n    category: {name}\n    predicate: TickGE")
    assert (task.label, task.category) == (name, name)


def test_no_still_turns_a_switch_off_and_an_empty_name_is_still_unset():
    settings = settings_from("listing: no\ntrain: {anneal_lr: no, pool_dir: ~}\nrules: {ITEM_ALLOW_GIFT: off}\n")
    assert (settings.train.anneal_lr, settings.train.pool_dir) == (False, None)
    assert settings.env.rules == {"ITEM_ALLOW_GIFT": False}


def test_a_merged_entry_may_be_overridden_and_keeps_its_name():
    first, second = tasks_from("&base {name: 1.10, predicate: TickGE, args: {num_tick: 5}}", "{<<: *base, args: {}}")
    assert (first.label, second.label, second.args) == ("1.10", "1.10", {})


@given(st.text(min_size=1) | st.text("0189._-+:exno~ ", min_size=1))
@example("my\N{NO-BREAK SPACE}runs")
@example("a\x85b")
def test_any_text_that_we_write_reads_back_the_same(text):
    content = {"name": text, "others": [text, 50, 1e-5, False, None]}
    Path("run.yaml").write_bytes(to_yaml(content).encode())
    assert read_yaml(Path("run.yaml"), "config file", 1, text_keys=["name"]) == content


def test_files_that_were_written_earlier_mean_what_they_did():
    paths = [ROOT / "config.yaml", *SAMPLES.rglob("*.yaml")]
    assert len(paths) > 3
    for path in paths:
        assert read_yaml(path, "config file", 256) == yaml.safe_load(path.read_bytes()), path
