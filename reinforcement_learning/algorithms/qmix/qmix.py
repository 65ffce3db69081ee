"""QMIX: VDN with the sum replaced by a monotonic network, whose weights depend on the global state."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reinforcement_learning.algorithms.qmix import QmixSettings
from reinforcement_learning.algorithms.vdn.vdn import VDN
from reinforcement_learning.trajectories import TeamShape


def _two_layers(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class Mixer(nn.Module):
    """No weight on a member's value is negative, so each member's best action is also the team's."""

    def __init__(self, teams: TeamShape, width: int, hyper_width: int) -> None:
        super().__init__()
        self.first_weights = _two_layers(teams.state_width, hyper_width, teams.size * width)
        self.first_bias = nn.Linear(teams.state_width, width)
        self.second_weights = _two_layers(teams.state_width, hyper_width, width)
        self.second_bias = _two_layers(teams.state_width, width, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        """From [steps, team size] and [steps, state width] to [steps]."""
        weights = self.first_weights(state).abs().view(*values.shape, -1)
        hidden = functional.elu((values[..., None] * weights).sum(1) + self.first_bias(state))
        return torch.linalg.vecdot(hidden, self.second_weights(state).abs()) + self.second_bias(state)[:, 0]


class QMIX(VDN):
    _own: QmixSettings

    def _mixer(self) -> nn.Module:
        return Mixer(self._teams, self._own.mixer_size, self._own.hypernetwork_size)
