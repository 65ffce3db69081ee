import contextlib
import io
import shutil

import pytest

from tests.helpers import ONE_UPDATE, train


@pytest.fixture(scope="session")
def _trained_runs(tmp_path_factory):
    from nmmo_lab.cli import main

    folder = tmp_path_factory.mktemp("trained")
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        assert main(train("whole")) == 0
        assert main(train("begun", *ONE_UPDATE)) == 0
    return folder / "runs"


@pytest.fixture
def whole_run(_trained_runs):
    """Put the run that `train("whole")` makes in runs/whole, without training it again."""
    shutil.copytree(_trained_runs / "whole", "runs/whole")


@pytest.fixture
def begun_run(_trained_runs):
    """Put the run that `train("run", *ONE_UPDATE)` makes in runs/run, without training it again."""
    shutil.copytree(_trained_runs / "begun", "runs/run")
