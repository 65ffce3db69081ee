"""Value-decomposition networks. vdn.py has the algorithm, and replay_buffer.py its replay buffer."""

from typing import TYPE_CHECKING

from reinforcement_learning.algorithms.ppo import PPO_SETTINGS
from reinforcement_learning.algorithms.spec import LearnerContext, LearnerSpec
from reinforcement_learning.algorithms.vdn.settings import VdnSettings

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner


def build(context: LearnerContext) -> "Learner":
    from reinforcement_learning.algorithms.vdn.vdn import VDN

    teams = context.require_teams()
    return VDN(context.actor, context.settings, context.seed, context.ranks, teams, context.own_settings)


SPEC = LearnerSpec(
    name="vdn",
    build=build,
    losses=("total", "td_error", "team_value", "target_value", "grad_norm", "epsilon", "replay_steps", "replay_mb"),
    settings=VdnSettings,
    needs_teams=True,
    replay_buffer_mb=lambda own_settings: own_settings.replay_mb,
    unused_train_settings=PPO_SETTINGS,
    # A rollout of the built-in agents' `gpu` presets has 262,144 steps, eight times as many as swift's on a CPU. So
    # these are eight times the defaults: the buffer holds about four rollouts, and epsilon falls over 15 updates.
    presets={"gpu": {"replay_mb": 4000, "epsilon_steps": 4_000_000}},
)
