"""Layers override each other in order, and a setting is obeyed, refused, or named as overridden."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from agent_zoo.registry import BUILTIN_AGENTS, find_agent
from nmmo_common.errors import UserError
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.settings import sections_of
from reinforcement_learning.hardware import gpu_support
from tests.nmmo_lab.config.support import LISTING, request_of, run_file, settings_of, with_values

PLAIN_ROUTES = ("flag", "plain file", "agent's section")
ALL_ROUTES = (*PLAIN_ROUTES, "listing", "listing's agent section", "run's file")


def test_each_layer_overrides_those_before_it():
    Path("config.yaml").write_text(
        "train: {gamma: 0.1, ent_coef: 0.1, vf_coef: 0.1, clip_coef: 0.2, update_epochs: 3, learning_rate: 5e-4}\n"
        "yaofeng: {train: {ent_coef: 0.2, vf_coef: 0.2, clip_coef: 0.3}}\n"
        "debug: {train: {vf_coef: 0.3, clip_coef: 0.4}}\n"
    )
    train = settings_of("-a", "yaofeng", "--debug", "--train.clip-coef", 0.5, "--train.no-anneal-lr").train
    assert (train.gamma, train.ent_coef, train.vf_coef, train.clip_coef) == (0.1, 0.2, 0.3, 0.5)
    assert (train.anneal_lr, train.batch_size) == (False, 1024)
    # The file wins over the agent's own values, even with 3 epochs, which is the default.
    assert (train.update_epochs, train.learning_rate) == (3, 5e-4)
    assert settings_of("-a", "yaofeng", "--no-recurrence").shape.lstm_layers == 0


def test_a_runs_config_file_gives_the_same_settings():
    original = settings_of("-a", "yaofeng", "--train.update-epochs", 3, "--train.pool-kernel", "0,1", "-c", "heldout")
    assert settings_of(file=run_file(original)) == original


def valid_values(field):
    """Return some values that a setting takes, as a config file would hold them."""
    candidates = [field.default, None, True, False, 2, 16, 96, 2048, 0.25, "sample_eval", [0, 1], ["random"]]
    for annotation in (field.annotation, *get_args(field.annotation)):
        if get_origin(annotation) is Literal:
            candidates += get_args(annotation)
    adapter = TypeAdapter(field.rebuild_annotation())
    values = []
    for candidate in candidates:
        with suppress(ValidationError):
            values.append(adapter.dump_python(adapter.validate_python(candidate), mode="json"))
    return values


def request_by_route(route, agent, section, key, value, other_flags):
    """Return the request in which one setting is given by one of `ALL_ROUTES`."""
    flags = ["-a", agent, *other_flags]
    if route == "flag":
        return request_of(*flags, *as_flags({f"{section}.{key}": value}))
    if route == "run's file":
        file = run_file(settings_of("-a", agent))
    elif "listing" in route:
        file = LISTING
    else:
        file = {}
    if "agent" in route:
        return request_of(*flags, file=file | {agent: with_values(file.get(agent, {}), section, **{key: value})})
    return request_of(*flags, file=with_values(file, section, **{key: value}))


def is_unedited_line(route, agent, section, key, value):
    """Return whether a listing would have this value anyway, so that nobody chose it."""
    if route == "listing":
        return value == sections_of(find_agent(agent))[section]().model_dump(mode="json")[key]
    return route == "listing's agent section" and value == LISTING[agent].get(section, {}).get(key, "absent")


def check_unless_refused(notices, route, agent, section, key, value, other_flags=()):
    """Assert that a value reaches the settings or is named in a notice. Return False if it is refused instead."""
    notices.clear()
    try:
        request = request_by_route(route, agent, section, key, value, other_flags)
    except UserError:
        return False
    request.report()
    is_obeyed = request.settings.as_layer().get(section, {}).get(key, "absent") == value
    is_named = f"{section}.{key}" in " ".join(notices)
    is_no_choice = (key, value) == ("preset", None) or is_unedited_line(route, agent, section, key, value)
    assert is_obeyed or is_named or is_no_choice, (section, key, value, route)
    return True


@pytest.mark.parametrize("route", PLAIN_ROUTES)
def test_every_setting_is_obeyed_or_named(notices, with_gpu, route):
    for name, section in sections_of(find_agent("swift")).items():
        for key, field in section.model_fields.items():
            default_last = [*(value for value in valid_values(field) if value != field.default), field.default]
            assert any(check_unless_refused(notices, route, "swift", name, key, value) for value in default_last), key


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), agent=st.sampled_from(BUILTIN_AGENTS), route=st.sampled_from(ALL_ROUTES), cuda=st.booleans())
def test_a_value_is_obeyed_or_named_whatever_else_is_layered(notices, monkeypatch, data, agent, route, cuda):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(gpu_support, "gpu_is_large", lambda: cuda)
    sections = sections_of(find_agent(agent))
    name = data.draw(st.sampled_from(["train"] * 3 + [name for name in sections if name != "learner"]))
    key, field = data.draw(st.sampled_from(list(sections[name].model_fields.items())))
    other_flags = data.draw(st.sampled_from([[], ["--debug"], ["--syllabus"], ["--preset", "gpu"]]))
    if key in ("preset", "sampler") and other_flags:
        return  # Those flags set these keys, and a flag wins without a notice.
    value = data.draw(st.sampled_from(valid_values(field)))
    check_unless_refused(notices, route, agent, name, key, value, other_flags)
