"""One episode of King of the Hill through TorchRL's PettingZooWrapper, with random legal moves."""

import torch
from tensordict import TensorDict
from torchrl.envs import PettingZooWrapper

import nmmo_lab
from nmmo_lab.adapters.wrappers import ForTorchRL

MAX_TICKS = 1024

parallel_env = nmmo_lab.parallel_env(game="king_of_the_hill", num_agents=8, team_size=4, num_maps=2, task_size=16)
env = PettingZooWrapper(
    ForTorchRL(parallel_env),
    use_mask=True,
    done_on_any=False,  # Otherwise TorchRL ends the episode at the first death.
    return_state=True,
    seed=1,
)


def policy(tick: TensorDict) -> TensorDict:
    """Add a random action for each agent, whose move is a legal one."""
    legal_moves = tick["agent", "observation", "ActionTargets", "Move", "Direction"]  # [agents, 5]
    tick = env.rand_action(tick)
    # Each legal move gets a random score, and the highest wins.
    scores = legal_moves * torch.rand(legal_moves.shape)
    tick["agent", "action", "Move", "Direction"] = scores.argmax(dim=-1)
    return tick


rollout = env.rollout(MAX_TICKS, policy)
# The dead keep their rows, so learn only from the steps that this marks.
acted = rollout["agent", "mask"]  # [ticks, agents]
print(f"{acted.sum()} agent steps in {len(rollout)} ticks, and the winners are {parallel_env.game.winners}")
env.close()
