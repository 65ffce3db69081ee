"""Proximal policy optimization, the default learner. ppo.py has the algorithm, and its settings are in `train`."""

from typing import TYPE_CHECKING

from reinforcement_learning.algorithms.spec import LearnerContext, LearnerSpec

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner

# The `train` settings that only PPO's loss reads. Other algorithms say which of them they do without.
VALUE_CLIPPING_SETTINGS = ("clip_vloss", "vf_clip_coef")
PPO_SETTINGS = ("gae_lambda", "norm_adv", "clip_coef", "ent_coef", "vf_coef", "target_kl", *VALUE_CLIPPING_SETTINGS)

PPO_LOSSES = (
    "total",
    "policy_loss",
    "value_loss",
    "entropy",
    "approx_kl",
    "clipfrac",
    "grad_norm",
    "epochs",
    "explained_variance",
)
TEACHER_LOSSES = ("teacher_kl", "unavailable", "teacher_weight")


def build(context: LearnerContext) -> "Learner":
    """Return plain PPO, or kickstarted PPO if the run has a teacher."""
    from reinforcement_learning.algorithms.imitation.distillation import KickstartedPPO
    from reinforcement_learning.algorithms.ppo.ppo import PPO

    source = context.imitation
    if source is None or source.make_teacher is None:
        return PPO(context.actor, context.settings, context.seed, context.ranks)
    return KickstartedPPO(
        context.actor,
        context.settings,
        context.seed,
        context.ranks,
        imitation=source.settings,
        make_teacher=source.make_teacher,
    )


SPEC = LearnerSpec(
    name="ppo",
    build=build,
    losses=PPO_LOSSES,
    supports_auxiliary_losses=True,
    imitation_settings=("teacher", "specialists", "kl_weight", "fade_steps"),
    imitation_losses={"teacher": TEACHER_LOSSES},
)
