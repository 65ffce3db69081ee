"""Teams of eight, and the heart of QMIX: members' values, mixed by weights from the global state."""

import torch
from torch import nn

import nmmo_lab
from nmmo_sim.actions import Head

env = nmmo_lab.team_env(8, num_maps=4, task_size=16)
member, mixer = nn.Linear(225 * 16, 5), nn.Linear(env.state_space.shape[1], 1)
optimizer = torch.optim.Adam([*member.parameters(), *mixer.parameters()], 1e-3)


def move_values(observation: dict) -> torch.Tensor:
    values = member(nn.functional.one_hot(torch.tensor(observation["Tile"][..., 2]).long(), 16).flatten(1).float())
    return values.masked_fill(torch.tensor(observation["ActionTargets"]["Move"]["Direction"]) == 0, -1e4)


def team_value(team: str, observation: dict, state: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    weights = mixer(state[torch.tensor(env.teams[team]) - 1].tanh()).abs().squeeze(1)  # never negative
    return (weights * values * torch.tensor(observation["Alive"])).sum()


observations, _ = env.reset(seed=1)
while env.agents:
    state, actions, predicted = torch.tensor(env.state()), {}, {}
    for team in env.agents:
        values = move_values(observations[team])
        moves = torch.distributions.Categorical(logits=values).sample()
        actions[team] = torch.full((8, len(Head)), -1).index_copy(1, torch.tensor([Head.MOVE]), moves[:, None]).numpy()
        predicted[team] = team_value(team, observations[team], state, values[range(8), moves])
    observations, rewards, terminated, truncated, _ = env.step(actions)
    with torch.no_grad():  # a team with nobody alive is worth 0
        state = torch.tensor(env.state())
        later = {team: team_value(team, seen, state, move_values(seen).amax(1)) for team, seen in observations.items()}
    loss = torch.stack([(rewards[team] + 0.99 * later[team] - value) ** 2 for team, value in predicted.items()]).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"{len(env.teams)} teams played to the end; the last loss was {loss.item():.3f}")
