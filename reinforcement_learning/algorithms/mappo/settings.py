"""The `mappo` section of the settings."""

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section
from reinforcement_learning.algorithms.spec import MAX_LAYER_WIDTH


class MappoSettings(Section):
    """With --learner mappo: the central critic."""

    critic_size: Count = Field(128, ge=1, le=MAX_LAYER_WIDTH)
    """Width of the critic's two hidden layers."""
    critic_learning_rate: Number = Field(1e-3, gt=0)
    """Adam's step size for the critic. It falls with train.learning_rate."""
    critic_steps: Count = Field(32, ge=1)
    """The critic's gradient steps in each update."""
    critic_batch: Count = Field(256, ge=1, le=2**20)
    """Team steps in each of the critic's minibatches. A team step is one tick of one team."""
