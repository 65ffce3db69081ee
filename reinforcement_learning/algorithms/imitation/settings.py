"""The `imitation` settings, which PPO and the learner `imitate` share."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from nmmo_sim.settings import Count, Number, Section
from reinforcement_learning.settings import read_paths


def find_recordings(source: str) -> list[Path]:
    """Return the file `source`, or the recordings in that folder, without the hidden files that macOS leaves."""
    path = Path(source).expanduser()
    return [path] if path.is_file() else sorted(path.glob("[!.]*.[nN][pP][zZ]"))


class ImitationSettings(Section):
    """Learning from another player, with --learner imitate or beside PPO."""

    teacher: str | None = Field(None, min_length=1)
    """A policy file or a yardstick, which says what it would do at each of the learner's steps."""
    specialists: Annotated[tuple[str, ...], BeforeValidator(read_paths)] = ()
    """Policy files, separated by commas. Each takes the teacher's place in the games that it last trained on."""
    recording: str | None = Field(None, min_length=1)
    """For --learner imitate, instead of a teacher: a file that `nmmo-lab record` wrote, or a folder of them."""
    kl_weight: Number = Field(1.0, gt=0)
    """Weight of the KL divergence from the teacher. PPO begins with it, and imitate keeps it."""
    fade_steps: Count | None = Field(None, ge=1)
    """For PPO: the steps over which that weight falls to 0. Unset, it is half of train.total_timesteps."""

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if self.teacher and self.recording:
            raise ValueError("Give imitation.teacher or imitation.recording, and unset the other with ~.")
        if self.specialists and self.recording:
            raise ValueError("imitation.specialists needs imitation.teacher in place of imitation.recording.")
        return self
