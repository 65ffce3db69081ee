"""From a policy file to a player that knows a curriculum's tasks."""

from collections.abc import Sequence
from pathlib import Path

import torch

from agent_zoo.actor import Actor
from agent_zoo.policy_file import load_policy
from curriculum_generation.curriculum import Curriculum
from nmmo_sim.errors import UserError


def seat_policy_file(
    path: Path,
    curriculum: Curriculum,
    num_seats: int,
    seed: int,
    device: torch.device,
    agent_sources: Sequence[str] = (),
) -> Actor:
    policy = load_policy(path, agent_sources)
    try:
        vectors = curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return Actor(policy, vectors, num_seats, seed, device)
