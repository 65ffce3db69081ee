"""The staged sampler in a game whose tasks are for teams."""

from tests.helpers import train


def test_the_refusal_does_not_advise_the_task_set_that_was_given(refuses):
    output = refuses(*train("run", "--game", "team_tasks", "--sampler", "staged", "-c", "staged"))
    assert "tasks for teams" in output
    assert "-c staged" not in output
