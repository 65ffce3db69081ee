"""The global state's arithmetic, which must not depend on the order in which a device adds."""

import numpy as np
import torch

from nmmo_common.compute.tensors import CPU
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.collection.global_state import GlobalState
from tests.helpers import busy_frames


def test_a_teams_state_is_the_same_to_the_last_bit_however_the_teams_are_numbered():
    frame = busy_frames()[0]
    global_state = GlobalState(EnvSettings(), num_worlds=2)
    states = global_state.of(TensorFrame.of(frame, CPU)).view(2, 128, -1)

    new_number = np.random.default_rng(0).permutation(128)
    renumbered = frame.select(np.arange(len(frame)))
    renumbered.agents["team"] = new_number[frame.agents["team"]]
    renumbered_states = global_state.of(TensorFrame.of(renumbered, CPU)).view(2, 128, -1)
    assert torch.equal(renumbered_states[:, new_number], states)
