"""How an algorithm declares itself to the settings, the command line, sweeps and the trainer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Specs are read for --help, which should not load torch.
    from agent_zoo.core.players.actor import Actor
    from agent_zoo.core.players.seating import PlayerLoader
    from nmmo_sim.settings import Section
    from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
    from reinforcement_learning.algorithms.imitation.teachers import Teacher
    from reinforcement_learning.datasets.recordings import Recording
    from reinforcement_learning.hardware.ranks import Ranks
    from reinforcement_learning.learner import Learner
    from reinforcement_learning.settings import TrainSettings
    from reinforcement_learning.trajectories import TeamShape

MAX_LAYER_WIDTH = 4096  # The limit on the width settings of critics and mixers
OWN_LEARNER_SECTION = "learner"  # It holds the settings of whichever learner of the user's own a run has.


@dataclass(frozen=True)
class ImitationSource:
    """What a run imitates: a teacher, or else some recordings."""

    settings: ImitationSettings
    load_player: PlayerLoader
    make_teacher: Callable[[int], Teacher] | None = None  # It takes a seed.
    recordings: Sequence[Recording] = ()


@dataclass(frozen=True)
class LearnerContext:
    """Everything from which a learner may be built.

    Attributes:
        actor: The policy at play. The learner trains `actor.network` in place.
        settings: The `train` section.
        seed: A seed for the learner's own random draws, which differs between ranks.
        ranks: The processes that train together.
        teams: The size of a team and the width of the global state, if the spec `needs_teams`.
        own_settings: The learner's own section, if the spec has `settings`.
        imitation: The teacher or the recordings, if the run names any.
    """

    actor: Actor
    settings: TrainSettings
    seed: int
    ranks: Ranks
    teams: TeamShape | None = None
    own_settings: Any = None
    imitation: ImitationSource | None = None

    def require_teams(self) -> TeamShape:
        assert self.teams is not None, "Only a learner whose spec sets `needs_teams` is told of teams."
        return self.teams


@dataclass(frozen=True)
class LearnerSpec:
    """All that the rest of nmmo-lab knows of an algorithm.

    Attributes:
        name: What `--learner` calls it.
        build: Makes the learner. It imports what needs torch, so that the spec's own module does not have to.
        losses: The names that every update logs under `losses/`, which a sweep may optimize. None allows any name.
        settings: Its own settings, which become the config section `section` and the flags `--section.*`.
        needs_teams: Whether the collector must add `Trajectories.teams`, with the global state.
        replay_buffer_mb: From its own settings, the most megabytes that it keeps between updates.
        supports_auxiliary_losses: Whether it adds a model's own losses. If not, such a model is refused.
        unused_train_settings: Keys of `train` that have no effect on it. A run that sets one is told so.
        refused_train_settings: Keys of `train` that belong to the policy gradient, and that it refuses outright.
        imitation_settings: The keys of `imitation` that it takes. The others are refused.
        needs_imitation_source: Whether it cannot run without a teacher or a recording.
        imitation_losses: For `teacher` or `recording`, the further names that it logs when that is given.
        presets: Values for its own settings that go with an agent's preset, as `{preset: {key: value}}`.

    Example:
        ```python
        SPEC = LearnerSpec(
            name="reinforce",
            build=lambda context: Reinforce(context.actor, context.settings, context.seed, context.ranks),
            losses=("total",),
        )
        ```
    """

    name: str
    build: Callable[[LearnerContext], Learner]
    losses: Collection[str] | None
    settings: type[Section] | None = None
    needs_teams: bool = False
    replay_buffer_mb: Callable[[Any], float] = lambda own_settings: 0
    supports_auxiliary_losses: bool = False
    unused_train_settings: Collection[str] = ()
    refused_train_settings: Collection[str] = ()
    imitation_settings: Collection[str] = ()
    needs_imitation_source: bool = False
    imitation_losses: Mapping[str, Collection[str]] = field(default_factory=dict)
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def section(self) -> str:
        """The name of the section that holds its own settings."""
        return OWN_LEARNER_SECTION if ":" in self.name else self.name
