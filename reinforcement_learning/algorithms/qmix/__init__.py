"""QMIX, which is VDN with a learned mixer. qmix.py has the mixer, and vdn/vdn.py the rest of the algorithm."""

from dataclasses import replace
from typing import TYPE_CHECKING

from reinforcement_learning.algorithms import vdn
from reinforcement_learning.algorithms.qmix.settings import QmixSettings
from reinforcement_learning.algorithms.spec import LearnerContext

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


def build(context: LearnerContext) -> "Learner":
    from reinforcement_learning.algorithms.qmix.qmix import QMIX

    teams = context.require_teams()
    return QMIX(context.actor, context.settings, context.seed, context.ranks, teams, context.own_settings)


SPEC = replace(vdn.SPEC, name="qmix", build=build, settings=QmixSettings)
