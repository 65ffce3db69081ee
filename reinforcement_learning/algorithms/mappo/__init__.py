"""Multi-agent PPO, with a central critic. mappo.py has the algorithm."""

from typing import TYPE_CHECKING

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section
from reinforcement_learning.algorithms.ppo import PPO_LOSSES, VALUE_CLIPPING_SETTINGS
from reinforcement_learning.algorithms.spec import MAX_LAYER_WIDTH, LearnerContext, LearnerSpec

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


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


def build(context: LearnerContext) -> "Learner":
    from reinforcement_learning.algorithms.mappo.mappo import MAPPO

    teams = context.require_teams()
    return MAPPO(context.actor, context.settings, context.seed, context.ranks, teams, context.own_settings)


SPEC = LearnerSpec(
    name="mappo",
    build=build,
    losses=(*PPO_LOSSES, "critic_loss"),
    settings=MappoSettings,
    needs_teams=True,
    supports_auxiliary_losses=True,
    unused_train_settings=VALUE_CLIPPING_SETTINGS,
)
