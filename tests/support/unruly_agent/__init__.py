"""An agent that does what a user's may: its layers have training modes, and it draws from the global generators.

Its wrapper also fails on a frame without agents, as code that takes a maximum does.
"""

import random

import numpy as np
import torch
from torch import nn

from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper
from nmmo_lab.agent_template.network import SmallNetwork
from nmmo_lab.agent_template.settings import NetworkSettings
from nmmo_sim.actions import Head


def noise(count):
    """Return `count` small numbers, each of which depends on all three generators."""
    return 0.01 * (np.random.normal(size=count) + torch.randn(count).numpy() + random.random())


class Unruly(SmallNetwork):
    def __init__(self, shape):
        super().__init__(shape)
        self.norm = nn.BatchNorm1d(shape.width)
        self.drop = nn.Dropout(0.3)
        self.offset = float(noise(1)[0])  # No file holds this.

    def encode(self, batch):
        encoding = super().encode(batch)
        return encoding._replace(trunk=self.drop(self.norm(encoding.trunk)) + self.offset)


class NoisyRewards(RewardWrapper):
    def bonus(self, before, after):
        return noise(len(after)) * after.agents["tick"].max()

    def restrict(self, frame, legal, previous_actions):
        assert len(frame)
        legal[Head.MOVE][noise(len(frame)) > 0, random.randrange(4)] = False


AGENT = Agent(".:Unruly", NoisyRewards, policy_settings=NetworkSettings)
