"""The `qmix` section of the settings."""

from pydantic import Field

from nmmo_sim.settings import Count
from reinforcement_learning.algorithms.spec import MAX_LAYER_WIDTH
from reinforcement_learning.algorithms.vdn.settings import VdnSettings


class QmixSettings(VdnSettings):
    """With --learner qmix: Q-learning from a replay buffer, with a mixer."""

    mixer_size: Count = Field(32, ge=1, le=MAX_LAYER_WIDTH)
    """Width of the mixer's hidden layer."""
    hypernetwork_size: Count = Field(64, ge=1, le=MAX_LAYER_WIDTH)
    """Width of the networks that make the mixer's weights from the global state."""
