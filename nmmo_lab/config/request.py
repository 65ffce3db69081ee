"""The request to train, which the command line, the Python API, studies and sweeps all make in the same way."""

import logging
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from agent_zoo.core.players.naming import is_own_player
from agent_zoo.registry import Agent
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum, is_python_source, load_curriculum
from curriculum_generation.settings import is_custom_sampler
from nmmo_common.errors import UserError, suggest
from nmmo_common.likeness import compare
from nmmo_lab.config.chosen import written_values
from nmmo_lab.config.files import EVALUATION, ConfigFile
from nmmo_lab.config.layers import resolution
from nmmo_lab.config.origin import RunOrigin, TrainingOptions, find_origin
from nmmo_lab.config.own_games import layers_of, load_allowed_games, require_games_allowed, with_given_games_loaded
from nmmo_lab.config.own_learner import with_own_learner_settings
from nmmo_lab.config.precision import with_default_precision
from nmmo_lab.config.presets import plain_preset
from nmmo_lab.config.settings import (
    RULES_SECTION,
    Layer,
    Settings,
    entries,
    sections_of,
    with_rules_in_env,
    without_effect,
)
from nmmo_lab.hints import flag_words
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.in_effect import settings_without_effect, warn_of_settings_without_effect
from reinforcement_learning.algorithms.learners import is_custom_learner
from reinforcement_learning.history.facts import run_values, values_by_full_name
from reinforcement_learning.history.setting_effects import CHECKPOINT_SETTINGS, unmet_needs

log = logging.getLogger(__name__)

# These are all that `train -m replay` uses besides the section `env`.
_REPLAY_SETTINGS = ("run.curriculum", "run.engine", "train.seed", "train.device", "train.data_dir")
# The settings that can name the user's own code: what a message calls each, and the test of whether a name is code.
_SETTINGS_THAT_NAME_CODE = {
    "run.learner": ("The learner", is_custom_learner),
    "run.sampler": ("The sampler", is_custom_sampler),
    "train.pool_yardsticks": ("The player", is_own_player),
    "imitation.teacher": ("The teacher", is_own_player),
}


@dataclass(frozen=True)
class TrainingRequest:
    """A run to begin or continue: its resolved settings, and what they were made from.

    Attributes:
        options: All that is not a setting.
        settings: The settings.
        stored: The named run's own config file, if that run has begun.
        file: The config file that the settings came from.
        flags: The settings that the user gave directly. A run that continues from its own file adds `train.data_dir`.
        notes: Sentences that say which of the file's values were overridden.
    """

    options: TrainingOptions
    settings: Settings
    stored: ConfigFile | None
    file: ConfigFile | None = None
    flags: Layer = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def written(self) -> dict[str, object]:
        """What the user chose, by "section.key"."""
        return written_values(self.settings.agent, self.file, self.flags, self.options.debug)

    def load_tasks(self, source: str) -> Curriculum:
        """Load a task set or task file. A config file can name a Python file, but only the user can have it run."""
        given_directly = [value for _, _, value in entries(self.flags)]
        if is_python_source(source) and source not in (*given_directly, *self.options.allow_import):
            _refuse_import(f"The tasks, {source}, are code.", source)
        return load_curriculum(source, self.options.allow_import)

    def resolved_again(self, flags: Layer, default_preset: str | None) -> "TrainingRequest":
        """Return the request with settings resolved from other flags, as a sweep's trial needs.

        Its own `flags` stay those that the user gave, so a value from a sweep's file cannot have code imported.
        """
        load_allowed_games([flags], self.options.allow_import)
        settings, notes = resolution(self.settings.agent, self.file, flags, self.options.debug, default_preset)
        require_games_allowed(settings.env, self.flags, self.options.allow_import)
        request = replace(self, settings=on_this_machine(settings.checked(), flags), notes=notes)
        request = _with_precision(request, flags)
        _require_code_allowed(request)
        return replace(request, settings=with_own_learner_settings(request.settings, self.file, flags))

    def report(self) -> None:
        """Log which settings were overridden or have no effect, and which differ from the run's so far."""
        for note in self.notes:
            log.info("%s", note)
        report_no_effect(_written_without_effect(self))
        unused = [name for name in self.written if _is_unused_by_learner(self.settings, name)]
        if unused:
            log.info("The learner %s does not use these settings: %s.", self.settings.run.learner, ", ".join(unused))
        if self.stored:
            _report_changes(self.stored.general, self.settings)

    def report_for_replay(self) -> None:
        """Log which settings were overridden, and which a replay does not use."""
        for note in self.notes:
            log.info("%s", note)
        # A replay runs no sampler, but the sampler staged brings its own tasks.
        used = [*_REPLAY_SETTINGS, "run.sampler"] if self.settings.run.sampler == "staged" else _REPLAY_SETTINGS
        report_unused_in_play(self.settings.agent, self.file, self.flags, used)
        warn_of_settings_without_effect(self.settings.env, [name.removeprefix("env.") for name in self.written])


