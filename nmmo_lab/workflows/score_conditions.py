"""What the scores of a run's policy files depend on, so that only like ones compete for the best."""

import hashlib
import json
from typing import NamedTuple

from curriculum_generation.curriculum import Curriculum
from evaluation.formats.provenance import Provenance
from evaluation.protocol.scoring import scoring_weights, upstream_weight
from evaluation.settings import OPPONENT, contests_of, task_game_of
from nmmo_lab.config.settings import Layer, Settings
from nmmo_sim.settings import NON_RULE_SETTINGS


class Measure(NamedTuple):
    identity: str
    as_before: bool  # for scores that release 0.1 stored without one, as far as the run's config file shows


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _unchanged(settings: Settings, before: Layer, section: str, *keys: str) -> bool:
    now = settings.as_layer()[section]
    return all(before.get(section, {}).get(key, now[key]) == now[key] for key in keys)


def evaluation_measure(settings: Settings, curriculum: Curriculum, before: Layer) -> Measure:
    """The number of episodes counts, since a task that none of them drew adds nothing to the score."""
    if contests := contests_of(settings.env):
        against = Provenance.of("pve", {}, [], contests, opponent=OPPONENT).identity()
        return Measure(_hash(against, settings.train.eval_episodes), as_before=False)
    tasks, weights = curriculum.tasks, scoring_weights(curriculum.tasks)
    played = Provenance.of("pve", {}, tasks, task_game_of(settings.env)).identity()
    # Release 0.1 weighted tasks without a category by the words in their names.
    same_scale = any(weight for _, weight in weights.values()) and (
        any(task.category for task in tasks) or all(own == upstream_weight(name) for name, own in weights.items())
    )
    unchanged = _unchanged(settings, before, "train", "eval_tasks", "eval_episodes")
    return Measure(_hash(played, weights, settings.train.eval_episodes), same_scale and unchanged)


def training_measure(settings: Settings, curriculum: Curriculum, before: Layer) -> Measure:
    played = Provenance.of("pve", {}, curriculum.tasks, settings.env).identity()
    unchanged = _unchanged(settings, before, "run", "curriculum", "sampler") and _unchanged(
        settings, before, "env", *settings.env.model_dump(exclude=NON_RULE_SETTINGS)
    )
    return Measure(_hash(played, settings.run.sampler), unchanged)
