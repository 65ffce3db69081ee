"""builtin:adept and builtin:generalist work wherever a policy file does. tests/e2e/test_commands.py tries a wheel."""

import hashlib
import shutil
from pathlib import Path

import pytest
import yaml

import agent_zoo
import nmmo_lab
from agent_zoo.core.policies import builtin
from scripts.build_steps import POLICY_FILES
from tests.helpers import ONE_UPDATE, ROOT, TINY, assert_same_run, train

ADEPT = ROOT / "policies" / "adept.pt"
SMALL_GAME = ("--env.num-agents", 16, "--env.num-npcs", 16, "--env.num-maps", 2, "--env.max-episode-length", 5)


@pytest.fixture
def install_elsewhere(monkeypatch):
    """Give a function that has the built-in policies found in a new folder, as on another machine, and returns it."""

    def install(name):
        folder = Path(name).absolute()
        (folder / "games").mkdir(parents=True)
        for file in POLICY_FILES:
            shutil.copy(ROOT / "policies" / file, folder / file)
        monkeypatch.setattr(builtin, "_FOLDER_IN_WHEEL", folder)
        return folder

    return install


def test_a_wheel_is_built_with_every_builtin_policy():
    assert set(POLICY_FILES) == set(builtin.BUILTIN_POLICIES.values())
    assert all(f"policies/{file}" in (ROOT / "MANIFEST.in").read_text() for file in POLICY_FILES)


@pytest.mark.parametrize(("name", "file"), [("adept", "adept.pt"), ("generalist", "games/generalist.pt")])
def test_a_builtin_policy_is_the_checkouts_file(succeeds, name, file):
    path = ROOT / "policies" / file
    assert succeeds("inspect", f"builtin:{name}") == succeeds("inspect", path)
    observations, _ = nmmo_lab.parallel_env("heldout", num_agents=4, num_maps=2).reset(seed=1)
    by_name, by_path = (agent_zoo.load(source).predict(observations) for source in (f"builtin:{name}", path))
    assert by_name.value.tolist() == by_path.value.tolist()


@pytest.mark.parametrize(
    "arguments",
    [
        ("inspect", "builtin:adpet"),
        ("evaluate", "builtin:adpet", "pve"),
        ("watch", "builtin:adpet", "--gif", "game.gif"),
        ("record", "builtin:adpet"),
        train("run", "--init-from", "builtin:adpet"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_misspelt_name_is_corrected(refuses, arguments):
    assert "Did you mean 'builtin:adept'?" in refuses(*arguments)


def test_results_are_those_of_the_file_and_stay_out_of_the_package(succeeds, refuses, install_elsewhere):
    package = install_elsewhere("package")
    installed = set(package.rglob("*"))

    output = succeeds("evaluate", "builtin:adept", "builtin:generalist", "pvp", "-n", 1, *SMALL_GAME)
    [folder] = Path("evaluations").iterdir()
    assert f"nmmo-lab summarize {folder}" in output
    by_name = nmmo_lab.summarize(folder)
    assert set(by_name["policy_name"]) == {"adept", "generalist"}

    Path("copies").mkdir()
    for file in POLICY_FILES:
        shutil.copy(package / file, "copies")
    succeeds("evaluate", "copies", "pvp", "-n", 1, *SMALL_GAME)
    assert by_name.equals(nmmo_lab.summarize("copies"))

    assert "Give it alone" in refuses("evaluate", "copies", "builtin:adept", "pvp")
    assert "--checkpoints" in refuses("evaluate", "builtin:adept", "pve", "--checkpoints", 2)
    assert set(package.rglob("*")) == installed


def test_replays_and_recordings_go_to_the_working_folder(succeeds):
    succeeds("watch", "builtin:adept", "--gif", "game.gif", *SMALL_GAME)
    succeeds("condition", "builtin:adept", "-t", 0, *SMALL_GAME)
    succeeds("train", "-m", "replay", "-p", "builtin:generalist", *SMALL_GAME)
    succeeds("record", "builtin:adept", "-n", 1, *SMALL_GAME)

    assert {path.name for path in Path().glob("[!.]*")} == {"game.gif", "replays", "adept_1.npz"}
    assert {path.parent.name for path in Path("replays").glob("*/*.replay.lzma")} == {"adept", "generalist"}


@pytest.mark.slow
def test_a_run_starts_from_a_builtin_policy_and_records_its_name(succeeds):
    worlds = ("--train.num-envs", 1, "--train.batch-size", 64, "--train.batch-rows", 4, "--train.total-timesteps", 1)
    succeeds("train", "-a", "adept", "-n", "run", "--init-from", "builtin:adept", *SMALL_GAME, *worlds)
    parent = yaml.safe_load(Path("runs/run/config.yaml").read_text())["parent"]
    assert parent == {"file": "builtin:adept", "sha256": hashlib.sha256(ADEPT.read_bytes()).hexdigest()}


@pytest.mark.slow
def test_a_run_with_a_builtin_teacher_and_opponent_continues_on_another_machine(succeeds, install_elsewhere):
    flags = (
        *("--imitation.teacher", "builtin:adept"),
        *("--train.pool-dir", "builtin:generalist"),
        *("--train.pool-kernel", "0,1"),
    )
    first_machine = install_elsewhere("first")
    succeeds(*train("whole", *flags, steps=600))
    succeeds(*train("run", *flags, *ONE_UPDATE, steps=600))

    shutil.rmtree(first_machine)
    install_elsewhere("second")
    succeeds("train", "-n", "run", "--train.max-minutes", "~")
    assert_same_run("whole", "run")


def test_a_study_knows_a_builtin_policy_by_its_content(install_elsewhere):
    from nmmo_lab.cli.training_flags import request_from_flags
    from nmmo_lab.experiments.conditions import conditions_of

    package = install_elsewhere("package")
    for flag in ("--init-from", "--imitation.teacher"):
        request = request_from_flags([*TINY, flag, "builtin:adept"])
        shutil.copy(ADEPT, package / "adept.pt")
        before = conditions_of(request, varied=())
        shutil.copy(package / "games/generalist.pt", package / "adept.pt")
        assert conditions_of(request, varied=()) != before
