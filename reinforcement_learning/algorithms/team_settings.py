"""The `mappo`, `vdn` and `qmix` settings."""

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section

_MAX_WIDTH = 4096


class MappoSettings(Section):
    """With --learner mappo: the central critic."""

    critic_size: Count = Field(128, ge=1, le=_MAX_WIDTH)
    """Width of its two hidden layers."""
    critic_learning_rate: Number = Field(1e-3, gt=0)
    """Adam's step size for it. It falls with train.learning_rate."""
    critic_steps: Count = Field(32, ge=1)
    """Its gradient steps in each update."""
    critic_batch: Count = Field(256, ge=1, le=2**20)
    """Steps of teams in each of those."""


class VdnSettings(Section):
    """With --learner vdn: Q-learning from a replay buffer."""

    td_lambda: Number = Field(0.6, ge=0, le=1)
    """How far targets rely on later rewards and not on the target network."""
    target_rate: Number = Field(0.05, gt=0, le=1)
    """The share of the way that the target network moves to the online one, at each gradient step."""
    advantage_scale: Number = Field(0.1, gt=0)
    """The action value of a difference of 1 between two logits."""
    epsilon_start: Number = Field(1.0, ge=0, le=1)
    """At first, each head's chance of choosing at random among its legal options."""
    epsilon_end: Number = Field(0.05, ge=0, le=1)
    """That chance in the end."""
    epsilon_steps: Count = Field(500_000, ge=1)
    """Steps over which it falls, in a straight line."""
    burn_in: Count = Field(2, ge=0, le=1024)
    """Steps before a replayed sequence that only renew its stored recurrent state."""
    replay_mb: Number = Field(500, gt=0)
    """The most memory that the replay buffer takes, in megabytes, on each rank."""
    save_replay: bool = True
    """Save the buffer with the run, without which it cannot be continued exactly."""


class QmixSettings(VdnSettings):
    """With --learner qmix: Q-learning from a replay buffer, with a mixer."""

    mixer_size: Count = Field(32, ge=1, le=_MAX_WIDTH)
    """Width of the mixer's hidden layer."""
    hypernetwork_size: Count = Field(64, ge=1, le=_MAX_WIDTH)
    """Width of the networks that make the mixer's weights from the global state."""
