"""How values are read from flags and files, how bad ones are refused, and what --help says."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.registry import PUBLISHED_AGENTS, find_agent
from nmmo_lab.cli.dispatch import COMMANDS
from nmmo_lab.config.settings import sections_of
from nmmo_lab.workflows.training import make_trainer
from nmmo_sim.game import EntityColumn
from tests.helpers import TINY
from tests.nmmo_lab.config.support import settings_of


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("train.learning_rate", "1e-4", 1e-4),
        ("train.total_timesteps", "20_000_000", 20_000_000),
        ("train.total_timesteps", "2e7", 20_000_000),
        ("train.total_timesteps", "2.5e+6", 2_500_000),
        ("train.target_kl", "0.02", 0.02),
        ("train.target_kl", "~", None),
        ("train.bf16", "True", True),
        ("train.anneal_lr", "False", False),
        ("train.pool_kernel", "0,0,1", (0, 0, 1)),
        ("train.pool_kernel", "[0, 2]", (0, 2)),
        ("train.pool_kernel", "0", (0,)),
        ("train.data_dir", "2024", "2024"),
        ("train.data_dir", "mes essais/été", "mes essais/été"),
        ("env.resilient_population", "0.2", 0.2),
        ("env.death_fog_tick", "100", 100),
        ("reward_wrapper.hp_bonus_weight", "-1e-2", -0.01),
    ],
)
def test_a_value_is_read_as_its_type_from_a_flag_or_a_file(key, text, value):
    section, name = key.split(".")
    Path("mine.yaml").write_text(f"yaofeng:\n  {section}:\n    {name}: {text}\n", encoding="utf-8")
    as_two_words = [f"--{key}", text]
    as_one_word_with_hyphens = [f"--{key.replace('_', '-')}={text}"]
    for flags in (as_two_words, as_one_word_with_hyphens, ["--config", "mine.yaml"]):
        actual = getattr(settings_of("-a", "yaofeng", *flags).section(section), name)
        assert actual == value
        assert type(actual) is type(value)


@given(st.integers(1, 10**15))
def test_any_spelling_of_a_count_is_that_count(count):
    for text in (str(count), f"{count:_}", f"{count:.15e}"):
        assert settings_of("--train.total-timesteps", text).train.total_timesteps == count


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_may_be_saved_in_any_common_way(encoding):
    Path("config.yaml").write_text("# réglages\ntrain:\n  gamma: 0.5  \nenv:\n", encoding=encoding, newline="\r\n")
    assert settings_of().train.gamma == 0.5


def test_fog_begins_on_the_tick_that_the_flag_names():
    flags = "--env.death-fog-tick 9 --env.num-npcs 0 --env.num-agents 64 --train.batch-size 4000"
    with make_trainer(settings_of(*TINY, *flags.split())) as trainer:
        steps = trainer.collector.collect(lambda done: None)
    is_hurt = steps.agents("state")[:, EntityColumn.DAMAGE] > 0
    assert steps.agents("tick")[is_hurt].min() == 10  # Agents see the damage once tick 9 has been played.


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--train.learning-rat 1", "--train.learning-rat 1. Did you mean '--train.learning-rate'"),
        ("-a yaofang", "'yaofang'. Did you mean 'yaofeng'"),
        ("-a json", "'json' is not an agent"),
        ("-c trainin", "'trainin' is neither a task set nor a file. Did you mean 'training'"),
        ("--engine nativ", "engine cannot be 'nativ'. Did you mean 'native'"),
        ("--train.batch-size 512", "train.batch_size is 512, less than one minibatch .* Make it 1024 or more"),
        ("--train.num-envs -3", "train.num_envs is -3, but should be greater than or equal to 1"),
        ("--train.num-envs 1.5", "train.num_envs is '1.5', but should be a valid integer"),
        ("--train.total-timesteps 1e999999", "train.total_timesteps is '1e999999'"),
        ("--train.gamma nan", "train.gamma is 'nan', but should be a finite number"),
        ("--env.num-agents 513", "env.num_agents is 513, but should be less than or equal to 512"),
        ("--env.num-agents 8", "early_stop_agent_num is 8 .* Make it 7 or less"),
        ("--train.pool-kernel 1,2", "seats no learner"),
        ("--train.pool-dir x", "seats no opponent"),
        ("--policy.task-size 64", "policy.task_size is 64, but env.task_size is 2048"),
        ("--config none.yaml", "no config file none.yaml"),
        ("-n ../elsewhere", "should be a plain name"),
        ("-t 3", "-t is for -m replay"),
        ("-m replay", "Give it with -p"),
        ("--train.gamma 2 --env.num-maps 0", "train.gamma is '2'.*\n.*env.num_maps is 0"),
    ],
)
def test_a_bad_flag_is_refused_before_any_work(refuses, flags, message):
    assert re.search(message, refuses("train", *flags.split()))
    assert not [path for path in Path().rglob("*") if path != Path("runs")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  gama: 0.9", "train.gama (set to 0.9) is not a setting. Did you mean 'gamma'"),
        ("trian:\n  gamma: 0.9", "Did you mean 'train'"),
        ("yaofang:\n  train: {gamma: 0.9}", "Did you mean 'yaofeng'"),
        ("debug:\n  trian: {}", "debug.trian is not a section"),
        ("train:\n  num_envs: yes", "train.num_envs is True, but should be a number"),
        ("train:\n  gamma:0.9", "a space after each colon"),
        ("train:\n\tgamma: 0.9", "line 2: not valid YAML"),
        ("train: {gamma: 0.9}\ntrain: {seed: 2}", "line 2: not valid YAML: 'train' appears twice"),
        ("train: !!python/object/apply:builtins.open [marker, w]", "not valid YAML"),
        ("agent: ./somewhere", "cannot be found"),
        ("train: &loop {seed: *loop}", "more than 100,000 values"),
        ("- a list", "`key: value` lines"),
        ("version: 4", "Upgrade"),
        ("listing: full", "listing should be true or false"),
        pytest.param("#" * 300_000, "The limit is 256 KB", id="large"),
    ],
)
def test_a_bad_config_file_is_named_with_its_fault(refuses, text, message):
    Path("config.yaml").write_text(text)
    output = refuses("train")
    assert "config.yaml" in output
    assert message in output
    assert list(Path().iterdir()) == [Path("config.yaml")]


@pytest.mark.parametrize("agent", PUBLISHED_AGENTS)
def test_help_explains_every_setting(cli, capsys, agent):
    with pytest.raises(SystemExit):
        cli("train", "-a", agent, "--help")
    text = "".join(capsys.readouterr().out.split())  # argparse wraps lines, so spaces are left out on both sides.
    for section in sections_of(find_agent(agent)).values():
        for key, field in section.model_fields.items():
            assert key.replace("_", "-") in text
            assert "".join(field.description.split()) in text


def test_help_loads_nothing_heavy():
    commands = [[], *([name] for name in COMMANDS), ["bench", "train"]]
    code = f"""
import contextlib, sys
from nmmo_lab.cli import main
for command in {commands}:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
print("loaded:", {{"torch", "numba", "polars", "nmmo"}} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.count("usage: nmmo-lab") == len(commands)
    assert output.endswith("loaded: set()\n")


def test_a_count_with_a_huge_exponent_is_refused(refuses):
    assert "train.total_timesteps" in refuses("train", "--train.total-timesteps", "1e999999999")


def test_a_batch_that_cannot_fit_in_memory_is_refused_with_one_that_can(refuses, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2 * 10**9, available=10**9))
    output = refuses("train", *TINY, "--train.batch-size", 2**24)
    assert re.search(r"this machine has 2. --train.batch-size \d+ would fit", output)
