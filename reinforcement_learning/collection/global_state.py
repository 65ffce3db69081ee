"""The global state: a world as a central critic or a mixer sees it, from each team's side. No agent ever acts on it.

A CPU and a GPU are to give the same bits here, which takes three precautions. Sums are of integers, since the devices
add floats in different orders. A division by a Python number is written as a product, since a GPU makes it one. Roots
and logarithms are taken in float64, so that a difference in their last bit is lost when they are rounded to float32.
"""

import torch
from torch import Tensor
from torch.nn import functional

from nmmo_sim.game import FULL, MAP_MIDDLE, CentreMark, EntityColumn
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.trajectories import TeamShape

_POSITION = slice(EntityColumn.ROW, EntityColumn.COL + 1)
_NEEDS = slice(EntityColumn.HEALTH, EntityColumn.WATER + 1)
_COMBAT_LEVELS = slice(EntityColumn.MELEE_LEVEL, EntityColumn.MAGE_LEVEL + 1, 2)
# These bring levels and logarithms near the range from 0 to 1.
_LEVEL_SCALE = 0.1
_LOG_SCALE = 0.2
_UNITS_IN_ONE = 2**24  # Features are added up as whole numbers of these units.

# The agents of other teams are counted in rings around the middle, and in the cells of a coarse map.
_NUM_RINGS = 8
_GRID_SIDE = 4

# A member's features are whether it lives, its distance from the middle, its highest combat level, its task progress,
# whether it sees its team hold the centre, its row and column, and its health, food and water.
_MEMBER_WIDTH = 10
_AGENT_WIDTH = _MEMBER_WIDTH + _NUM_RINGS + _GRID_SIDE**2
_WORLD_WIDTH = 3  # without the game's one-hot


class GlobalState:
    """Makes each team's global state from a frame.

    A state has three parts:

    - The features of each member. Those of a dead one are all 0, so a column means the same however many live.
    - The same features summed over the living agents of the world's other teams, and their numbers in each ring and
      cell. Each sum is divided by the agents in a world, and its signed square root is taken.
    - The world's tick, level of difficulty and game.

    Attributes:
        shape: The size of the largest team, and the width of a state.
    """

    def __init__(self, env: EnvSettings, num_worlds: int) -> None:
        teams_by_game = [setup.teams for setup in env.setups]
        self._num_worlds = num_worlds
        self._num_games = len(teams_by_game)
        self._max_teams = max(len(teams) for teams in teams_by_game)
        self._num_agents = env.num_agents
        self._max_episode_length = env.max_episode_length

        team_size = max(len(team) for teams in teams_by_game for team in teams)
        state_width = team_size * _MEMBER_WIDTH + _AGENT_WIDTH + _WORLD_WIDTH + self._num_games
        self.shape = TeamShape(team_size, state_width)

    def team_and_member(self, frame: TensorFrame) -> tuple[Tensor, Tensor]:
        """Return, for each agent, its team's row of the states and its own index in that team."""
        agents = frame.agents
        team = agents["world"].long() * self._max_teams + agents["team"]
        member = agents["id"].long() - agents["leader"]
        return team, member

    def of(self, frame: TensorFrame) -> Tensor:
        """Return the state of every team of every world, [worlds * teams of a world, state width]."""
        team, member = self.team_and_member(frame)
        features = _agent_features(frame)
        by_member = features.new_zeros(self._num_worlds * self._max_teams, self.shape.size, _MEMBER_WIDTH)
        by_member[team, member] = features[:, :_MEMBER_WIDTH]
        members = by_member.view(self._num_worlds, self._max_teams, -1)

        others = self._other_teams_features(features, team)
        world = self._world_features(frame)[:, None].expand(-1, self._max_teams, -1)
        return torch.cat([members, others, world], dim=2).flatten(0, 1)

    def _other_teams_features(self, features: Tensor, team: Tensor) -> Tensor:
        """Return the middle part of the state, [worlds, teams, `_AGENT_WIDTH`], from each agent's features and team."""
        units = (features * _UNITS_IN_ONE).round().long()
        team_sums = units.new_zeros(self._num_worlds, self._max_teams, _AGENT_WIDTH)
        team_sums.view(-1, _AGENT_WIDTH).index_add_(0, team, units)
        other_sums = team_sums.sum(1, keepdim=True) - team_sums
        others = other_sums.float() * (1 / (_UNITS_IN_ONE * self._num_agents))
        # The root makes small counts visible: a few agents near the middle can matter more than many at the edge.
        return others.sign() * others.abs().double().sqrt().float()

    def _world_features(self, frame: TensorFrame) -> Tensor:
        """Return the last part of the state for each world, with zeros for one that is idle."""
        worlds = frame.worlds
        tick = worlds["tick"][:, None].double()
        level = worlds["level"][:, None].double()
        game = functional.one_hot(worlds["setup"].long(), self._num_games)
        fraction_played = tick * (1 / self._max_episode_length)
        columns = [fraction_played, tick.log1p() * _LOG_SCALE, level.log1p() * _LOG_SCALE, game]
        features = torch.cat(columns, dim=1).float()
        by_world = features.new_zeros(self._num_worlds, features.shape[1])
        return by_world.index_copy_(0, worlds["world"].long(), features)


def _agent_features(frame: TensorFrame) -> Tensor:
    """Return [agents, `_AGENT_WIDTH`]: a member's features, and then one-hots of the agent's ring and its cell."""
    agents = frame.agents
    entity = agents["state"].float()
    position = (entity[:, _POSITION] - MAP_MIDDLE) / (agents["map_size"][:, None] / 2)  # from -1 to 1
    distance = position.abs().amax(1)  # from the middle
    ring = (distance * _NUM_RINGS).long().clamp(max=_NUM_RINGS - 1)
    row, column = ((position + 1) * _GRID_SIDE / 2).long().clamp(0, _GRID_SIDE - 1).unbind(1)

    is_alive = torch.ones_like(distance)
    combat_level = entity[:, _COMBAT_LEVELS].amax(1) * _LEVEL_SCALE
    sees_hill_held = agents["mark"] == CentreMark.OURS
    features = [
        torch.stack([is_alive, distance, combat_level, agents["progress"].float()], dim=1),
        sees_hill_held[:, None],
        position,
        entity[:, _NEEDS] * (1 / FULL),
        functional.one_hot(ring, _NUM_RINGS),
        functional.one_hot(row * _GRID_SIDE + column, _GRID_SIDE**2),
    ]
    return torch.cat(features, dim=1).masked_fill_(agents["died"][:, None], 0)
