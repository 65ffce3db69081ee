"""Multi-agent PPO, with a central critic. mappo.py has the algorithm."""

from typing import TYPE_CHECKING

from reinforcement_learning.algorithms.mappo.settings import MappoSettings
from reinforcement_learning.algorithms.ppo import PPO_LOSSES, VALUE_CLIPPING_SETTINGS
from reinforcement_learning.algorithms.spec import LearnerContext, LearnerSpec

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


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
