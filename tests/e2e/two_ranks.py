"""A program for torchrun, in which rank 1 has far fewer agents than rank 0. Each saves what test_ranks.py compares."""

import weakref

import torch

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from reinforcement_learning.hardware.ranks import process_group
from reinforcement_learning.losses import PPOTargets, ppo_losses
from reinforcement_learning.minibatches import evaluate_actions, gather_minibatch
from tests.helpers import TINY

SHARED_FLAGS = "-a swift --train.update-epochs 2 --train.target-kl 1e-3"
LARGE_RANK_FLAGS = "--train.batch-size 1500"
SMALL_RANK_FLAGS = "--env.num-agents 3 --train.num-envs 1 --train.batch-size 64 --train.seed 5"


def gradient_summed_over_ranks(trainer, ranks, trajectories, target_columns, shard):
    """Return a minibatch's gradient as training computes it: each rank takes its own shard, and they are summed."""
    inputs = trainer.learner.gather(trajectories, target_columns, shard)
    _, gradient = trainer.learner.losses_and_gradient(*inputs)
    return ranks.all_reduce_sum(gradient)


def gradient_of_one_process(trainer, ranks, trajectories, target_columns, shard):
    """Return the same gradient as one process would compute it, from the real steps of all the shards end to end."""
    own_minibatch = None
    if len(shard.chosen):
        own_minibatch = gather_minibatch(trajectories, shard.chosen, target_columns, trainer.settings)

    tables = []  # each [real steps, the three outputs and then the targets]
    for minibatch in ranks.all_gather(own_minibatch):
        if minibatch is not None:
            table = torch.stack([*evaluate_actions(trainer.actor, minibatch), *minibatch.columns.T], dim=1)
            tables.append(table[minibatch.inputs.seat != 0])
    log_prob, entropy, value, *columns = torch.cat(tables).T

    targets = PPOTargets(*columns)
    targets = targets._replace(weight=targets.weight / len(log_prob))
    losses = ppo_losses(log_prob, entropy, value, targets, trainer.settings)
    return trainer.learner._optimizer.gradient_of(losses.total)


def compare_and_train(trainer, ranks):
    trajectories = trainer.collector.collect()
    targets = trainer.learner.targets(trajectories)
    target_columns = torch.stack(targets, dim=1)
    shards = trainer.learner.shuffle(trajectories, targets.advantage)

    gradient_pairs = []
    for shard in (shards[0], shards[-1]):  # In the last minibatch, rank 1 has no sequences.
        summed = gradient_summed_over_ranks(trainer, ranks, trajectories, target_columns, shard)
        expected = gradient_of_one_process(trainer, ranks, trajectories, target_columns, shard)
        gradient_pairs.append((summed, expected))

    metrics = [trainer.update() for _ in range(2)]
    return {
        "shard_sizes": [len(shard.chosen) for shard in shards],
        "gradient_pairs": gradient_pairs,
        "metrics": metrics,
        "weights": trainer.policy.network.state_dict(),
    }


def main():
    with process_group(torch.device("cpu")) as ranks:
        group = weakref.ref(torch.distributed.group.WORLD)
        own_flags = LARGE_RANK_FLAGS if ranks.is_leader else SMALL_RANK_FLAGS
        request = request_from_flags([*TINY, *SHARED_FLAGS.split(), *own_flags.split()])
        with make_trainer(request.settings, ranks=ranks) as trainer:
            results = compare_and_train(trainer, ranks)
    results["is_group_freed"] = group() is None
    torch.save(results, f"rank_{ranks.rank}.pt")


if __name__ == "__main__":
    main()
