import pytest
import torch

from nmmo_common.packing import decompress_arrays
from tests.e2e.test_ranks import TORCHRUN, _gloo_on_loopback  # noqa: F401
from tests.helpers import ROOT, SAMPLES, read_metrics, start, train

pytestmark = [pytest.mark.loopback, pytest.mark.cluster]


def test_two_ranks_clone_from_places_of_their_own_with_auxiliary_losses():
    flags = ("--learner", "imitate", "--imitation.recording", SAMPLES / "recording_v1.npz", "-c", "heldout")
    with start("--", *train("a", "-a", ROOT / "examples" / "curious_agent", *flags), before=TORCHRUN) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    lines, state = read_metrics("runs/a"), torch.load("runs/a/trainer_state.pt")
    assert all(line["losses/recorded_steps"] >= 2 * 256 and line["losses/auxiliary/move"] > 0 for line in lines)
    first, second = (own.get("learners_own", own)["teacher"] for own in (state, *state["other_ranks"]))
    assert first["rng"] != second["rng"]
    assert decompress_arrays(first["collector"]["worlds"])["cursors"].shape == (2, 4)
