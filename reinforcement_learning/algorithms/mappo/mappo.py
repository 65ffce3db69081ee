"""Multi-agent PPO: the members of a team share one advantage, which comes from a central critic.

Yu et al., 2022, "The Surprising Effectiveness of PPO in Cooperative Multi-Agent Games". Training is centralized and
execution is not: the critic reads the global state, but no agent needs it to act, and a policy file does not hold it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from reinforcement_learning.algorithms.mappo.settings import MappoSettings
from reinforcement_learning.algorithms.ppo.ppo import PPO
from reinforcement_learning.algorithms.team_networks import require_same_teams, seeded
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOTargets, advantages
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import TeamShape, Trajectories


class CriticInputs(NamedTuple):
    """What the critic reads, with a row for each step of a team."""

    state: Tensor  # [steps, state width] the global state
    member_values: Tensor  # [steps, team size] each member's own estimate of the team's value, or 0 if it is dead
    num_living: Tensor  # [steps]


class Critic(nn.Module):
    """The central critic, which estimates a team's value as a correction to the mean of its members' own estimates.

    The global state leaves out the terrain, the task and the past. Those reach the critic through the members' values.
    """

    def __init__(self, teams: TeamShape, width: int) -> None:
        super().__init__()
        # The correction starts at zero.
        last = nn.Linear(width, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        first = nn.Linear(teams.state_width + teams.size, width)
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Linear(width, width), nn.ReLU(), last)

    def forward(self, state: Tensor, member_values: Tensor, num_living: Tensor) -> Tensor:
        """Return the team's value, [steps], from the fields of `CriticInputs`."""
        mean_value = member_values.sum(1) / num_living.clamp(min=1)
        correction = self.layers(torch.cat([state, member_values], dim=1))[:, 0]
        return mean_value + correction


class MAPPO(PPO):
    """PPO on the team's advantage. The model's own value head learns each member's estimate of the team's return."""

    # A user's subclass has no spec, and asks for teams by inheriting this. Nothing passes it `own`, so its `__init__`
    # must supply that.
    uses_teams = True

    def __init__(
        self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks, teams: TeamShape, own: MappoSettings
    ) -> None:
        # The targets' old value is the critic's, so clipping would hold a member's estimate near that, and not near
        # what the estimate was.
        super().__init__(actor, settings.model_copy(update={"clip_vloss": False}), seed, ranks)
        self._teams = teams
        self._own_settings = own
        self.critic = seeded(seed, lambda: Critic(teams, own.critic_size)).to(actor.device)
        self._critic_optimizer = Optimizer(actor, settings.model_copy(update={"optimizer": "adam"}), ranks, self.critic)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Update the policy by PPO, and then fit the critic to the same rollout."""
        losses, abs_advantage = super().update(trajectories, learning_rate, on_progress)

        # The critic's learning rate is annealed in step with the policy's.
        critic_rate = self._own_settings.critic_learning_rate * learning_rate / self._settings.learning_rate
        self._critic_optimizer.set_rate(critic_rate)
        losses["critic_loss"] = self._fit_critic(trajectories)
        return UpdateResult(losses, abs_advantage)

    def targets(self, trajectories: Trajectories) -> PPOTargets:
        """Give each step the value and the advantage of its team.

        The dead have no steps, so they count neither in the loss nor in the advantages' statistics.
        """
        sim_device = trajectories.log_prob.device
        team_step = trajectories.require_teams().team_step
        team_value, team_advantage = self.team_targets(trajectories)
        value = team_value.to(sim_device)[team_step]
        advantage = team_advantage.to(sim_device)[team_step]
        return PPOTargets(torch.ones_like(advantage), trajectories.log_prob, value, advantage)

    @torch.no_grad()
    def team_targets(self, trajectories: Trajectories) -> tuple[Tensor, Tensor]:
        """Return the critic's value and the advantage of each step of a team, on the network's device."""
        teams = trajectories.require_teams()
        device = self._actor.device
        value = self.critic(*self._critic_inputs(trajectories))
        next_value = self.critic(*self._next_critic_inputs(trajectories)) * ~teams.terminated.to(device)
        # This puts every team's reward on the scale of one agent's. A team's size counts its dead too.
        team_size = teams.by_member(trajectories.agents("team_size")).amax(1)
        advantage = advantages(
            (teams.reward / team_size).to(device),
            value,
            next_value,
            continues=teams.continues.to(device),
            gamma=self._settings.gamma,
            lam=self._settings.gae_lambda,
            kernel_device=self._actor.sim_device,
        )
        return value, advantage

    def _critic_inputs(self, trajectories: Trajectories) -> CriticInputs:
        """Return what the critic reads before each step of a team."""
        teams = trajectories.require_teams()
        device = self._actor.device
        return CriticInputs(
            state=teams.state.to(device),
            member_values=teams.by_member(trajectories.value).to(device),
            num_living=(teams.members >= 0).float().sum(1).to(device),
        )

    def _next_critic_inputs(self, trajectories: Trajectories) -> CriticInputs:
        """Return what the critic reads after each step of a team."""
        teams = trajectories.require_teams()
        device = self._actor.device
        survives = ~trajectories.terminated
        return CriticInputs(
            state=teams.next_state.to(device),
            member_values=teams.by_member(trajectories.next_value).to(device),
            num_living=teams.by_member(survives.float()).sum(1).to(device),
        )

    def _fit_critic(self, trajectories: Trajectories) -> float:
        """Regress the critic on the teams' lambda-returns, and return its mean loss."""
        inputs = self._critic_inputs(trajectories)
        old_value, advantage = self.team_targets(trajectories)
        returns = old_value + advantage

        num_rows = max(1, self._ranks.share_of(self._own_settings.critic_batch))
        losses = []
        for _ in range(self._own_settings.critic_steps):
            drawn = self._rng.integers(len(returns), size=num_rows)
            rows = torch.from_numpy(drawn).to(returns.device)
            value = self.critic(*(column[rows] for column in inputs))
            loss = 0.5 * (value - returns[rows]).square().mean()
            # The optimizer sums the ranks' gradients, so this makes it their mean.
            self._critic_optimizer.step(self._critic_optimizer.gradient_of(loss / self._ranks.count))
            losses.append(loss.detach())

        own_mean = torch.stack(losses).mean().item()
        return float(np.mean(self._ranks.all_gather(own_mean)))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "critic": self.critic.state_dict(),
            "critic_optimizer": self._critic_optimizer.state_dict(),
            "teams": tuple(self._teams),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_same_teams(state["teams"], self._teams, state["critic"], self.critic)
        super().load_state_dict(state)
        self.critic.load_state_dict(state["critic"])
        self._critic_optimizer.load_state_dict(state["critic_optimizer"])
