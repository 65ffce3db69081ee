"""From a policy file or a yardstick's name to a player that knows a curriculum's tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.yardsticks import YARDSTICKS, Yardstick
from agent_zoo.core.policies.policy_file import load_policy
from curriculum_generation.curriculum import Curriculum
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError


@dataclass(frozen=True)
class PlayerLoader:
    curriculum: Curriculum
    num_seats: int
    device: torch.device
    agent_sources: Sequence[str] = ()
    sim_device: torch.device = CPU  # where frames are
    bf16: bool = False

    def __call__(self, source: str, seed: int, raw: bytes | None = None) -> Actor | Yardstick:
        """`raw` is the policy file's bytes, if they have been read already."""
        if source in YARDSTICKS:
            return Yardstick(source, seed)
        policy = load_policy(Path(source), self.agent_sources, raw)
        try:
            vectors = self.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        return Actor(policy, vectors, self.num_seats, seed, self.device, self.bf16, self.sim_device)
