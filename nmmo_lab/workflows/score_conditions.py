"""What the scores of a run's policy files depend on, so that only like scores compete for the best policy.

In both functions, `earlier_settings` are those in the run's config file before it was continued. A new run has none.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

from curriculum_generation.curriculum import Curriculum
from evaluation.formats.provenance import Provenance
from evaluation.protocol.scoring import scoring_weights, upstream_weight
from evaluation.settings import OPPONENT, contests_of, task_game_of
from nmmo_common.likeness import compare
from nmmo_lab.config.settings import Layer, Settings
from nmmo_sim.in_effect import digest_of_own_games
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings
from reinforcement_learning.history.facts import values_by_full_name


class Measure(NamedTuple):
    """The conditions under which policies are scored.

    Attributes:
        identity: A hash of the conditions, which is stored with the best score.
        as_before: Whether the conditions are unchanged, as far as the run's config file shows. This decides about
            a best score of release 0.1, which stored no identity.
    """

    identity: str
    as_before: bool


def evaluation_measure(settings: Settings, curriculum: Curriculum, earlier_settings: Layer) -> Measure:
    """Return the conditions of a run that chooses its best policy by evaluations.

    The number of episodes is one of them, since a task that no episode drew adds nothing to the score.
    """
    episodes = settings.train.eval_episodes
    contests = contests_of(settings.env)
    if contests:
        game_identity = Provenance.of("pve", {}, [], contests, opponent=OPPONENT).identity()
        return Measure(_hash(game_identity, episodes, *_own_games(contests)), as_before=False)

    weights = scoring_weights(curriculum.tasks)
    game_identity = Provenance.of("pve", {}, curriculum.tasks, task_game_of(settings.env)).identity()

    # Release 0.1 weighted tasks without a category by the words in their names.
    has_weights = any(weight for _, weight in weights.values())
    has_categories = any(task.category for task in curriculum.tasks)
    has_same_scale = has_weights and (
        has_categories or all(weight == upstream_weight(name) for name, weight in weights.items())
    )
    has_same_settings = _are_unchanged(settings, earlier_settings, "train", ["eval_tasks", "eval_episodes"])
    return Measure(_hash(game_identity, weights, episodes), as_before=has_same_scale and has_same_settings)


def training_measure(settings: Settings, curriculum: Curriculum, earlier_settings: Layer) -> Measure:
    """Return the conditions of a run that chooses its best policy by the task progress that it makes in training."""
    game_identity = Provenance.of("pve", {}, curriculum.tasks, settings.env).identity()
    game_keys = settings.env.model_dump(exclude=NON_RULE_SETTINGS)
    has_same_tasks = _are_unchanged(settings, earlier_settings, "run", ["curriculum", "sampler"])
    has_same_game = _are_unchanged(settings, earlier_settings, "env", game_keys)
    identity = _hash(game_identity, settings.run.sampler, *_own_games(settings.env))
    return Measure(identity, as_before=has_same_tasks and has_same_game)


def _own_games(env: EnvSettings) -> list[str]:
    """Return the hash of the user's own games as one more fact, or no fact if none is played."""
    digest = digest_of_own_games(env)
    return [digest] if digest else []


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _are_unchanged(settings: Settings, earlier_settings: Layer, section: str, keys: Iterable[str]) -> bool:
    """Return whether some settings have their earlier values. One that is newer than the run had its default."""
    if not earlier_settings:
        return True
    names = tuple(f"{section}.{key}" for key in keys)
    likeness = compare(values_by_full_name(earlier_settings), values_by_full_name(settings.as_layer()))
    return not any(difference.name.startswith(names) for difference in likeness.differences)
