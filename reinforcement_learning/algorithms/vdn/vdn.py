"""VDN: recurrent Q-learning from a replay buffer, in which a team's action value is the sum of its members'."""

import copy
import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from agent_zoo.network import Model, ModelOutput
from reinforcement_learning.algorithms.team_networks import require_same_teams, seeded
from reinforcement_learning.algorithms.vdn import VdnSettings
from reinforcement_learning.algorithms.vdn.replay_buffer import ReplayBuffer, TeamBatch
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import advantages
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import TeamShape, Trajectories

log = logging.getLogger(__name__)


class SumMixer(nn.Module):
    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        return values.sum(1)


class Networks(nn.Module):
    def __init__(self, agent: Model, mixer: nn.Module) -> None:
        super().__init__()
        self.agent, self.mixer = agent, mixer


class TdLosses(NamedTuple):
    """Means over the teams' steps."""

    total: Tensor  # the squared TD error
    td_error: Tensor  # its size
    team_value: Tensor
    target_value: Tensor


def action_values(output: ModelOutput, slots: Tensor, scale: float) -> Tensor:
    """[N]. The value is that of the best action, and each head subtracts how far its choice falls short of its best."""
    return output.value[: len(slots)] + scale * output.choices.below_best(slots)


def lambda_returns(
    reward: Tensor,
    next_value: Tensor,
    continues: Tensor,
    gamma: float,
    lam: float,
    kernel_device: torch.device | None = None,
) -> Tensor:
    """TD(lambda) targets. Every tensor is [steps], with sequences end to end, as for `advantages`."""
    value = next_value.roll(1)  # a sequence's first gets another's, which cancels out
    return value + advantages(reward, value, next_value, continues, gamma, lam, kernel_device)


class VDN:
    uses_teams = True

    def __init__(
        self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks, teams: TeamShape, own: VdnSettings
    ) -> None:
        self._actor, self._settings, self._ranks, self._teams, self._own = actor, settings, ranks, teams, own
        self.online = Networks(actor.network, seeded(seed, self._mixer)).to(actor.device)
        self._optimizer = Optimizer(actor, settings, ranks, self.online)
        self.target = copy.deepcopy(self.online).requires_grad_(False).to(actor.device)
        budget = f"{type(self).__name__.lower()}.replay_mb"
        self.replay_buffer = ReplayBuffer(actor.store, settings.bptt_horizon, own.burn_in, own.replay_mb, budget)
        self._rng, self._steps = np.random.default_rng(seed), 0
        actor.policy.greedy = True
        actor.explore(self.epsilon)

    def _mixer(self) -> nn.Module:
        """It takes the members' values [steps, team size], with 0 for the dead, and the global state."""
        return SumMixer()

    @property
    def epsilon(self) -> float:
        own = self._own
        return own.epsilon_end + (own.epsilon_start - own.epsilon_end) * max(0, 1 - self._steps / own.epsilon_steps)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """It replays `update_epochs` times as many sequences as the rollout has."""
        settings, surprise = self._settings, self._td_errors(trajectories).abs()
        sequences, steps = zip(
            *self._ranks.all_gather((len(self.replay_buffer.add(trajectories).starts), len(trajectories))), strict=True
        )
        rows = max(1, settings.batch_rows // self._teams.size)
        count, results = math.ceil(settings.update_epochs * max(sequences) / rows), []
        self._optimizer.set_rate(learning_rate)
        for done in range(count):
            on_progress(done / count)
            losses = self.losses(self.replay_buffer.sample(rows, self._rng, self._actor.device))
            norm = self._optimizer.step(self._optimizer.gradient_of(losses.total / self._ranks.count))
            results.append(torch.stack([*losses, norm]).detach())
            self.polyak_update()
        means = np.mean(self._ranks.all_gather(torch.stack(results).mean(0).tolist()), axis=0).tolist()
        figures = dict(zip((*TdLosses._fields, "grad_norm"), means, strict=True))
        figures |= {
            "epsilon": self.epsilon,
            "replay_steps": self.replay_buffer.steps,
            "replay_mb": self.replay_buffer.nbytes / 1e6,
        }
        self._steps += sum(steps)
        self._actor.explore(self.epsilon)
        return UpdateResult(figures, surprise)

    def losses(self, batch: TeamBatch) -> TdLosses:
        scale, output = self._own.advantage_scale, self._unroll(self.online.agent, batch)
        taken = action_values(output, batch.slots, scale)
        value = self.online.mixer(taken[batch.row].where(batch.acts, 0), batch.state)
        with torch.no_grad():
            # Double Q: the online network chooses among the legal options, and the target network judges.
            best = action_values(self._unroll(self.target.agent, batch), output.choices.best(), scale)
            members = best[(batch.row + 1) * batch.goes_on].where(batch.goes_on, 0)
            next_value = self.target.mixer(members, batch.next_state).where(batch.goes_on.any(1), 0)
            target = lambda_returns(
                batch.reward,
                next_value,
                batch.continues,
                self._settings.gamma,
                self._own.td_lambda,
                self._actor.sim_device,
            )
        error = value - target
        return TdLosses(error.square().mean(), error.abs().mean(), value.mean(), target.mean())

    def _unroll(self, network: Model, batch: TeamBatch) -> ModelOutput:
        state = batch.recurrent
        if early := batch.burn_in:
            with torch.no_grad(), self._actor.precision():
                renewed = network(early.inputs, state[early.agents], early.sequences).state
            state = state.index_copy(0, early.agents, renewed)
        with self._actor.precision():
            return network(batch.unroll.inputs, state, batch.unroll.sequences)

    @torch.no_grad()
    def polyak_update(self) -> None:
        for target, online in zip(self.target.parameters(), self.online.parameters(), strict=True):
            target.lerp_(online, self._own.target_rate)
        for kept, present in zip(self.target.buffers(), self.online.buffers(), strict=True):
            kept.copy_(present)

    @torch.no_grad()
    def _td_errors(self, trajectories: Trajectories) -> Tensor:
        """For each step, its team's, between the best actions' values as they were played."""
        t, teams, device = trajectories, trajectories.require_teams(), self._actor.device
        value, next_value = (
            self.online.mixer(teams.by_member(values).to(device), state.to(device)).to(values.device)
            for values, state in ((t.value, teams.state), (t.next_value, teams.next_state))
        )
        return (teams.reward + self._settings.gamma * next_value * ~teams.terminated - value)[teams.team_step]

    def state_dict(self) -> dict[str, Any]:
        return {
            "teams": tuple(self._teams),
            "steps": self._steps,
            "mixer": self.online.mixer.state_dict(),
            "target": self.target.state_dict(),
            "optimizer": self._optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_same_teams(state["teams"], self._teams, state["mixer"], self.online.mixer)
        self.online.mixer.load_state_dict(state["mixer"])
        self.target.load_state_dict(state["target"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._steps = state["steps"]
        self._actor.explore(self.epsilon)

    def rank_state_dict(self) -> dict[str, Any]:
        replay = self.replay_buffer.state_dict() if self._own.save_replay else None
        return {"shuffling": self._rng.bit_generator.state, "replay": replay}

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["shuffling"]
        if state["replay"] is None:
            log.warning("The replay buffer was not saved, so it starts empty and the run goes on differently.")
        else:
            self.replay_buffer.load_state_dict(state["replay"])
