"""bfloat16 by default, on a processor that is made to say that it has it."""

from pathlib import Path

import pytest
import yaml

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.studies.plan import plan_study
from nmmo_lab.experiments.studies.run_spec import RunSpec
from tests.helpers import ONE_UPDATE, ROOT, TINY, train


@pytest.fixture
def set_processor(monkeypatch):
    def set_to(has_bf16):
        monkeypatch.setattr("reinforcement_learning.hardware.devices.cpu_has_bf16", lambda: has_bf16)

    return set_to


def uses_bf16(*flags):
    return request_from_flags(["--train.device", "cpu", *map(str, flags)]).settings.train.bf16


def test_only_our_own_agents_take_it_and_only_where_the_processor_has_it(set_processor):
    set_processor(True)
    assert uses_bf16("-a", "swift")
    assert uses_bf16("-a", "adept", "--config", ROOT / "config.yaml")
    assert not uses_bf16("-a", "yaofeng")
    assert not uses_bf16("-a", "swift", "--train.no-bf16")
    assert not uses_bf16("-a", "swift", "--learner", "reinforcement_learning.algorithms.ppo.ppo:PPO")
    set_processor(False)
    assert not uses_bf16("-a", "swift")
    assert uses_bf16("-a", "swift", "--train.bf16")


@pytest.mark.parametrize("has_bf16", [False, True])
def test_a_run_records_its_precision_and_keeps_it_on_another_processor(succeeds, set_processor, has_bf16):
    set_processor(has_bf16)
    succeeds(*train("run", "-a", "swift", *ONE_UPDATE))
    assert yaml.safe_load(Path("runs/run/config.yaml").read_text())["train"]["bf16"] == has_bf16

    set_processor(not has_bf16)
    Path("other.yaml").write_text("train: {gamma: 0.9}")
    assert uses_bf16("-n", "run") == has_bf16
    assert uses_bf16("-n", "run", "--config", "other.yaml") == has_bf16


def test_a_study_s_later_runs_have_the_precision_of_its_first(succeeds, set_processor):
    set_processor(False)
    succeeds(*train("gamma=0.9,seed=1", "-a", "swift", "--train.data-dir", "runs/study", *ONE_UPDATE))

    set_processor(True)
    request = request_from_flags(["-a", "swift", *TINY])
    plan = plan_study("study", {"train.gamma": [0.9, 0.8]}, 2, lambda agent: RunSpec(request.options, request.flags))
    assert [run.spec.request().settings.train.bf16 for run in plan.runs] == [False] * 4
    assert not any(request.settings.train.bf16 for request in plan.requests.values())
