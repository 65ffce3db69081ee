"""The `imitation` settings."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from nmmo_common.errors import UserError
from nmmo_sim.settings import Count, Number, Section

NOT_FOR_IMITATION = ("clip_coef", "norm_adv")  # the `train` settings of the policy gradient


def find_recordings(source: str) -> list[Path]:
    """That file, or the recordings in that folder, without hidden ones such as macOS leaves."""
    path = Path(source).expanduser()
    return [path] if path.is_file() else sorted(path.glob("[!.]*.[nN][pP][zZ]"))


class ImitationSettings(Section):
    """Learning from another player, with --learner imitate or beside PPO."""

    teacher: str | None = Field(None, min_length=1)
    """A policy file or a yardstick, which says what it would do at each of the learner's steps."""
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
        return self

    def require_fitting(self, learner: str, sampler: str) -> None:
        if learner == "imitate" and not (self.teacher or self.recording):
            raise UserError("The learner imitate needs --imitation.teacher POLICY or --imitation.recording FILE.")
        taken = {"imitate": {"teacher", "recording", "kl_weight"}, "ppo": {"teacher", "kl_weight", "fade_steps"}}
        given = list(self.model_dump(exclude_defaults=True))
        if idle := [key for key in given if key not in taken.get(learner, ())]:
            takers = " or ".join(name for name, keys in taken.items() if idle[0] in keys)
            raise UserError(f"imitation.{idle[0]} is for --learner {takers}, not for {learner}. Leave one of them out.")
        if given and not (self.teacher or self.recording):
            default = type(self).model_fields[given[0]].default or "~"
            raise UserError(f"imitation.{given[0]} needs imitation.teacher. Name one, or put it back to {default}.")
        if self.recording and sampler != "weight":
            raise UserError(f"The sampler {sampler} cannot choose the tasks of a recording. Leave the sampler out.")
