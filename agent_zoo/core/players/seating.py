"""Loading a player, from a policy file or a yardstick's name."""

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
from nmmo_common.global_generators import seeded_generators


@dataclass(frozen=True)
class PlayerLoader:
    """A function that loads players for one set of worlds, and gives each policy its own vectors for the tasks.

    Attributes:
        curriculum: The tasks that the worlds draw from.
        num_seats: The number of seats in all the worlds.
        device: Where networks run.
        agent_sources: The folders or import paths of the user's own agents.
        sim_device: Where frames are.
        bf16: Whether networks run in bfloat16.
    """

    curriculum: Curriculum
    num_seats: int
    device: torch.device
    agent_sources: Sequence[str] = ()
    sim_device: torch.device = CPU
    bf16: bool = False

    def __call__(self, source: str, seed: int, raw: bytes | None = None) -> Actor | Yardstick:
        """Load a yardstick by name, or a policy file. `raw` is the file's bytes, if they have been read already."""
        if source in YARDSTICKS:
            return Yardstick(source, seed)
        policy = load_policy(Path(source), self.agent_sources, raw)
        try:
            vectors = self.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        with seeded_generators(seed):
            return Actor(policy, vectors, self.num_seats, seed, self.device, bf16=self.bf16, sim_device=self.sim_device)
