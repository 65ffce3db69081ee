"""The `vdn` section of the settings."""

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section


class VdnSettings(Section):
    """With --learner vdn: Q-learning from a replay buffer."""

    td_lambda: Number = Field(0.6, ge=0, le=1)
    """TD(lambda)'s lambda. With a higher one, targets rely more on later rewards and less on the target network."""
    target_rate: Number = Field(0.05, gt=0, le=1)
    """The fraction of the way that the target network moves to the online one, at each gradient step."""
    advantage_scale: Number = Field(0.1, gt=0)
    """The action value of a difference of 1 between two logits."""
    epsilon_start: Number = Field(1.0, ge=0, le=1)
    """Epsilon at the start, which is each head's probability of choosing at random among its legal options."""
    epsilon_end: Number = Field(0.05, ge=0, le=1)
    """Epsilon once it has stopped falling."""
    epsilon_steps: Count = Field(500_000, ge=1)
    """Steps over which epsilon falls, in a straight line."""
    burn_in: Count = Field(2, ge=0, le=1024)
    """Steps before a replayed sequence that only renew its stored recurrent state."""
    replay_mb: Number = Field(500, gt=0)
    """The most memory that the replay buffer takes, in megabytes. Each of torchrun's ranks has as much."""
    save_replay: bool = True
    """Save the buffer with the run, without which it cannot be continued exactly."""
