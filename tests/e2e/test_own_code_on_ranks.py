"""An agent that has batch norm and draws from the global generators, on two ranks and with evaluations."""

import pytest

from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ONE_UPDATE, ROOT, assert_same_run, read_metrics, train

pytestmark = pytest.mark.loopback

FLAGS = (
    *("-a", ROOT / "tests" / "support" / "unruly_agent"),
    *("-c", "heldout"),
    *("--train.eval-interval", 100),  # Only the last policy is evaluated.
    *("--train.eval-episodes", 1),
)


def test_two_ranks_continue_exactly_and_the_evaluations_agree():
    """A continued rank takes the leader's statistics, so the runs would part if each rank had kept its own."""
    succeeds_on_two_ranks(*train("whole", *FLAGS))
    succeeds_on_two_ranks(*train("pieces", *FLAGS, *ONE_UPDATE))
    succeeds_on_two_ranks(*train("pieces", *FLAGS, "--train.max-minutes", "none"))
    assert_same_run("whole", "pieces")

    whole, pieces = (read_metrics(f"runs/{name}", "evaluations.jsonl")[-1] for name in ("whole", "pieces"))
    assert whole == pieces
