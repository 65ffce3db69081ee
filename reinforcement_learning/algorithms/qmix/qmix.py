"""QMIX: VDN with its sum replaced by a monotonic network, whose weights depend on the global state.

Rashid et al., 2018, "QMIX: Monotonic Value Function Factorisation for Deep Multi-Agent Reinforcement Learning".
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reinforcement_learning.algorithms.qmix.settings import QmixSettings
from reinforcement_learning.algorithms.vdn.vdn import VDN
from reinforcement_learning.trajectories import TeamShape


class Mixer(nn.Module):
    """The mixing network: two layers whose weights and biases are made from the global state by hypernetworks.

    No weight is negative, so the team's value never falls when a member's rises. That makes each member's own best
    action the best for the team too, which is what lets the members act without the mixer.
    """

    def __init__(self, teams: TeamShape, width: int, hyper_width: int) -> None:
        super().__init__()
        self.first_weights = _two_layers(teams.state_width, hyper_width, teams.size * width)
        self.first_bias = nn.Linear(teams.state_width, width)
        self.second_weights = _two_layers(teams.state_width, hyper_width, width)
        self.second_bias = _two_layers(teams.state_width, width, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        """Return Q_tot, [steps], from the members' `values` [steps, team size] and the `state` [steps, state width]."""
        first_weights = self.first_weights(state).abs().view(*values.shape, -1)  # [steps, team size, width]
        hidden = functional.elu((values[..., None] * first_weights).sum(1) + self.first_bias(state))

        second_weights = self.second_weights(state).abs()  # [steps, width]
        return torch.linalg.vecdot(hidden, second_weights) + self.second_bias(state)[:, 0]


class QMIX(VDN):
    """The QMIX learner, which differs from VDN only in its mixer."""

    _own_settings: QmixSettings

    def _make_mixer(self) -> nn.Module:
        return Mixer(self._teams, self._own_settings.mixer_size, self._own_settings.hypernetwork_size)


def _two_layers(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))
