"""A study or a sweep goes on only with the settings, tasks and code that it began with."""

import json
import shutil
from pathlib import Path

import pytest

from analysis.results.runs import group_by_settings, notes_on_histories, read_runs
from nmmo_common.errors import UserError
from nmmo_lab.experiments.studies.record import checked_request, record_conditions
from nmmo_lab.workflows.training import train_run
from tests.helpers import SAMPLES, TINY, code_blocks
from tests.nmmo_lab.experiments.test_study import plan

FLAGS = ["-a", "hybrid", *TINY, "--train.total-timesteps", "1"]
SURVIVE = "- {predicate: TickGE, args: {num_tick: 50}}"


def begin(*flags, grid=None):
    """Record a study as begun, without training it, and return its plan."""
    planned = plan(grid or {}, seeds=2, flags=[*FLAGS, *flags])
    record_conditions(planned)
    planned.runs[0].path.mkdir(exist_ok=True)
    (planned.runs[0].path / "trainer_state.pt").touch()
    return planned


def write_learner(sign="-"):
    Path("mine.py").write_text(code_blocks("guide/own-learner.md", "python")[0].replace("-log_prob", f"{sign}log_prob"))


@pytest.mark.parametrize("rule_comes_first", [False, True])
def test_a_rule_that_is_added_or_dropped_is_refused(refuses, rule_comes_first):
    rule = ["--rule", "RESOURCE_DEPLETION_RATE=50"]
    begin(*(rule if rule_comes_first else []))
    change = "was 50, and is not set" if rule_comes_first else "was not set, and is 50"
    refusal = refuses("study", "s", *FLAGS, *([] if rule_comes_first else rule))
    assert f"RESOURCE_DEPLETION_RATE {change}" in refusal
    assert "--harmless-edit" not in refusal


def test_a_setting_that_cannot_alter_the_weights_may_change_and_no_other_is_a_harmless_edit():
    begin()
    begin("--train.checkpoint-interval", "7", "--train.pool-interval", "3", "--train.eval-interval", "5")
    with pytest.raises(UserError, match=r"train\.gamma was 0\.99, and is 0\.5"):
        begin("--train.gamma", "0.5", "--harmless-edit", "just a discount")


@pytest.mark.parametrize(
    "arguments",
    [
        "--game king_of_the_hill --vary env.map_size=40,128",
        "--game king_of_the_hill --vary env.num_npcs=4,8",
        "--game king_of_the_hill --vary run.curriculum=training,tutorial",
        "--vary train.pool_interval=1,5",
        "--vary train.checkpoint_interval=1,5",
        "--vary train.eval_episodes=1,5",
        "--vary syllabus.stage_return=0.1,0.5",
        "--vary train.vf_clip_coef=0.1,0.5 --train.no-clip-vloss",
        "--vary run.curriculum=a.yaml,b.yaml",
    ],
)
def test_arms_that_would_train_alike_are_refused(refuses, monkeypatch, arguments):
    monkeypatch.setattr("nmmo_lab.experiments.studies.running._train_in_workers", lambda *arguments: 1)
    for name in ("a.yaml", "b.yaml"):
        Path(name).write_text(SURVIVE)
    assert "would train alike" in refuses("study", "s", "-a", "swift", *arguments.split())
    assert not Path("runs").exists()


def test_an_edited_learner_is_refused_until_the_edit_is_declared_harmless():
    learner = ["--learner", "mine.py:Reinforce"]
    write_learner()
    planned = plan({}, 2, [*FLAGS, *learner])
    first, second = planned.runs
    record_conditions(planned)
    train_run(checked_request(first))

    # Neither the study that is under way nor a new command takes up the edit.
    write_learner(sign="+")
    with pytest.raises(UserError, match=r"seed=2 would be unlike .* the learner's code was"):
        checked_request(second)
    with pytest.raises(UserError, match=r"the learner's code was .* --harmless-edit REASON"):
        record_conditions(planned)

    write_learner(sign="-1 * ")
    declared = plan({}, 2, [*FLAGS, *learner, "--harmless-edit", "the same product"])
    record_conditions(declared)
    train_run(checked_request(declared.runs[1]))
    groups = group_by_settings(read_runs([first.path, second.path]))
    assert list(groups) == ["hybrid"]
    assert "the same product" in notes_on_histories(groups)[0]

    # The declaration outlasts the flag and holds both ways, but it does not cover a further edit.
    write_learner()
    record_conditions(planned)
    write_learner(sign="+")
    with pytest.raises(UserError, match="reason for an earlier edit"):
        record_conditions(declared)


