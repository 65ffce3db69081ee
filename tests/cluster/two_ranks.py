"""Run by torchrun. Rank 1 has far fewer agents. Each saves what test_ranks.py compares."""

import dataclasses

import numpy as np
import torch

from nmmo_lab.arguments import Parser
from nmmo_lab.config.request import read_request
from nmmo_lab.training import make_trainer
from nmmo_sim.frame import Frame
from reinforcement_learning.ppo import PPO, Part
from reinforcement_learning.ranks import joining_ranks
from reinforcement_learning.rollout import Experience
from tests.helpers import TINY


def joined(first, second):
    fields = {}
    for field in dataclasses.fields(Experience):
        parts = [getattr(experience, field.name) for experience in (first, second)]
        fields[field.name] = {"frame": Frame.join, "sequence_states": torch.cat}.get(field.name, np.concatenate)(parts)
    fields["sequence_starts"][len(first.sequence_starts) :] += len(first.frame)
    return Experience(**fields)


def gradients(trainer):
    return [parameter.grad.clone() for parameter in trainer.policy.network.parameters()]


with joining_ranks(torch.device("cpu")) as ranks:
    flags = [*TINY, "-a", "swift", "--train.update-epochs", "2", "--train.target-kl", "1e-3"]
    few = [
        "--env.num-agents",
        "3",
        "--train.num-envs",
        "1",
        "--train.batch-size",
        "64",
        "--train.seed",
        "5",
    ] * ranks.rank
    big = ["--train.batch-size", "1500"] * ranks.leads
    with make_trainer(read_request(Parser("test"), flags + few + big).settings, ranks=ranks) as trainer:
        experience = trainer.collect()[0]
        parts = trainer._ppo.deal(experience)
        (first, second), dealt, pairs = ranks.from_all(experience), ranks.from_all(parts), []
        with make_trainer(read_request(Parser("test"), [*flags, "--train.batch-rows", "32"]).settings) as alone:
            for index in (0, -1):  # in the last, rank 1 has nothing
                trainer._ppo.backward(experience, parts[index])
                chosen = np.concatenate([dealt[0][index].chosen, dealt[1][index].chosen + len(first.sequence_starts)])
                PPO(alone.learner, alone.settings, 0).backward(
                    joined(first, second), Part(chosen, parts[index].steps, None)
                )
                pairs.append((gradients(trainer), gradients(alone)))
        lines = [trainer.update() for _ in range(2)]
        sizes = [len(part.chosen) for part in parts]
        saved = {"pairs": pairs, "sizes": sizes, "lines": lines, "weights": trainer.policy.network.state_dict()}
        torch.save(saved, f"rank_{ranks.rank}.pt")
