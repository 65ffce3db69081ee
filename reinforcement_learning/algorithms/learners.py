"""The learners that --learner takes."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name
from nmmo_sim.settings import Section
from reinforcement_learning.algorithms.team_settings import MappoSettings, QmixSettings, VdnSettings

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner

# Imported when needed, since reading the settings should not load torch
LEARNERS = {
    "ppo": "reinforcement_learning.algorithms.ppo:PPO",
    "mappo": "reinforcement_learning.algorithms.mappo:MAPPO",
    "vdn": "reinforcement_learning.algorithms.vdn:VDN",
    "qmix": "reinforcement_learning.algorithms.qmix:QMIX",
    "imitate": "reinforcement_learning.algorithms.imitation.distillation:Distillation",
}
# A learner's own settings are in the section of its name.
OWN_SETTINGS: dict[str, type[Section]] = {"mappo": MappoSettings, "vdn": VdnSettings, "qmix": QmixSettings}

_VALUE_CLIPPING = {"clip_vloss", "vf_clip_coef"}
_POLICY_GRADIENT = {"gae_lambda", "norm_adv", "clip_coef", "ent_coef", "vf_coef", "target_kl", *_VALUE_CLIPPING}
UNUSED_TRAIN_SETTINGS = {"mappo": _VALUE_CLIPPING, "vdn": _POLICY_GRADIENT, "qmix": _POLICY_GRADIENT}

_METHODS = ("update", "state_dict", "load_state_dict", "rank_state_dict", "load_rank_state_dict")


def is_custom_learner(name: str) -> bool:
    return ":" in name


def require_known_learner(name: str) -> None:
    if name not in LEARNERS and not is_custom_learner(name):
        raise UserError(f"There is no learner {name!r}. {suggest(name, LEARNERS)} Your own is MODULE:NAME.")


def learner_class(name: str) -> "Callable[..., Learner]":
    """MODULE:NAME is imported, so the caller must know that the user asked for it."""
    require_known_learner(name)
    if name in LEARNERS:
        return import_name(LEARNERS[name])
    found = import_name(name)
    if missing := [method for method in _METHODS if not callable(getattr(found, method, None))]:
        raise UserError(f"{name} is not a learner: it should be a class with the methods {', '.join(missing)}.")
    arguments = ["actor", "settings", "seed", "ranks", *["teams"] * getattr(found, "uses_teams", False)]
    try:
        inspect.signature(found).bind(*arguments)
    except TypeError:
        raise UserError(f"{name} is not a learner: it should take the arguments {', '.join(arguments)}.") from None
    return found
