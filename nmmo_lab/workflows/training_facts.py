"""The facts of what a request would train, with hashes of the tasks, code and files that its settings name."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_zoo.core.players.naming import is_own_player
from agent_zoo.core.players.own.code import PlayerCode
from agent_zoo.core.policies.builtin import is_builtin, locate_policy
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum
from curriculum_generation.identity import own_input_hashes, tasks_hash
from curriculum_generation.settings import is_custom_sampler
from nmmo_common.imports import code_hash, import_name
from nmmo_common.likeness import UNKNOWN, Facts, Missing
from nmmo_common.user_code.loader import UNKNOWN_CODE
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_sim.in_effect import GAME_HASH, digest_of_own_games
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.algorithms.imitation.settings import find_recordings
from reinforcement_learning.history.facts import HASH, HASH_LENGTH, NAMING_SETTINGS, facts_of
from reinforcement_learning.history.populations import facts_of_run

Hash = str | Missing


def with_task_size_of(curriculum: Curriculum, request: TrainingRequest) -> Settings:
    """Return the settings, with the width of the task file's vectors as env.task_size unless the user chose one."""
    settings = request.settings
    # A listing holds the default whether or not anyone chose it.
    is_only_listed = request.file and request.file.is_listing and "task_size" not in request.flags.get("env", {})
    is_written = "env.task_size" in request.written and not is_only_listed
    is_chosen = is_written or settings.env.task_size != EnvSettings().task_size
    has_earlier_network = request.stored or request.options.init_from  # Such a network has its width already.
    if is_chosen or has_earlier_network or not curriculum.width:
        return settings
    return replace(settings, env=settings.env.model_copy(update={"task_size": curriculum.width})).checked()


def training_facts(
    request: TrainingRequest, curriculum: Curriculum, varied: Collection[str] = (), with_measurement: bool = False
) -> dict[str, Any]:
    """Return the facts of a request, but for its parent and its ranks. The hash of a missing file is `UNKNOWN`.

    Args:
        request: What would be trained.
        curriculum: Its tasks, as its games play them.
        varied: Settings to leave out, as for `facts_of`.
        with_measurement: Whether to add the settings that change only the figures which a run logs.
    """
    if request.populations:
        members = request.populations.items()
        return facts_of_run({name: training_facts(own, curriculum, varied, with_measurement) for name, own in members})

    settings = with_task_size_of(curriculum, request)
    facts = facts_of(settings.as_config(), varied, with_measurement)
    if settings.env.own_games and "env.game" not in varied:  # `facts_of` leaves it out if any of `env` is varied.
        facts[GAME_HASH] = digest_of_own_games(settings.env)
    hashers = {
        "agent": lambda name: _short(settings.agent.code),
        "run.learner": _hash_of_class,
        "run.sampler": _hash_of_class,
        "run.curriculum": lambda source: _hash_of_training_tasks(curriculum, settings.run.sampler),
        "train.eval_tasks": lambda source: _hash_of_tasks(request.load_tasks(source), with_categories=True),
        "train.pool_dir": _hash_of_pool,
        "train.pool_policies": _hash_of_policies,
        "train.pool_yardsticks": lambda sources: _hash_of_yardsticks(sources, curriculum),
        "imitation.teacher": lambda source: _hash_of_teacher(source, curriculum),
        "imitation.specialists": _hash_of_policies,
        "imitation.recording": lambda source: _hash_of_files(find_recordings(source)),
    }
    return facts | {HASH + name: hasher(facts[name]) for name, hasher in hashers.items() if HASH + name in facts}


def files_named_by(facts: Facts) -> dict[str, str]:
    """Return where each file or folder that the facts name is, as seen from the working folder.

    The keys are the facts' names. The entries of a list have their positions added, as in "train.pool_policies[0]".
    """
    sources: dict[str, str] = {}
    for name in NAMING_SETTINGS:
        if HASH + name not in facts:
            continue
        if isinstance(facts[name], list):
            sources |= {f"{name}[{position}]": source for position, source in enumerate(facts[name])}
        else:
            sources[name] = facts[name]

    files = {}
    for key, source in sources.items():
        if source in BUILTIN_SETS or is_builtin(source):
            continue
        if key.startswith("train.pool_yardsticks") and not is_own_player(source):
            continue
        names_class = key in ("run.learner", "run.sampler") or is_own_player(source)
        path = Path(source.rpartition(":")[0] if names_class else source).expanduser()
        if path.exists():
            files[key] = str(path.resolve())
    return files


def hash_of_policy(source: str | Path) -> Hash:
    """Return the start of a policy file's SHA-256."""
    path = locate_policy(source)
    return _file_digest(path).hex()[:HASH_LENGTH] if path.is_file() else UNKNOWN


def _short(code: str | None) -> Hash:
    return UNKNOWN if code in (None, UNKNOWN_CODE) else str(code)[:HASH_LENGTH]


def _hash_of_class(name: str) -> Hash:
    code = code_hash(import_name(name))
    if code == UNKNOWN_CODE:
        return UNKNOWN
    class_name = name.rpartition(":")[2]  # One file may hold several.
    return _hash(f"{code}:{class_name}".encode())


def _hash_of_training_tasks(curriculum: Curriculum, sampler: str) -> Hash:
    """Return a hash of the tasks, with whatever else of them the sampler can read."""
    if not is_custom_sampler(sampler):
        return _hash_of_tasks(curriculum, with_categories=sampler == "staged")
    with_categories = _hash_of_tasks(curriculum, with_categories=True)
    return _hash(ascii([with_categories, own_input_hashes(curriculum.drawn)]).encode())


def _hash_of_tasks(curriculum: Curriculum, with_categories: bool) -> Hash:
    """Return a hash of some tasks. Their categories count only where they make the stages, or a score."""
    categories = [task.category for task in curriculum.drawn] if with_categories else []
    return _hash(ascii([tasks_hash(curriculum), categories]).encode())


def _hash_of_pool(source: str) -> Hash:
    from agent_zoo.core.policies.policy_file import policy_files  # It loads torch.

    path = locate_policy(source)
    return _hash_of_files(policy_files(path)) if path.exists() else UNKNOWN


def _hash_of_policies(sources: Iterable[str]) -> Hash:
    files = [locate_policy(source) for source in sources]
    return _hash_of_files(files) if all(file.is_file() for file in files) else UNKNOWN


def _hash_of_yardsticks(sources: Iterable[str], curriculum: Curriculum) -> Hash:
    """Return a hash of the code of the user's own players, and of the names of the built-in ones among them."""
    parts = [PlayerCode.load(source, curriculum.tasks).hash if is_own_player(source) else source for source in sources]
    return UNKNOWN if UNKNOWN_CODE in parts else _hash(ascii(parts).encode())


def _hash_of_teacher(source: str, curriculum: Curriculum) -> Hash:
    if is_own_player(source):
        return _hash_of_yardsticks([source], curriculum)
    return _hash_of_files(find_recordings(str(locate_policy(source))))


def _hash_of_files(files: Iterable[Path]) -> Hash:
    digests = [_file_digest(path) for path in files]
    return _hash(b"".join(digests)) if digests else UNKNOWN


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:HASH_LENGTH]


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
