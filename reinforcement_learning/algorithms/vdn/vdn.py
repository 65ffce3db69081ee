"""VDN: recurrent Q-learning from a replay buffer, in which a team's action value is the sum of its members'.

References:
    Sunehag et al., 2018, "Value-Decomposition Networks for Cooperative Multi-Agent Learning Based on Team Reward".
    van Hasselt et al., 2016, "Deep Reinforcement Learning with Double Q-learning", for the targets.
    Tavakoli et al., 2018, "Action Branching Architectures for Deep Reinforcement Learning", for actions of many heads.
    Kapturowski et al., 2019, "Recurrent Experience Replay in Distributed Reinforcement Learning", for the stored
        recurrent states and their burn-in.
"""

import copy
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from agent_zoo.network import Model, ModelOutput
from reinforcement_learning.algorithms.team_networks import require_same_teams, seeded
from reinforcement_learning.algorithms.vdn.replay_buffer import ReplayBuffer
from reinforcement_learning.algorithms.vdn.settings import VdnSettings
from reinforcement_learning.algorithms.vdn.team_batches import TeamBatch
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import advantages
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import TeamShape, Trajectories

log = logging.getLogger(__name__)


def action_values(output: ModelOutput, slots: Tensor, scale: float) -> Tensor:
    """Return Q(observation, action), reading a model's value as V and its logits as the advantages A.

        Q = V + scale * sum over the heads of (A[chosen option] - the highest A among the legal options)

    There are far too many actions to give each a value. In this form the best action is each head's best option, and
    its value is V.

    Args:
        output: The model's output on some observations, which may be followed by padding.
        slots: [observations, heads] An action for each.
        scale: The action value of a difference of 1 between two logits.
    """
    return output.value[: len(slots)] + scale * output.choices.below_best(slots)


def lambda_returns(
    reward: Tensor,
    next_value: Tensor,
    continues: Tensor,
    gamma: float,
    lam: float,
    kernel_device: torch.device | None = None,
) -> Tensor:
    """Return the TD(lambda) targets of sequences that lie end to end. The arguments are those of `advantages`.

        target[t] = reward[t] + gamma * ((1 - lam) * next_value[t] + lam * target[t + 1])

    A sequence's last step bootstraps from its `next_value` alone.
    """
    # A lambda-return is a value plus its generalized advantage. The first step of a sequence is given another
    # sequence's value here, which does no harm: it is subtracted in the advantage, and added again.
    value = next_value.roll(1)
    return value + advantages(reward, value, next_value, continues, gamma, lam, kernel_device)


class SumMixer(nn.Module):
    """VDN's mixer, which adds up the members' action values and ignores the global state."""

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        return values.sum(1)


class TeamQNetwork(nn.Module):
    """All that gives a team's action value: the model that the members share, and the mixer."""

    def __init__(self, agent: Model, mixer: nn.Module) -> None:
        super().__init__()
        self.agent = agent
        self.mixer = mixer


class TdLosses(NamedTuple):
    """The loss of Q-learning and three diagnostics. Each is a mean over the teams' steps, and is logged by its name."""

    total: Tensor  # the squared TD error
    td_error: Tensor  # its absolute value
    team_value: Tensor  # the value of the replayed actions
    target_value: Tensor


