"""One episode through TorchRL's PettingZooWrapper, with legal random moves."""

import torch
from tensordict import TensorDict
from torchrl.envs import PettingZooWrapper

import nmmo_lab
from nmmo_lab.adapters.wrappers import ForTorchRL

game = nmmo_lab.parallel_env(game="king_of_the_hill", num_agents=8, team_size=4, num_maps=2, task_size=16)
env = PettingZooWrapper(ForTorchRL(game), use_mask=True, done_on_any=False, return_state=True, seed=1)


def policy(tick: TensorDict) -> TensorDict:
    legal = tick["agent", "observation", "ActionTargets", "Move", "Direction"]
    tick = env.rand_action(tick)
    tick["agent", "action", "Move", "Direction"] = (legal * torch.rand(legal.shape)).argmax(-1)
    return tick


ticks = env.rollout(1024, policy)
acted = ticks["agent", "mask"]  # [ticks, agents]: learn only from these
print(f"{acted.sum()} agent steps in {len(ticks)} ticks, and the winners are {game.game.winners}")
env.close()
