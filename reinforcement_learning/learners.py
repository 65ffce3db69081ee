"""The learners that --learner takes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner

# Imported when needed, since reading the settings should not load torch
LEARNERS = {
    "ppo": "reinforcement_learning.ppo:PPO",
    "imitate": "reinforcement_learning.imitation:Distillation",
}


def learner_class(name: str) -> "Callable[..., Learner]":
    if name not in LEARNERS:
        raise UserError(f"There is no learner {name!r}. {suggest(name, LEARNERS)}")
    return import_name(LEARNERS[name])
