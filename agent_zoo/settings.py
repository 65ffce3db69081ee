"""The settings sections `policy`, `recurrent` and `reward_wrapper`, and the sizes that a network is built from.

The docstrings of the sections and of their fields are what `--help` shows.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section

YardstickName = Literal[
    "random",
    "forager",
    "tactician",
    "nmmo-forage",
    "nmmo-melee",
    "nmmo-range",
    "nmmo-mage",
    "nmmo-fisher",
    "nmmo-herbalist",
    "nmmo-prospector",
    "nmmo-carver",
    "nmmo-alchemist",
]

# These settings of `reward_wrapper` depend on who plays each agent, which only a training run knows.
OPPONENT_WEIGHTS = ("opponent_loss_weight", "opponent_kill_weight", "opponent_hit_weight", "own_kill_cost")

_MAX_WIDTH = 8192


class PolicySettings(Section):
    """The network's widths."""

    # These settings change only what the network is shown, so trained weights can go on under other values. At their
    # defaults a `Shape` leaves them out, as do the files from before they existed.
    input_switches: ClassVar[frozenset[str]] = frozenset()

    input_size: Count = Field(256, ge=1, le=_MAX_WIDTH)
    """Width of each encoder's output, and of the trunk."""
    hidden_size: Count = Field(256, ge=1, le=_MAX_WIDTH)
    """Width of the vector for each entity and item."""
    task_size: Count | None = Field(None, ge=1)
    """If set, it must equal env.task_size."""


class RecurrentSettings(Section):
    """The LSTM between the trunk and the heads."""

    input_size: Count | None = Field(None, ge=1)
    """If set, it must equal policy.input_size."""
    hidden_size: Count | None = Field(None, ge=1, le=_MAX_WIDTH)
    """Width of its state. Unset, it is policy.hidden_size."""
    num_layers: Count = Field(1, ge=0, le=16)
    """Its layers. With 0 there is no LSTM."""


class WrapperSettings(Section):
    """Rewards and action filters. Each agent adds its own."""

    # Earlier releases refuse a setting that they do not know, so a policy file leaves these out where they are 0.
    later_weights: ClassVar[tuple[str, ...]] = OPPONENT_WEIGHTS

    eval_mode: bool = False
    """Log an agent's highest task progress as its `return`."""
    early_stop_agent_num: Count = Field(8, ge=0)
    """Cut a training episode off once this many agents or fewer live, in a game without winners."""
    use_custom_reward: bool = True
    """When off, the reward is task progress alone: no shaping and no penalty for dying."""
    outcome_weight: Number = 1.0
    """Factor on what a decided game pays: the winning score to its winners, and -1 to the others who live."""
    opponent_loss_weight: Number = 0.0
    """When an opponent dies, every agent gets this times the progress that it lacked, over the number of opponents."""
    opponent_kill_weight: Number = 0.0
    """Reward for killing an opponent, times the task progress that it still lacked."""
    opponent_hit_weight: Number = 0.0
    """Reward for each hit on an opponent."""
    own_kill_cost: Number = 0.0
    """Cost of killing an agent that is no opponent, because the learner plays it too."""
    spare_teammates: bool = True
    """Never attack a teammate, which nmmo's masks allow and can even force."""


class Shape(NamedTuple):
    """All that a network is built from. A policy file stores it.

    Attributes:
        width: The width of the trunk, `policy.input_size`.
        row_width: The width of the vector for each entity and item, `policy.hidden_size`.
        task_width: The width of a task's vector, `env.task_size`.
        lstm_width: The width of the LSTM's state, or 0 without an LSTM.
        lstm_layers: The LSTM's layers.
        options: The `policy` settings that the agent adds, by name.
    """

    width: int
    row_width: int
    task_width: int
    lstm_width: int
    lstm_layers: int
    options: Mapping[str, Any] = {}

    @classmethod
    def of(cls, policy: PolicySettings, recurrent: RecurrentSettings, task_size: int) -> "Shape":
        """Return the shape that these settings ask for."""
        lstm_width = recurrent.hidden_size or policy.hidden_size
        fields = type(policy).model_fields
        unused_switches = {name for name in policy.input_switches if getattr(policy, name) == fields[name].default}
        return cls(
            width=policy.input_size,
            row_width=policy.hidden_size,
            task_width=task_size,
            lstm_width=lstm_width if recurrent.num_layers else 0,
            lstm_layers=recurrent.num_layers,
            options=policy.model_dump(mode="json", exclude={*PolicySettings.model_fields, *unused_switches}),
        )
