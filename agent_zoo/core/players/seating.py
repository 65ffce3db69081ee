"""Loading a player, from a policy file or a yardstick's name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.naming import YARDSTICKS, is_own_player
from agent_zoo.core.players.own.code import PlayerCode
from agent_zoo.core.players.own.player import OwnPlayer
from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import load_policy
from curriculum_generation.curriculum import Curriculum
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from nmmo_sim.settings import EnvSettings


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
        env: The game, which decides what a player of the user's own observes.
        named_players: The sources that the user named. No other is ever imported, whatever a stored file says.
        must_be_saved: Whether to refuse a player of the user's own that cannot be saved, as training does.
    """

    curriculum: Curriculum
    num_seats: int
    device: torch.device
    agent_sources: Sequence[str] = ()
    sim_device: torch.device = CPU
    bf16: bool = False
    env: EnvSettings = field(default_factory=EnvSettings)
    named_players: Sequence[str] = ()
    must_be_saved: bool = False

    def is_yardstick(self, source: str) -> bool:
        """Return whether a source is a built-in yardstick or a player that the user named, and so no policy file."""
        return source in YARDSTICKS or (source in self.named_players and is_own_player(source))

    def __call__(self, source: str, seed: int, raw: bytes | None = None) -> Actor | Yardstick:
        """Load a yardstick by name, or a policy file. `raw` is the file's bytes, if they have been read already."""
        if source in YARDSTICKS:
            return Yardstick(source, seed)
        if self.is_yardstick(source):
            code = PlayerCode.load(source, self.curriculum.tasks)
            return OwnPlayer(code, seed, self.curriculum, self.env, self.must_be_saved)
        policy = load_policy(Path(source), self.agent_sources, raw)
        try:
            vectors = self.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        with seeded_generators(seed):
            return Actor(policy, vectors, self.num_seats, seed, self.device, bf16=self.bf16, sim_device=self.sim_device)