def training_request(options: TrainingOptions, flags: Layer) -> TrainingRequest:
    """Return the request for a new or continued run, or raise a `UserError` if it could not train.

    Args:
        options: The agent, the run's name, the config file, and all else that is not a setting.
        flags: The settings that were typed or passed to a call, which override every other source.

    Example:
        ```python
        request = training_request(TrainingOptions(agent="swift"), {"train": {"total_timesteps": 1e6}})
        ```
    """
    origin = find_origin(options, flags.get("train", {}).get("data_dir"))
    request = _resolve_request(origin, options, flags, preset_of_new_run=None)
    request = replace(request, settings=on_this_machine(request.settings.checked(), request.flags))
    request = _with_precision(request, request.flags)
    _require_code_allowed(request)
    return replace(request, settings=with_own_learner_settings(request.settings, request.file, request.flags))


def replay_request(options: TrainingOptions, flags: Layer) -> TrainingRequest:
    """Return the request of `train -m replay`, which is not refused over settings that only training needs."""
    origin = find_origin(options, flags.get("train", {}).get("data_dir"))
    request = _resolve_request(origin, options, flags, preset_of_new_run=plain_preset(origin.agent))
    return replace(request, settings=on_this_machine(request.settings, request.flags))


def _resolve_request(
    origin: RunOrigin, options: TrainingOptions, flags: Layer, preset_of_new_run: str | None
) -> TrainingRequest:
    agent, file, stored = origin
    require_known_sections(flags, [*sections_of(agent), RULES_SECTION])
    flags = with_given_games_loaded(with_rules_in_env(flags))
    if stored and not options.config:
        file = stored
        # The run stays where it was found, even if its folder has been moved since its file was written.
        runs_folder = stored.path.parents[1]
        flags = {**flags, "train": {**flags.get("train", {}), "data_dir": str(runs_folder)}}
    default_preset = preset_of_run(stored, agent) if stored else preset_of_new_run
    load_allowed_games(layers_of(file), options.allow_import)
    settings, notes = resolution(agent, file, flags, options.debug, default_preset)
    require_games_allowed(settings.env, flags, options.allow_import)
    return TrainingRequest(options, settings, stored=stored, file=file, flags=flags, notes=notes)


def _with_precision(request: TrainingRequest, flags: Layer) -> TrainingRequest:
    """Return the request with the precision that it has by default, unless its file or `flags` give one."""
    written = written_values(request.settings.agent, request.file, flags, request.options.debug)
    earlier_config = request.stored.path if request.stored else request.options.sibling_config
    return replace(request, settings=with_default_precision(request.settings, written, earlier_config))


def preset_of_run(stored: ConfigFile, agent: Agent) -> str:
    """Return the preset that a run has had, which it keeps on other hardware. Release 0.1 recorded none."""
    return str(stored.general.get("run", {}).get("preset") or plain_preset(agent))


def require_known_sections(flags: Layer, known: Collection[str]) -> None:
    for name in flags:
        if name not in known:
            raise UserError(f"{name} is not a section that can be given here. {suggest(name, known)}")


