"""A setting is obeyed, refused, or named as overridden. Presets are one of its layers."""

import shutil
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import torch
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from agent_zoo.registry import BUILTIN_AGENTS, PUBLISHED_AGENTS, find_agent
from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.files import resolved_config
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.request import read_request
from nmmo_lab.config.settings import sections_of
from nmmo_lab.experiments.sweeps import running
from tests.helpers import ROOT, reference

LISTING = yaml.safe_load((ROOT / "config.yaml").read_text())
SWIFT = find_agent("swift")
GPU = SWIFT.presets["gpu"]["train"]


def request_of(*flags, file=None):
    if file is not None:
        Path("mine.yaml").write_text(yaml.safe_dump(file))
    return read_request(Parser("test"), [*map(str, flags), *["--config", "mine.yaml"] * (file is not None)])


def swift(*flags, file=None):
    return request_of("-a", "swift", *flags, file=file).settings


def listing(**train):
    return LISTING | {"train": LISTING["train"] | train}


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


@pytest.fixture
def said(monkeypatch):
    lines = []
    for level in ("info", "warning"):
        monkeypatch.setattr(f"nmmo_lab.config.request.log.{level}", lambda text, *parts: lines.append(text % parts))
    return lines


def test_what_a_short_file_says_wins_even_where_it_is_the_default():
    request = request_of("-a", "swift", file={"train": {"gamma": 0.99, "gae_lambda": 0.95, "optimizer": "adam"}})
    train = request.settings.train
    assert (train.gamma, train.gae_lambda, train.optimizer, request.notes) == (0.99, 0.95, "adam", [])
    widths = {"input_size": 256, "hidden_size": 256}
    shape = swift(file={"policy": widths, "recurrent": widths}).shape
    assert (shape.width, shape.row_width, shape.lstm_width) == (256, 256, 256)


def test_a_full_listing_gives_way_to_the_agent_in_one_line():
    request = request_of("-a", "swift", "--train.device", "cpu", file=listing(gamma=0.9))
    assert request.settings == swift("--train.device", "cpu")
    [note] = request.notes
    assert "give way to swift's: " in note
    assert "train.gamma 0.9," in note
    assert "train.gae_lambda 0.95," in note
    assert "train.seed" not in note


def test_a_listing_of_upstreams_widths_gives_swift_its_own():
    widths = {"input_size": 256, "hidden_size": 256}
    request = request_of("-a", "swift", file={"train": LISTING["train"], "policy": widths, "recurrent": widths})
    assert request.settings.shape == swift().shape
    assert "recurrent.input_size 256" in request.notes[0]


def test_upstreams_file_gives_swift_its_own_shape_and_on_a_gpu_its_preset(gpu):
    theirs, ours = swift("--config", reference("upstream_config.yaml")), swift("--train.device", "cuda")
    assert (theirs.shape, theirs.as_layer()["train"]) == (ours.shape, ours.as_layer()["train"])


def _candidates(field):
    literals = [part for part in (field.annotation, *get_args(field.annotation)) if get_origin(part) is Literal]
    values = [field.default, None, True, False, 2, 16, 96, 2048, 0.25, "sample_eval", [0, 1], ["random"]]
    adapter, fitting = TypeAdapter(field.rebuild_annotation()), []
    for value in [*values, *(word for part in literals for word in get_args(part))]:
        try:
            fitting.append(adapter.dump_python(adapter.validate_python(value), mode="json"))
        except ValidationError:
            continue
    return fitting


EVERY_SETTING = [
    (name, key, field) for name, section in sections_of(SWIFT).items() for key, field in section.model_fields.items()
]
ROUTES = ("flag", "short file", "agent's section", "listing", "listing's agent section", "run's file")


