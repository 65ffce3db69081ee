"""MAPPO: PPO in which a team's members share one advantage, from a central critic. Acting does not need the critic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from reinforcement_learning.algorithms.mappo import MappoSettings
from reinforcement_learning.algorithms.ppo.ppo import PPO
from reinforcement_learning.algorithms.team_networks import require_same_teams, seeded
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOTargets, advantages
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import TeamShape, Trajectories


class Critic(nn.Module):
    """Besides the global state it reads each member's own estimate, which knows the terrain, the task and the past."""

    def __init__(self, teams: TeamShape, width: int) -> None:
        super().__init__()
        last = nn.Linear(width, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        first = nn.Linear(teams.state_width + teams.size, width)
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Linear(width, width), nn.ReLU(), last)

    def forward(self, state: Tensor, estimates: Tensor, living: Tensor) -> Tensor:
        """It corrects the mean of the `estimates` [steps, team size], which are 0 for the dead."""
        return estimates.sum(1) / living.clamp(min=1) + self.layers(torch.cat([state, estimates], 1))[:, 0]


class MAPPO(PPO):
    uses_teams = True

    def __init__(
        self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks, teams: TeamShape, own: MappoSettings
    ) -> None:
        # Clipping would hold a member's estimate near the critic's, not near what it was.
        super().__init__(actor, settings.model_copy(update={"clip_vloss": False}), seed, ranks)
        self._teams, self._own = teams, own
        self.critic = seeded(seed, lambda: Critic(teams, own.critic_size)).to(actor.device)
        self._critic_optimizer = Optimizer(actor, settings.model_copy(update={"optimizer": "adam"}), ranks, self.critic)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        losses, abs_advantage = super().update(trajectories, learning_rate, on_progress)
        self._critic_optimizer.set_rate(self._own.critic_learning_rate * learning_rate / self._settings.learning_rate)
        return UpdateResult(losses | {"critic_loss": self._fit_critic(trajectories)}, abs_advantage)

    def targets(self, trajectories: Trajectories) -> PPOTargets:
        """The dead have no steps, so they are in neither the loss nor the advantages' statistics."""
        sim_device, team_step = trajectories.log_prob.device, trajectories.require_teams().team_step
        value, advantage = (column.to(sim_device)[team_step] for column in self.team_targets(trajectories))
        return PPOTargets(torch.ones_like(advantage), trajectories.log_prob, value, advantage)

    @torch.no_grad()
    def team_targets(self, trajectories: Trajectories) -> tuple[Tensor, Tensor]:
        """The value and the advantage of each of the teams' steps."""
        teams, device, settings = trajectories.require_teams(), self._actor.device, self._settings
        value = self.critic(*self._critic_inputs(trajectories))
        next_value = self.critic(*self._critic_inputs(trajectories, after=True)) * ~teams.terminated.to(device)
        reward, continues = teams.reward.to(device) / self._teams.size, teams.continues.to(device)
        gamma, lam = settings.gamma, settings.gae_lambda
        return value, advantages(reward, value, next_value, continues, gamma, lam, self._actor.sim_device)

    def _critic_inputs(self, trajectories: Trajectories, after: bool = False) -> list[Tensor]:
        t, teams = trajectories, trajectories.require_teams()
        state, estimates, living = (
            (teams.next_state, t.next_value, ~t.terminated)
            if after
            else (teams.state, t.value, torch.ones_like(t.value))
        )
        parts = state, teams.by_member(estimates), teams.by_member(living.float()).sum(1)
        return [part.to(self._actor.device) for part in parts]

    def _fit_critic(self, trajectories: Trajectories) -> float:
        inputs, returns = self._critic_inputs(trajectories), torch.add(*self.team_targets(trajectories))
        optimizer, losses = self._critic_optimizer, []
        for _ in range(self._own.critic_steps):
            chosen = torch.from_numpy(self._rng.integers(len(returns), size=self._own.critic_batch)).to(returns.device)
            loss = 0.5 * (self.critic(*(part[chosen] for part in inputs)) - returns[chosen]).square().mean()
            optimizer.step(optimizer.gradient_of(loss / self._ranks.count))
            losses.append(loss.detach())
        return float(np.mean(self._ranks.all_gather(torch.stack(losses).mean().item())))

    def state_dict(self) -> dict[str, Any]:
        critic = {"critic": self.critic.state_dict(), "critic_optimizer": self._critic_optimizer.state_dict()}
        return super().state_dict() | critic | {"teams": tuple(self._teams)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_same_teams(state["teams"], self._teams, state["critic"], self.critic)
        super().load_state_dict(state)
        self.critic.load_state_dict(state["critic"])
        self._critic_optimizer.load_state_dict(state["critic_optimizer"])