def on_this_machine(settings: Settings, flags: Layer) -> Settings:
    """Return the settings, on the CPU if a config file asks for a GPU that is not there.

    Config files travel between machines, and upstream's asks for cuda. So only a flag insists on it.
    """
    if settings.train.device != "cuda" or "device" in flags.get("train", {}):
        return settings

    import torch

    if torch.cuda.is_available():
        return settings
    log.warning("The config file's train.device is cuda, but torch finds no GPU. Using the CPU.")
    return replace(settings, train=settings.train.model_copy(update={"device": "auto"}))


def _require_code_allowed(request: TrainingRequest) -> None:
    """Refuse code of the user's own that only a config file names, unless the user allowed its import."""
    for setting, (subject, is_code) in _SETTINGS_THAT_NAME_CODE.items():
        section, key = setting.split(".")
        given_directly = _names_in_flag(request.flags.get(section, {}).get(key))
        value = getattr(request.settings.section(section), key) or ()
        for name in [value] if isinstance(value, str) else value:
            module = name.rpartition(":")[0]
            if is_code(name) and name not in given_directly and module not in request.options.allow_import:
                _refuse_import(f"{subject}, {name}, is code.", module)


def _names_in_flag(value: object) -> list[str]:
    """Return the names that the user gave for a setting: as one name, as a list, or as text with commas between."""
    if isinstance(value, list | tuple):
        return [str(name) for name in value]
    if not isinstance(value, str):
        return []
    return [value, *(name.strip() for name in value.strip("[] ").split(","))]


def _refuse_import(reason: str, module: str) -> NoReturn:
    flag = shlex.join(flag_words("--allow-import", module))
    raise UserError(f"{reason} If you trust that, pass {flag}")


def report_no_effect(names: Sequence[str]) -> None:
    if names:
        log.info("These settings have no effect here: %s.", ", ".join(names))


def report_unused_in_play(agent: Agent, file: ConfigFile | None, flags: Layer, used: Collection[str]) -> None:
    """Log the settings that were written for a command that only plays, and that it does not use."""
    if file and file.is_listing:
        file = None  # Nobody expects such a command to use all of a listing.
    written = written_values(agent, file, flags, debug=False)
    report_no_effect([name for name in written if name not in used and not name.startswith("env.")])


def _written_without_effect(request: TrainingRequest) -> list[str]:
    """Return the names of all that the user wrote for a run, and that training does not obey."""
    settings = request.settings
    names = []
    for name, section in sections_of(settings.agent).items():
        ignored_keys = without_effect(section) & settings.section(name).model_fields_set
        names += [f"{name}.{key}" for key in sorted(ignored_keys)]

    # A run's own file holds every setting, whether or not anyone chose it.
    chosen_in = None if request.file and request.file.agent else request.file
    chosen = written_values(settings.agent, chosen_in, request.flags, request.options.debug)
    reasons = reasons_for_no_effect(settings)
    names += [f"{name} ({reasons[name]})" for name in chosen if name in reasons and name not in CHECKPOINT_SETTINGS]

    file = request.file
    if file and file.named.get(EVALUATION) and settings.train.eval_interval:
        names.append(f"the section {EVALUATION} (evaluation during training does not read it)")
    if file and file.parent and not request.stored and not request.options.init_from:
        names.append("parent (it is a record: pass --init-from to start from that policy)")
    return names


def reasons_for_no_effect(settings: Settings) -> dict[str, str]:
    """Return the settings that cannot alter the weights among these others, each with the reason."""
    needs = unmet_needs(run_values(settings.as_config()))
    reasons = {name: f"it needs {need}" for name, need in needs.items()} | settings_without_effect(settings.env)
    is_for_agents = settings.run.curriculum in BUILTIN_SETS and settings.run.curriculum != "team"
    if is_for_agents and drawn_task_kinds(settings.env.setups) == {"team"}:
        reasons["run.curriculum"] = "teams draw from the set `team` instead"
    return reasons


def _is_unused_by_learner(settings: Settings, name: str) -> bool:
    section, key = name.split(".", 1)
    return key in settings.unused_by_learner(section)


def _report_changes(earlier: Layer, settings: Settings) -> None:
    """Log each setting that a continued run changes."""
    for change in compare(values_by_full_name(earlier), values_by_full_name(settings.as_layer())).differences:
        log.info("%s changes from %s to %s.", change.name, change.ours, change.theirs)
