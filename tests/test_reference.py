"""The generated files are up to date, and docs/reference/metrics.md names every metric that a run logs."""

import re
from pathlib import Path

import pytest

from reinforcement_learning.algorithms.learners import builtin_learners, find_learner
from scripts.site_hooks import first_column, table_rows
from scripts.write_reference import generated_files
from tests.helpers import ROOT

METRICS_PAGE = (ROOT / "docs" / "reference" / "metrics.md").read_text()


def test_the_generated_files_are_up_to_date():
    stale = [path.name for path, text in generated_files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `make docs` to write these files again, and commit them."


def test_the_generated_files_do_not_depend_on_the_terminal_or_the_working_folder(monkeypatch):
    expected = generated_files()
    monkeypatch.setenv("COLUMNS", "40")
    Path("config.yaml").write_text("agent: no_such_agent")
    assert generated_files() == expected


def documented_metrics():
    """Return the page's keys of metrics.jsonl. A table that is headed by a prefix gives the rest of each key."""
    keys = {key for row in table_rows(METRICS_PAGE, "Key") for key in re.findall("`(.+?)`", row.split("|")[1])}
    for prefix in re.findall(r"^\| `(\S+/)` \|", METRICS_PAGE, re.MULTILINE):
        keys |= {prefix + name for name in first_column(METRICS_PAGE, f"`{prefix}`")}
    return keys


@pytest.mark.parametrize("learner", builtin_learners())
def test_the_page_of_metrics_has_the_losses_of_each_learner(learner):
    assert {f"losses/{name}" for name in find_learner(learner).losses} <= documented_metrics()


def test_the_page_of_metrics_has_all_that_a_run_logs(trainer_with):
    games = "--game tasks,team_battle --env.team-size 4 --env.max-episode-length 8 --train.num-envs 4"
    trainer = trainer_with(f"-a hybrid {games} --train.batch-size 1024")
    logged = {re.sub(r"^games/\w+/", "games/<name>/", key) for key in trainer.update()}
    assert {"stats/task/completed", "games/<name>/decided"} <= logged
    assert logged <= documented_metrics()
