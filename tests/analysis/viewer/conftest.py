import pytest

from tests.analysis.viewer.support import expect_tick


@pytest.fixture
def view(page, succeeds):
    """A function that makes a replay's page, and opens that as a file."""

    def open_replay(path):
        succeeds("view", path, "--no-open")
        page.goto(path.with_suffix(".html").resolve().as_uri())
        expect_tick(page, 0)

    return open_replay
