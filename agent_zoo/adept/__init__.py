"""Our agent for every task and game. It extends swift with its goal, its team, messages, the fog and a map.

swift is given its task only as a vector, and must learn what that means. adept also decodes the vector into a goal,
and is shown which items, resources and NPCs serve it. It is told which game it is in, tells teammates from foes, and
remembers the obstacles on its way to the centre. Its value, but not its choice of action, is told the task's progress.

Start with fields.py, which names the features, and network.py. goals.py reads a goal from a task's vector, and
prerequisites.py works out what that still needs. features.py computes the inputs, and reward_kernels.py the shaping.

The other files belong to one of these groups:

- More inputs: game_features.py and goal_features.py compute them, and observer.py launches their kernel.
- Memory: seat_memory.py keeps a record for each seat, and map_memory.py is the record of the obstacles seen.
- The plans that settings turn on: hunting.py with unseen_tiles.py, march.py, and aggressors.py.
- Rewards: reward_wrapper.py has their settings, and way_rewards.py pays for keeping to a remembered way.
- game_kinds.py names the games that are treated alike, and lean.py is the network's quick form for evaluation.
"""

from typing import Self

from pydantic import Field, model_validator

from agent_zoo import swift
from agent_zoo.adept.reward_wrapper import AdeptRewards
from agent_zoo.registry import Agent
from agent_zoo.settings import PolicySettings
from nmmo_sim.settings import Count, Number


class AdeptSettings(PolicySettings):
    input_switches = frozenset({"hunts_foes", "march_tick", "remembers_aggressors"})

    blocks: Count = Field(1, ge=0, le=16)
    """Residual blocks in the trunk."""
    task_gain: Number = Field(0.2, ge=0, le=10)
    """How strongly the task's vector scales and shifts the first layer. With less, the tasks share more."""
    reads_goal: bool = True
    """Read from the task's vector what it asks for, and be shown what serves that. It needs the structure encoder."""
    remembers_map: bool = True
    """Remember the obstacles seen, and be shown the shortest way to the centre that they leave."""
    hunts_foes: bool = False
    """In a battle without fog, be shown the ways to foes and to unseen tiles, and late in it to the centre."""
    march_tick: Count = Field(0, ge=0, le=100_000)
    """From this tick, if not 0, agents done with equipping make for the centre. Explorers wait 300 ticks more."""
    remembers_aggressors: bool = False
    """Remember which agents it has seen attack peaceful ones, and be shown them and the way to them."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.hunts_foes and not self.remembers_map:
            raise ValueError("policy.hunts_foes needs policy.remembers_map. Turn that on, or this off.")
        if self.march_tick and not (self.reads_goal and self.remembers_map):
            raise ValueError("policy.march_tick needs reads_goal and remembers_map. Turn those on, or set it to 0.")
        return self


AGENT = Agent(
    network=".network:Adept",
    observer=".observer:AdeptObserver",
    observation_store="agent_zoo.swift.store:FeatureStore",
    reward_wrapper=AdeptRewards,
    overrides={
        **swift.AGENT.overrides,
        "run": {"curriculum": "training_broad"},
        "train": {
            **swift.AGENT.overrides["train"],
            "learning_rate": 3e-3,
            "weight_decay": 0.1,
            "gae_lambda": 0.75,
            "ent_coef": 0.001,
            "stagger_episodes": True,
        },
    },
    policy_settings=AdeptSettings,
    presets=swift.AGENT.presets,
    uses_messages=True,
)