@pytest.mark.slow
def test_the_command_refuses_an_edited_learner_and_its_workers_record_a_declared_one(succeeds, refuses):
    command = ["study", "s", *FLAGS, "--learner", "mine.py:Reinforce", "-j", 1, "--seeds"]
    write_learner()
    succeeds(*command, 1)
    write_learner(sign="+")
    assert "the learner's code" in refuses(*command, 2)
    succeeds(*command, 2, "--harmless-edit", "only a sign")
    assert succeeds("status", "runs/s").count("only a sign") == 1


def test_an_edited_agent_is_refused():
    shutil.copytree(SAMPLES / "agent_v1", "agent_zoo/scout")
    begin("-a", "scout")
    with Path("agent_zoo/scout/network.py").open("a") as file:
        file.write("WIDTH = 3\n")
    with pytest.raises(UserError, match="the hash of the agent's code was"):
        begin("-a", "scout")


def test_a_version_1_study_goes_on_and_is_still_checked_by_its_own_hash_of_the_tasks():
    def record_again(*flags, **stored):
        shutil.copytree(SAMPLES / "study_v1", "runs/s", dirs_exist_ok=True)
        content = json.loads(Path("runs/s/study.json").read_text())
        content["conditions"]["gamma=0.9,"] |= stored
        Path("runs/s/study.json").write_text(json.dumps(content))
        flags = ["-a", "swift", "--train.total-timesteps", "1000", "--train.device", "cpu", *flags]
        record_conditions(plan({"train.gamma": [0.9]}, 2, flags))

    Path("runs/s/gamma=0.9,seed=1").mkdir(parents=True)
    Path("runs/s/gamma=0.9,seed=1/trainer_state.pt").touch()
    record_again()
    with pytest.raises(UserError, match="RESOURCE_DEPLETION_RATE was not set"):
        record_again("--rule", "RESOURCE_DEPLETION_RATE=50")
    with pytest.raises(UserError, match=r"the tasks in run\.curriculum was 0123456789ab"):
        record_again(**{"the hash of the tasks in run.curriculum": "0123456789ab"})
    with pytest.raises(UserError, match="corrections was none, and is replay-sampling"):
        record_again("--learner", "vdn", **{"run.learner": "vdn"})


def test_a_version_2_study_goes_on_with_its_harmless_edit():
    shutil.copytree(SAMPLES / "study_v2", "runs/s")
    Path("runs/s/seed=1").mkdir()
    Path("runs/s/seed=1/trainer_state.pt").touch()
    Path("t.yaml").write_text(SURVIVE)
    [edit] = checked_request(begin("-c", "t.yaml").runs[1]).options.declared_edits
    assert edit.reason == "a longer life"
    Path("t.yaml").write_text(SURVIVE.replace("50", "5"))
    with pytest.raises(UserError, match=r"the tasks in run\.curriculum"):
        begin("-c", "t.yaml")


def test_a_sweep_refuses_a_new_rule_and_stops_when_its_tasks_are_edited(refuses, monkeypatch):
    def edit_tasks(request):
        Path("t.yaml").write_text(SURVIVE.replace("50", "5"))
        return 0

    monkeypatch.setattr("nmmo_lab.experiments.sweeps.trials.run_training", edit_tasks)
    Path("config.yaml").write_text("sweep: {parameters: {train.clip_vloss: {values: [true, false]}}}")
    Path("t.yaml").write_text(SURVIVE)
    command = ["train", "-m", "sweep", *FLAGS, "-c", "t.yaml", "--trials", 2, "--train.no-clip-vloss"]
    assert "the tasks in run.curriculum was" in refuses(*command)

    Path("t.yaml").write_text(SURVIVE)
    assert "RESOURCE_DEPLETION_RATE" in refuses(*command, "--rule", "RESOURCE_DEPLETION_RATE=50")
    assert "train.max_minutes was None" in refuses(*command, "--train.max-minutes", 5)
    # This has no effect beside the flags, but it has in some trials.
    assert "train.vf_clip_coef was" in refuses(*command, "--train.vf-clip-coef", 0.5)