class VDN:
    """The VDN learner. It makes the policy greedy, and has it explore with a falling epsilon during training."""

    # A user's subclass has no spec, and asks for teams by inheriting this. Nothing passes it `own`, so its `__init__`
    # must supply that.
    uses_teams = True

    def __init__(
        self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks, teams: TeamShape, own: VdnSettings
    ) -> None:
        self._actor = actor
        self._settings = settings
        self._ranks = ranks
        self._teams = teams
        self._own_settings = own
        self._rng = np.random.default_rng(seed)
        self._steps_collected = 0

        self.online = TeamQNetwork(actor.network, seeded(seed, self._make_mixer)).to(actor.device)
        # The optimizer gives every rank the leader's weights, so the target network is copied after it.
        self._optimizer = Optimizer(actor, settings, ranks, self.online)
        self.target = copy.deepcopy(self.online).requires_grad_(False).to(actor.device)
        self.replay_buffer = ReplayBuffer(
            actor.store,
            horizon=settings.bptt_horizon,
            burn_in=own.burn_in,
            max_megabytes=own.replay_mb / ranks.count if ranks.are_local else own.replay_mb,
            setting_name=f"{type(self).__name__.lower()}.replay_mb",
        )

        actor.policy.greedy = True
        actor.explore(self.epsilon)

    def _make_mixer(self) -> nn.Module:
        """Return the module that takes the members' values, with 0 for the dead, and the global state to Q_tot."""
        return SumMixer()

    @property
    def epsilon(self) -> float:
        """Each head's probability of choosing at random, which falls in a straight line with the steps collected."""
        own = self._own_settings
        fraction_left = max(0, 1 - self._steps_collected / own.epsilon_steps)
        return own.epsilon_end + (own.epsilon_start - own.epsilon_end) * fraction_left

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Add a rollout to the replay buffer, and replay `update_epochs` times as many sequences as it has."""
        abs_td_error = self._td_errors_in_play(trajectories).abs()
        stored = self.replay_buffer.add(trajectories)

        sequences_per_batch = max(1, self._settings.batch_rows // self._teams.size)
        num_batches = self._ranks.num_minibatches(
            self._settings.update_epochs * len(stored.starts), sequences_per_batch
        )

        self._optimizer.set_rate(learning_rate)
        batch_metrics = []
        for index in range(num_batches):
            on_progress(index / num_batches)
            batch = self.replay_buffer.sample(self._ranks.share_of(sequences_per_batch), self._rng, self._actor.device)
            losses = self.losses(batch)
            # The optimizer sums the ranks' gradients, so this makes it their mean.
            grad_norm = self._optimizer.step(self._optimizer.gradient_of(losses.total / self._ranks.count))
            self.polyak_update()
            batch_metrics.append(torch.stack([*losses, grad_norm]).detach())

        metrics = self._mean_metrics(batch_metrics)
        self._steps_collected += sum(self._ranks.all_gather(len(trajectories)))
        self._actor.explore(self.epsilon)
        return UpdateResult(metrics, abs_td_error)

    def losses(self, batch: TeamBatch) -> TdLosses:
        """Return the squared error between the team's value of the replayed actions and its TD(lambda) target."""
        scale = self._own_settings.advantage_scale

        # Q_tot of the actions that were taken
        online_output = self._unroll(self.online.agent, batch)
        values_by_row = action_values(online_output, batch.slots, scale)
        member_values = values_by_row[batch.row].where(batch.is_alive, 0)
        team_value = self.online.mixer(member_values, batch.state)

        with torch.no_grad():
            # Double Q-learning: the online network chooses the next action, and the target network values it.
            target_output = self._unroll(self.target.agent, batch)
            best_values_by_row = action_values(target_output, online_output.choices.best(), scale)
            next_row = (batch.row + 1).where(batch.has_next, 0)
            next_member_values = best_values_by_row[next_row].where(batch.has_next, 0)
            next_team_value = self.target.mixer(next_member_values, batch.next_state).where(batch.has_next.any(1), 0)
            target = lambda_returns(
                batch.reward,
                next_team_value,
                batch.continues,
                gamma=self._settings.gamma,
                lam=self._own_settings.td_lambda,
                kernel_device=self._actor.sim_device,
            )

        td_error = team_value - target
        return TdLosses(
            total=td_error.square().mean(),
            td_error=td_error.abs().mean(),
            team_value=team_value.mean(),
            target_value=target.mean(),
        )

    def _unroll(self, network: Model, batch: TeamBatch) -> ModelOutput:
        """Run a network over the members' sequences, after a burn-in that renews their stored recurrent states."""
        state = batch.recurrent
        burn_in = batch.burn_in
        if burn_in is not None:
            with torch.no_grad(), self._actor.precision():
                renewed = network(burn_in.inputs, state[burn_in.agents], burn_in.sequences).state
            state = state.index_copy(0, burn_in.agents, renewed)
        with self._actor.precision():
            return network(batch.unroll.inputs, state, batch.unroll.sequences)

    @torch.no_grad()
    def polyak_update(self) -> None:
        """Move the target network's weights a fraction of the way to the online network's."""
        for target, online in zip(self.target.parameters(), self.online.parameters(), strict=True):
            target.lerp_(online, self._own_settings.target_rate)
        for target_buffer, online_buffer in zip(self.target.buffers(), self.online.buffers(), strict=True):
            target_buffer.copy_(online_buffer)

    @torch.no_grad()
    def _td_errors_in_play(self, trajectories: Trajectories) -> Tensor:
        """Return each step's one-step TD error of its team, from the best actions' values as recorded during play."""
        teams = trajectories.require_teams()
        device = self._actor.device

        def mixed(values: Tensor, state: Tensor) -> Tensor:
            return self.online.mixer(teams.by_member(values).to(device), state.to(device)).to(values.device)

        value = mixed(trajectories.value, teams.state)
        next_value = mixed(trajectories.next_value, teams.next_state)
        td_error = teams.reward + self._settings.gamma * next_value * ~teams.terminated - value
        return td_error[teams.team_step]

    def _mean_metrics(self, batch_metrics: list[Tensor]) -> dict[str, float]:
        """Return an update's metrics: means over its batches and the ranks, and the state of this rank's buffer."""
        own_means = torch.stack(batch_metrics).mean(0).tolist()
        means = np.mean(self._ranks.all_gather(own_means), axis=0).tolist()
        return dict(
            zip((*TdLosses._fields, "grad_norm"), means, strict=True),
            epsilon=self.epsilon,
            replay_steps=self.replay_buffer.steps,
            replay_mb=self.replay_buffer.nbytes / 1e6,
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "teams": tuple(self._teams),
            "steps": self._steps_collected,
            "mixer": self.online.mixer.state_dict(),
            "target": self.target.state_dict(),
            "optimizer": self._optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_same_teams(state["teams"], self._teams, state["mixer"], self.online.mixer)
        self.online.mixer.load_state_dict(state["mixer"])
        self.target.load_state_dict(state["target"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._steps_collected = state["steps"]
        self._actor.explore(self.epsilon)

    def rank_state_dict(self) -> dict[str, Any]:
        return {
            "shuffling": self._rng.bit_generator.state,
            "replay": self.replay_buffer.state_dict() if self._own_settings.save_replay else None,
        }

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["shuffling"]
        if state["replay"] is None:
            log.warning("The replay buffer was not saved, so it starts empty and the run goes on differently.")
        else:
            self.replay_buffer.load_state_dict(state["replay"])
