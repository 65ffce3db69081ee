"""Run by torchrun. Rank 1 has far fewer agents. Each saves what test_ranks.py compares."""

import numpy as np
import torch

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from reinforcement_learning.hardware.ranks import process_group
from reinforcement_learning.losses import PPOTargets, ppo_losses
from reinforcement_learning.minibatches import evaluate_actions, gather_minibatch
from tests.helpers import TINY


def gradient_of_one_process(trainer, minibatches):
    """From the real steps of all the ranks' minibatches, end to end."""
    steps = torch.cat(
        [
            torch.stack([*evaluate_actions(trainer.actor, each), *each.columns.T], 1)[each.inputs.seat != 0]
            for each in minibatches
        ]
    ).T
    targets = PPOTargets(*steps[3:])._replace(weight=steps[3] / steps.shape[1])
    return trainer.learner._optimizer.gradient_of(ppo_losses(*steps[:3], targets, trainer.settings).total)


with process_group(torch.device("cpu")) as ranks:
    flags = [*TINY, "-a", "swift", "--train.update-epochs", "2", "--train.target-kl", "1e-3"]
    few = "--env.num-agents 3 --train.num-envs 1 --train.batch-size 64 --train.seed 5"
    flags += ["--train.batch-size", "1500"] if ranks.is_leader else few.split()
    with make_trainer(request_from_flags(flags).settings, ranks=ranks) as trainer:
        trajectories, learner, pairs = trainer.collector.collect(), trainer.learner, []
        targets = learner.targets(trajectories)
        shares, columns = learner.shares(trajectories, targets.advantage), torch.stack(targets, 1)
        for share in (shares[0], shares[-1]):  # in the last, rank 1 has nothing
            together = ranks.all_reduce_sum(
                learner.losses_and_gradient(*learner.gather(trajectories, columns, share))[1]
            )
            own = (
                gather_minibatch(trajectories, share.chosen, columns, trainer.settings)
                if np.size(share.chosen)
                else None
            )
            pairs.append((together, gradient_of_one_process(trainer, filter(None, ranks.all_gather(own)))))
        lines = [trainer.update() for _ in range(2)]
        sizes = [len(share.chosen) for share in shares]
        saved = {"pairs": pairs, "sizes": sizes, "lines": lines, "weights": trainer.policy.network.state_dict()}
        torch.save(saved, f"rank_{ranks.rank}.pt")
