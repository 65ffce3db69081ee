"""Learning from a teacher or from a recording. Start with distillation.py.

teachers.py asks a teacher what it would do, and teacher_targets.py turns the answer into the student's targets.
behaviour_cloning.py puts recordings in the place of the teacher, and recorded_worlds.py in that of the engine.
"""

from typing import TYPE_CHECKING

from reinforcement_learning.algorithms.ppo import PPO_LOSSES, TEACHER_LOSSES
from reinforcement_learning.algorithms.spec import LearnerContext, LearnerSpec

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


def build(context: LearnerContext) -> "Learner":
    """Return distillation if the run has a teacher, or behaviour cloning if it has recordings."""
    from reinforcement_learning.algorithms.imitation.behaviour_cloning import BehaviourCloning
    from reinforcement_learning.algorithms.imitation.distillation import Distillation

    source = context.imitation
    assert source is not None, "The settings of a run with nothing to imitate are refused."
    common = (context.actor, context.settings, context.seed, context.ranks)
    if source.make_teacher:
        return Distillation(*common, imitation=source.settings, make_teacher=source.make_teacher)
    return BehaviourCloning(*common, imitation=source.settings, recordings=source.recordings, load=source.load_player)


SPEC = LearnerSpec(
    name="imitate",
    build=build,
    losses=(*(name for name in PPO_LOSSES if name != "clipfrac"), *TEACHER_LOSSES),
    supports_auxiliary_losses=True,
    refused_train_settings=("clip_coef", "norm_adv"),
    imitation_settings=("teacher", "specialists", "recording", "kl_weight"),
    needs_imitation_source=True,
    imitation_losses={"recording": ("recorded_steps",)},
)
