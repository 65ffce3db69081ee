"""The facts that describe a training, and the comparison of two trainings by them.

| Fact | Value |
|---|---|
| "agent" | The agent's name |
| "train.gamma" and the like | Each setting that can alter the weights, as it is in effect |
| "hash.NAME" | A hash of the tasks, code or files that the fact NAME names |
| "parent" | A hash of the policy file that --init-from named |
| "ranks" | The number of processes that train together |
| "corrections" | Those of corrections.py that concern the run |

The facts are worked out from a *config*, which is the content of a run's config.yaml. So a run from before histories
gets the same ones, with `UNKNOWN` for those that its file does not tell.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, ValidationError

from agent_zoo.core.players.naming import YARDSTICKS, is_own_player
from agent_zoo.registry import BUILTIN_AGENTS
from agent_zoo.settings import PolicySettings, RecurrentSettings, WrapperSettings
from curriculum_generation.settings import SyllabusSettings, is_custom_sampler
from nmmo_common.errors import UserError
from nmmo_common.likeness import UNKNOWN, Facts, Likeness, compare
from nmmo_sim.games.rule_book import SETTING_OF_RULE
from nmmo_sim.in_effect import settings_in_effect
from nmmo_sim.settings import EnvSettings, Section
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.learners import builtin_learners, is_custom_learner, learner_sections
from reinforcement_learning.history.corrections import UNCORRECTED, corrections_of
from reinforcement_learning.history.edits import HarmlessEdit, without_harmless_edits
from reinforcement_learning.history.setting_effects import (
    CANNOT_ALTER_WEIGHTS,
    HARDWARE,
    LATER_SETTINGS,
    MEASUREMENT,
    RunValues,
    unmet_needs,
)
from reinforcement_learning.settings import TrainSettings

Config = Mapping[str, Any]

HASH = "hash."
HASH_LENGTH = 8
RULE = "env.rules."
# These settings name something whose content counts, and whose name does not.
NAMING_SETTINGS = (
    "run.learner",
    "run.sampler",
    "run.curriculum",
    "train.pool_dir",
    "train.pool_policies",
    "train.pool_yardsticks",
    "train.eval_tasks",
    "imitation.teacher",
    "imitation.specialists",
    "imitation.recording",
)

_STORED_UNKNOWN = "(not recorded)"


def read_facts(stored: Facts) -> dict[str, Any]:
    """Return the facts that `facts_to_store` made ready for JSON."""
    return {name: UNKNOWN if value == _STORED_UNKNOWN else value for name, value in stored.items()}


def facts_to_store(facts: Facts) -> dict[str, Any]:
    """Return some facts as JSON can hold them."""
    return {name: _STORED_UNKNOWN if value is UNKNOWN else value for name, value in facts.items()}


StoredFacts = Annotated[dict[str, Any], AfterValidator(read_facts), PlainSerializer(facts_to_store)]


def compare_trainings(ours: Facts, theirs: Facts, edits: Sequence[HarmlessEdit] = ()) -> Likeness:
    """Return whether two trainings are alike, and how they differ.

    A file's name counts only if the hashes do not show that both have the same content.
    """
    ours = without_harmless_edits(ours, edits)
    theirs = without_harmless_edits(theirs, edits)
    for name in NAMING_SETTINGS:
        our_hash = ours.get(HASH + name, UNKNOWN)
        if our_hash is not UNKNOWN and our_hash == theirs.get(HASH + name):
            ours.pop(name, None)
            theirs.pop(name, None)
    return compare(ours, theirs)


def declare_harmless(
    before: Facts, now: Facts, reason: str | None, earlier: Sequence[HarmlessEdit]
) -> list[HarmlessEdit]:
    """Return a declaration for each edit between two trainings that the `earlier` ones do not cover.

    A change of a setting is no edit, and without a reason nothing is declared.
    """
    if reason is None:
        return []
    if not reason.strip():
        raise UserError("--harmless-edit needs a few words on what the edit was, which are recorded.")
    changed = [difference.name for difference in compare_trainings(before, now, earlier).differences]
    # Another file under another name is not an edit either.
    renamed = [HASH + name for name in changed]
    in_both = before.keys() & now.keys()
    edited = [name for name in changed if is_editable(name) and name in in_both and name not in renamed]
    # Otherwise a flag that stays in a script would wave every later edit through.
    if edited and any(edit.reason == reason for edit in earlier):
        raise UserError(
            f"--harmless-edit {reason!r} was the reason for an earlier edit, and there is a new one. "
            "Give a reason for this one, or undo it."
        )
    return [HarmlessEdit(fact=name, was=before[name], now=now[name], reason=reason) for name in edited]


def is_editable(name: str) -> bool:
    """Return whether a fact can change while all the settings stay the same."""
    return name.startswith(HASH) or name == "corrections"


def facts_of(config: Config, varied: Collection[str] = (), with_measurement: bool = False) -> dict[str, Any]:
    """Return the facts that a config tells. Each hash is `UNKNOWN`, and the caller adds "ranks" where it counts.

    Args:
        config: The agent, the parent and the sections of settings.
        varied: Settings to leave out, by their full names. Whatever any of their values could bring into effect stays.
        with_measurement: Whether to add the settings that change only the figures which a run logs.
    """
    run = run_values(config, varied)
    left_out = {*CANNOT_ALTER_WEIGHTS, *HARDWARE, *unmet_needs(run), *_unread_by_learner(run), *run.varied}
    left_out |= {name for name, earlier_value in LATER_SETTINGS.items() if run.values.get(name) == earlier_value}
    if not with_measurement:
        left_out |= MEASUREMENT
    elif not run.may_have(lambda run: run["train.eval_interval"]):
        left_out |= {"train.eval_tasks", "train.eval_episodes"}
    facts = {name: value for name, value in run.values.items() if name not in left_out}

    facts |= {HASH + name: UNKNOWN for name in ("agent", *NAMING_SETTINGS) if _names_content(name, facts.get(name))}
    corrections = corrections_of(run_values(config) if varied else run)
    if corrections:
        facts["corrections"] = "+".join(corrections)
    return facts


def facts_of_earlier_release(
    config: Config, varied: Collection[str] = (), with_measurement: bool = False
) -> dict[str, Any]:
    """Return the facts of a config from before histories, and so from before any of the corrections."""
    facts = facts_of(config, varied, with_measurement)
    if "corrections" in facts:
        facts["corrections"] = UNCORRECTED
    return facts


def run_values(config: Config, varied: Collection[str] = ()) -> RunValues:
    """Return all the settings of a config by their full names, with one spelling for those that mean the same."""
    values = values_by_full_name(config)
    varied = {f"env.{name}" if name.startswith("rules.") else name for name in varied}
    # Some rules are also settings of `env`, and to vary the rule is to vary that setting.
    varied |= {f"env.{key}" for rule, key in SETTING_OF_RULE.items() if RULE + rule in varied}

    env = None if any(name.startswith("env.") for name in varied) else _read_env(config)
    if env:
        values = {name: value for name, value in values.items() if not name.startswith("env.")}
        values |= settings_in_effect(env) | {"env.task_size": env.task_size}

    if not any(values["train.pool_kernel"]):
        values["train.pool_kernel"] = [0]
    if values["recurrent.hidden_size"] is None and "policy.hidden_size" not in varied:
        values["recurrent.hidden_size"] = values["policy.hidden_size"]
    if values["imitation.fade_steps"] is None and "train.total_timesteps" not in varied:
        values["imitation.fade_steps"] = float(values["train.total_timesteps"]) / 2
    return RunValues(values, env.setups if env else None, varied)


def values_by_full_name(config: Config) -> dict[str, Any]:
    """Return each setting and rule of a config as it is written. One that is newer than the config has its default."""
    values = {"agent": config.get("agent"), **_defaults()}
    for section, content in config.items():
        if section != "parent" and isinstance(content, Mapping):
            values |= {f"{section}.{key}": value for key, value in content.items()}
    rules = values.pop("env.rules") or {}
    return values | {RULE + rule: value for rule, value in rules.items()} | parent_fact(config.get("parent"))


def parent_fact(parent: Any) -> dict[str, str]:
    """Return the fact for a config's record of --init-from, if it has one. The content counts, and not the path."""
    return {"parent": str(parent.get("sha256"))[:HASH_LENGTH]} if isinstance(parent, Mapping) else {}


