"""A world as a central critic or a mixer sees it, from each team's side. No agent ever acts on it."""

import torch
from torch import Tensor
from torch.nn import functional

from nmmo_sim.game import FULL, MAP_MIDDLE, CentreMark, EntityColumn
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.trajectories import TeamShape

_NEEDS = slice(EntityColumn.HEALTH, EntityColumn.WATER + 1)
_COMBAT_LEVELS = slice(EntityColumn.MELEE_LEVEL, EntityColumn.MAGE_LEVEL + 1, 2)
_MEMBER_WIDTH = 10
_RINGS, _GRID = 8, 4  # the others are counted in rings around the middle, and in the cells of a coarse map
_OTHERS_WIDTH = _MEMBER_WIDTH + _RINGS + _GRID**2


class GlobalState:
    """A row holds each member of a team, a summary of all the other agents of its world, the time, and the game.

    A member that is dead is all zeros. So a row means the same however many live.
    """

    def __init__(self, env: EnvSettings, num_worlds: int) -> None:
        teams = [setup.teams for setup in env.setups]
        self._worlds, self._teams, self._games = num_worlds, max(map(len, teams)), len(teams)
        self._agents, self._horizon = env.num_agents, env.max_episode_length
        size = max(len(team) for own in teams for team in own)
        self.shape = TeamShape(size, size * _MEMBER_WIDTH + _OTHERS_WIDTH + 3 + self._games)

    def places(self, frame: TensorFrame) -> tuple[Tensor, Tensor]:
        """For each agent: its team's row, and its place in that team."""
        agents = frame.agents
        return agents["world"].long() * self._teams + agents["team"], agents["id"].long() - agents["leader"]

    def of(self, frame: TensorFrame) -> Tensor:
        """[worlds * teams, width]"""
        team, member = self.places(frame)
        described = _describe(frame)
        table = described.new_zeros(self._worlds * self._teams, self.shape.size, _OTHERS_WIDTH)
        table[team, member] = described
        by_team = table.sum(1).view(self._worlds, self._teams, -1)
        others = (by_team.sum(1, keepdim=True) - by_team) / self._agents
        # A few agents near the middle can matter more than many at the edge.
        others = others.sign() * others.abs().sqrt()
        members = table[..., :_MEMBER_WIDTH].reshape(self._worlds, self._teams, -1)
        return torch.cat([members, others, self._worlds_part(frame).expand(-1, self._teams, -1)], 2).flatten(0, 1)

    def _worlds_part(self, frame: TensorFrame) -> Tensor:
        worlds = frame.worlds
        tick, game = worlds["tick"][:, None], functional.one_hot(worlds["setup"].long(), self._games)
        rows = torch.cat([tick / self._horizon, tick.log1p() / 5, worlds["level"][:, None].log1p() / 5, game], 1)
        return rows.new_zeros(self._worlds, rows.shape[1]).index_copy_(0, worlds["world"].long(), rows)[:, None]


def _describe(frame: TensorFrame) -> Tensor:
    """For each agent: what is kept of a member, and then its ring and its cell."""
    agents, state = frame.agents, frame.agents["state"].float()
    position = (state[:, EntityColumn.ROW : EntityColumn.COL + 1] - MAP_MIDDLE) / (agents["map_size"][:, None] / 2)
    distance = position.abs().amax(1)
    ring = (distance * _RINGS).long().clamp(max=_RINGS - 1)
    row, column = ((position + 1) * _GRID / 2).long().clamp(0, _GRID - 1).unbind(1)
    numbers = (torch.ones_like(distance), distance, state[:, _COMBAT_LEVELS].amax(1) / 10, agents["progress"].float())
    parts = [torch.stack(numbers, 1), (agents["mark"] == CentreMark.OURS)[:, None], position, state[:, _NEEDS] / FULL]
    parts += [functional.one_hot(ring, _RINGS), functional.one_hot(row * _GRID + column, _GRID**2)]
    return torch.cat(parts, 1).masked_fill_(agents["died"][:, None], 0)
