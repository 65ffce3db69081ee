"""The heart of QMIX, on teams of eight that only move, for one episode.

Each member values its own moves from its own observation. A team's value is the sum of its members' values, with
weights that come from the global state and are never negative. So each member's best move is also best for the team.
See Rashid et al. (2018), "QMIX: Monotonic Value Function Factorisation for Deep Multi-Agent Reinforcement Learning".

This shows how to use `team_env`. The whole algorithm is `nmmo-lab train --learner qmix`.
"""

import numpy as np
import torch
from torch import Tensor, nn

import nmmo_lab
from nmmo_sim.actions import Head
from nmmo_sim.game import Direction

TEAM_SIZE = 8
GAMMA = 0.99
NUM_TILES = 15 * 15
NUM_MATERIALS = 16
MATERIAL_COLUMN = 2  # A tile is (row, column, material).
ILLEGAL_VALUE = -1e4

env = nmmo_lab.team_env(TEAM_SIZE, num_maps=4, task_size=16)
state_width = env.state_space.shape[1]  # The global state has a row for every agent.

q_network = nn.Linear(NUM_TILES * NUM_MATERIALS, len(Direction))
hypernetwork = nn.Linear(state_width, 1)
optimizer = torch.optim.Adam([*q_network.parameters(), *hypernetwork.parameters()], lr=1e-3)


def move_values(observation: dict) -> Tensor:
    """Return each member's Q-value of each move, as [members, moves], from a team's observation."""
    materials = torch.tensor(observation["Tile"][..., MATERIAL_COLUMN]).long()
    one_hot = nn.functional.one_hot(materials, NUM_MATERIALS).flatten(1).float()
    legal = torch.tensor(observation["ActionTargets"]["Move"]["Direction"])
    return q_network(one_hot).masked_fill(legal == 0, ILLEGAL_VALUE)


def team_value(team: str, observation: dict, state: Tensor, member_values: Tensor) -> Tensor:
    """Mix one value for each member into the team's value. The dead add nothing, so a dead team is worth 0."""
    member_rows = torch.tensor(env.teams[team]) - 1  # Agent ids count from 1.
    weights = hypernetwork(state[member_rows].tanh()).abs().squeeze(1)
    alive = torch.tensor(observation["Alive"])
    return (weights * member_values * alive).sum()


def team_action(moves: Tensor) -> np.ndarray:
    """Return a team's action, as [members, heads], in which the members only move."""
    action = np.full((TEAM_SIZE, len(Head)), -1)  # -1 leaves a head out.
    action[:, Head.MOVE] = moves.numpy()
    return action


observations, infos = env.reset(seed=1)
while env.agents:  # The agents of this environment are the teams.
    # Each member explores by drawing its move from a softmax of its values.
    state = torch.tensor(env.state())
    actions = {}
    values = {}
    for team in env.agents:
        q_values = move_values(observations[team])
        moves = torch.distributions.Categorical(logits=q_values).sample()
        chosen_values = q_values[range(TEAM_SIZE), moves]
        actions[team] = team_action(moves)
        values[team] = team_value(team, observations[team], state, chosen_values)

    observations, rewards, terminated, truncated, infos = env.step(actions)

    # The TD target is the team's reward, plus its discounted value if every member then takes its best move.
    next_state = torch.tensor(env.state())
    td_errors = []
    for team, value in values.items():
        with torch.no_grad():
            best_values = move_values(observations[team]).amax(dim=1)
            target = rewards[team] + GAMMA * team_value(team, observations[team], next_state, best_values)
        td_errors.append(target - value)

    loss = (torch.stack(td_errors) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"{len(env.teams)} teams played to the end; the last loss was {loss.item():.3f}")
