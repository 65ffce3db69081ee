"""Which W&B sweep a command takes up. tests/e2e/test_wandb_server.py stops and continues a real one."""

import json
import shutil
from pathlib import Path

import pytest

from nmmo_lab import UserError
from nmmo_lab.experiments.sweeps.wandb_record import RECORD_FILE, WandbRecord, WandbTrial
from tests.helpers import SAMPLES

SEARCH = {"config": {"parameters": {"train.gamma": {"values": (0.9, 0.8)}}}, "entity": None, "project": "nmmo-lab"}
CONDITIONS = {"train.learning_rate": 0.001}
TRIAL = WandbTrial(run_id="r1", sweep="first", entity=None, project="nmmo-lab", values={"train.gamma": 0.9})


def begun(new_id, search=SEARCH, conditions=CONDITIONS):
    record = WandbRecord(Path(), conditions)
    record.begin(search, create=lambda: new_id)
    return record


def joined(sweep_id, conditions=CONDITIONS):
    record = WandbRecord(Path(), conditions)
    record.join(sweep_id)
    return record


def test_only_the_same_search_under_the_same_conditions_takes_up_a_sweep():
    begun("first").enter(TRIAL)
    assert begun("second", search=SEARCH | {"project": "another"}).sweep_id == "second"
    assert begun("third", conditions={"train.learning_rate": 0.1}).sweep_id == "third"
    again = begun("fourth")
    assert again.sweep_id == "first"
    assert again.trials() == {"r1": TRIAL}


def test_a_worker_that_joins_with_other_settings_is_not_given_the_stopped_trials():
    begun("first").enter(TRIAL)
    assert joined("first").trials() == {"r1": TRIAL}
    assert joined("first", conditions={"train.learning_rate": 0.1}).trials() == {}
    assert joined("another").trials() == {}


@pytest.mark.parametrize(("text", "message"), [("{", "is damaged"), ('{"version": 99}', "Upgrade it")])
def test_a_record_that_cannot_be_read_is_refused_and_kept(text, message):
    Path(RECORD_FILE).write_text(text)
    with pytest.raises(UserError, match=message):
        begun("first")
    assert Path(RECORD_FILE).read_text() == text


def test_version_1_opens():
    shutil.copy(SAMPLES / "wandb_sweeps_v1.json", RECORD_FILE)
    [stored] = json.loads(Path(RECORD_FILE).read_text())["sweeps"]
    trials = joined("abc", stored["conditions"]).trials()
    assert [(trial.run_id, trial.has_ended) for trial in trials.values()] == [("r1", True), ("r2", True)]
    assert trials["r2"].values == {"train.gamma": 0.8}
