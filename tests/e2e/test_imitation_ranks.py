"""Behaviour cloning on two ranks."""

import pytest
import torch

from nmmo_common.packing import decompress_arrays
from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ROOT, SAMPLES, read_metrics, train

pytestmark = [pytest.mark.loopback, pytest.mark.cluster]


def test_each_rank_clones_from_its_own_position_in_the_recording_with_auxiliary_losses():
    agent = ("-a", ROOT / "examples" / "curious_agent")
    cloning = ("--learner", "imitate", "--imitation.recording", SAMPLES / "recording_v1.npz", "-c", "heldout")
    succeeds_on_two_ranks(*train("run", *agent, *cloning))

    for metrics in read_metrics("runs/run"):
        assert metrics["losses/recorded_steps"] >= 2 * 256  # a batch from each rank
        assert metrics["losses/auxiliary/move"] > 0

    leaders_state = torch.load("runs/run/trainer_state.pt")
    [others_state] = leaders_state["other_ranks"]
    leaders_teacher = leaders_state.get("learners_own", leaders_state)["teacher"]
    others_teacher = others_state.get("learners_own", others_state)["teacher"]
    assert leaders_teacher["rng"] != others_teacher["rng"]
    assert decompress_arrays(leaders_teacher["collector"]["worlds"])["cursors"].shape == (2, 4)
