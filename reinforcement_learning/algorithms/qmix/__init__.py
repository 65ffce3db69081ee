"""QMIX, which is VDN with a learned mixer. qmix.py has the mixer, and vdn/vdn.py the rest of the algorithm."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from nmmo_sim.settings import Count
from reinforcement_learning.algorithms import vdn
from reinforcement_learning.algorithms.spec import MAX_LAYER_WIDTH, LearnerContext

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


class QmixSettings(vdn.VdnSettings):
    """With --learner qmix: Q-learning from a replay buffer, with a mixer."""

    mixer_size: Count = Field(32, ge=1, le=MAX_LAYER_WIDTH)
    """Width of the mixer's hidden layer."""
    hypernetwork_size: Count = Field(64, ge=1, le=MAX_LAYER_WIDTH)
    """Width of the networks that make the mixer's weights from the global state."""


def build(context: LearnerContext) -> "Learner":
    from reinforcement_learning.algorithms.qmix.qmix import QMIX

    teams = context.require_teams()
    return QMIX(context.actor, context.settings, context.seed, context.ranks, teams, context.own_settings)


SPEC = replace(vdn.SPEC, name="qmix", build=build, settings=QmixSettings)