@functools.cache
def _defaults() -> dict[str, Any]:
    sections: dict[str, type[Section]] = {
        "train": TrainSettings,
        "env": EnvSettings,
        "policy": PolicySettings,
        "recurrent": RecurrentSettings,
        "reward_wrapper": WrapperSettings,
        **learner_sections(),
        "syllabus": SyllabusSettings,
        "imitation": ImitationSettings,
    }
    defaults = {"run.learner": "ppo", "run.curriculum": "training", "run.sampler": "weight", "run.engine": "native"}
    for name, section in sections.items():
        defaults |= {f"{name}.{key}": value for key, value in section().model_dump(mode="json").items()}
    return defaults


def _read_env(config: Config) -> EnvSettings | None:
    """Return a config's `env` section, or None if this release would refuse it. It is then compared as written."""
    with suppress(ValidationError, UserError):
        env = EnvSettings.model_validate(config.get("env") or {})
        return None if env.unloaded_games else env
    return None


def _unread_by_learner(run: RunValues) -> set[str]:
    if "run.learner" in run.varied:
        return set()
    learner = run["run.learner"]
    other_sections = learner_sections().keys() - {learner}
    unread = {name for name in run.values if name.partition(".")[0] in other_sections}
    spec = builtin_learners().get(learner)
    if spec:
        unread |= {f"train.{key}" for key in (*spec.unused_train_settings, *spec.refused_train_settings)}
    return unread


def _names_content(name: str, value: Any) -> bool:
    """Return whether a fact names tasks, files or the user's code, as opposed to nothing or to a part of nmmo-lab."""
    if value is None:
        return False
    if name == "agent":
        return value not in BUILTIN_AGENTS
    if name == "run.learner":
        return is_custom_learner(value)
    if name == "run.sampler":
        return is_custom_sampler(value)
    if name == "train.pool_yardsticks":
        return any(map(is_own_player, value))
    return name != "imitation.teacher" or value not in YARDSTICKS