def _reaches_or_is_mentioned(said, agent, name, key, value, route, others):
    """False if it was refused."""
    base, flags = LISTING if "listing" in route else {}, [*others]
    if route == "run's file":
        base = yaml.safe_load(resolved_config(request_of("-a", agent).settings))
    if route == "flag":
        file, flags = None, [*flags, *as_flags({f"{name}.{key}": value})]
    elif "agent" in route:
        own = base.get(agent, {})
        file = base | {agent: own | {name: own.get(name, {}) | {key: value}}}
    else:
        file = base | {name: base.get(name, {}) | {key: value}}
    said.clear()
    try:
        request = request_of("-a", agent, *flags, file=file)
    except UserError:
        return False
    request.report()
    automatic = key == "preset" and value is None
    reached = request.settings.as_layer().get(name, {}).get(key, "absent") == value
    assert reached or automatic or f"{name}.{key}" in " ".join(said), (name, key, value, route)
    return True


@pytest.mark.parametrize("route", ROUTES[:3])
def test_every_setting_reaches_the_config_or_is_mentioned(said, gpu, route):
    for name, key, field in EVERY_SETTING:
        values = [value for value in _candidates(field) if value != field.default]
        tried = (_reaches_or_is_mentioned(said, "swift", name, key, value, route, []) for value in values)
        assert any(tried) or _reaches_or_is_mentioned(said, "swift", name, key, field.default, route, []), key


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), agent=st.sampled_from(BUILTIN_AGENTS), route=st.sampled_from(ROUTES), cuda=st.booleans())
def test_whatever_else_is_layered_a_value_reaches_the_config_or_is_mentioned(
    said, monkeypatch, data, agent, route, cuda
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    sections = sections_of(find_agent(agent))
    name = data.draw(st.sampled_from(["train"] * 3 + list(sections)))
    key, field = data.draw(st.sampled_from(list(sections[name].model_fields.items())))
    others = data.draw(st.sampled_from([[], ["--debug"], ["--syllabus"], ["--preset", "gpu"]]))
    if key not in ("preset", "sampler") or not others:  # a flag wins in plain sight
        _reaches_or_is_mentioned(said, agent, name, key, data.draw(st.sampled_from(_candidates(field))), route, others)


@pytest.mark.parametrize("file", [None, LISTING, {"train": {"seed": 3}}])
def test_swift_takes_the_devices_preset(monkeypatch, file):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (swift(file=file).run.preset, swift(file=file).train.num_envs) == ("cpu", 12)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    recorded = yaml.safe_load(resolved_config(swift(file=file)))
    assert recorded["run"]["preset"] == "gpu"
    assert recorded["train"].items() >= {**SWIFT.overrides["train"], **GPU}.items()


@pytest.mark.parametrize("agent", PUBLISHED_AGENTS)
def test_the_published_agents_keep_their_sizes_unless_asked(gpu, agent):
    plain, asked = (request_of("-a", agent, *flags, file=LISTING).settings for flags in ([], ["--preset", "gpu"]))
    assert (plain.run.preset, plain.train.num_envs) == ("published", 15)
    assert asked.train.model_dump().items() >= find_agent(agent).presets["gpu"]["train"].items()


@pytest.mark.parametrize(
    ("flags", "file"),
    [
        ("--debug", None),
        ("--train.device cpu", None),
        ("--engine nmmo", None),
        ("--preset cpu", LISTING),
        ("--train.num-envs 12", None),
        ("--train.bptt-horizon 8", LISTING),
        (f"--train.total-timesteps {99 * GPU['batch_size']}", None),
        ("", {"train": {"batch_rows": 128}}),
        ("", {"train": {"total_timesteps": "1e7"}}),
        ("", {"swift": {"train": {"batch_size": 32768}}}),
        ("", listing(num_envs=64)),
        ("", {"agent": "swift"}),
        ("", {"agent": "takeru", "run": {"preset": "published"}}),
        ("", yaml.safe_load((ROOT / "demo.yaml").read_text())),
    ],
)
def test_the_gpu_preset_is_not_taken_unasked(gpu, flags, file):
    resolved = swift(*flags.split(), file=file)
    assert (resolved.run.preset, resolved.train.bf16, resolved.train.learning_rate) == ("cpu", False, 4e-3)


@pytest.mark.parametrize(
    ("flags", "file", "rate"),
    [
        ("--train.learning-rate 4e-3 --train.total-timesteps 1e9", None, 4e-3),
        ("", {"train": {"learning_rate": 1.5e-4}}, 1.5e-4),
        ("", {"swift": {"train": {"learning_rate": 4e-3}}}, 4e-3),
        ("", listing(learning_rate=1e-3), 1e-3),
        ("--preset gpu", {"agent": "swift", "train": {"learning_rate": 4e-3}}, 4e-3),
    ],
)
def test_what_a_user_wrote_wins_over_a_preset(gpu, flags, file, rate):
    train = swift(*flags.split(), file=file).train
    assert (train.learning_rate, train.num_envs) == (rate, GPU["num_envs"])


def test_a_preset_works_under_debug_and_an_unknown_one_is_refused(refuses):
    train = swift("--preset", "gpu", "--debug").train
    assert (train.bf16, train.batch_size, train.batch_rows * train.bptt_horizon) == (True, 1024, 1024)
    assert "no preset 'published'. Choose from: cpu, gpu" in refuses("train", "-a", "swift", "--preset", "published")


def _begin_run(resolved, folder="runs/a", released=False):
    content = yaml.safe_load(resolved_config(resolved))
    if released:
        del content["run"]["preset"]
    Path(folder).mkdir(parents=True)
    Path(folder, "config.yaml").write_text(yaml.safe_dump(content))


@pytest.mark.parametrize("released", [False, True])
def test_a_run_keeps_its_values_on_a_gpu_until_a_flag_changes_its_preset(gpu, said, released):
    _begin_run(first := swift("--preset", "cpu", "--train.ent-coef", 0.1, "--train.seed", 5), released=released)
    shutil.copy(ROOT / "config.yaml", ".")
    assert swift("-n", "a") == swift("-n", "a", "--preset", "cpu") == first
    assert swift("-n", "a", file=LISTING).run.preset == "cpu"
    (changed := request_of("-n", "a", "--preset", "gpu")).report()
    assert changed.settings == swift("--train.seed", 5)
    assert f"train.num_envs changes from 12 to {GPU['num_envs']}." in said


def test_a_gpu_run_keeps_its_values_on_a_cpu_until_a_flag_changes_its_preset(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    _begin_run(first := swift("--preset", "gpu", "--train.learning-rate", 1e-3))
    assert swift("-n", "a") == swift("-n", "a", "--preset", "gpu") == first
    assert swift("-n", "a", "--preset", "cpu") == swift()


@pytest.mark.parametrize(
    ("varied", "earlier", "preset"),
    [("gamma", False, "gpu"), ("gamma", True, "cpu"), ("total_timesteps", False, "cpu")],
)
def test_all_trials_of_a_sweep_have_one_preset(gpu, succeeds, monkeypatch, varied, earlier, preset):
    presets, values = [], [0.9, 0.99] if varied == "gamma" else [10**6, 10**9]

    def play(request, *place):
        presets.append((request.settings.run.preset, request.settings.train.bf16))
        return 0, 1.0

    monkeypatch.setattr(running, "run_trial", play)
    if earlier:
        _begin_run(swift("--preset", "cpu"), "runs/s/trial_0000", released=True)
    sweep = {"method": "grid", "metric": {"name": "return"}, "parameters": {f"train.{varied}": {"values": values}}}
    Path("config.yaml").write_text(yaml.safe_dump({"sweep": sweep}))
    succeeds("train", "-a", "swift", "-m", "sweep", "-n", "s")
    assert presets == [(preset, preset == "gpu")] * 2
