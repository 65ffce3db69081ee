"""The request to train, which the command line, the Python API, studies and sweeps all make in the same way."""

import logging
import shlex
from collections.abc import Collection, Mapping, Sequence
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
from nmmo_lab.config.files import CONFIG_FILE, EVALUATION, ConfigFile
from nmmo_lab.config.layers import resolution
from nmmo_lab.config.origin import RunOrigin, TrainingOptions, find_origins
from nmmo_lab.config.own_games import layers_of, load_allowed_games, require_games_allowed, with_given_games_loaded
from nmmo_lab.config.own_learner import with_own_learner_settings
from nmmo_lab.config.populations import (
    as_population,
    notes_on_shared_values,
    require_shared_values_agree,
    require_team_for_each,
    shared_layer,
)
from nmmo_lab.config.precision import with_default_precision
from nmmo_lab.config.presets import plain_preset
from nmmo_lab.config.settings import (
    RULES_SECTION,
    Layer,
    Settings,
    entries,
    merged,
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
from reinforcement_learning.runs.run_files import POPULATIONS_FOLDER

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
        populations: If the run has several, the request of each by its name. The other fields are then the first
            population's, and only the shared ones among its settings hold for the whole run.
    """

    options: TrainingOptions
    settings: Settings
    stored: ConfigFile | None
    file: ConfigFile | None = None
    flags: Layer = field(default_factory=dict)
    notes: Sequence[str] = ()
    populations: "Mapping[str, TrainingRequest]" = field(default_factory=dict)

    @property
    def members(self) -> "Mapping[str | None, TrainingRequest]":
        """The request of each population by its name, or for a single policy this one under None."""
        return dict[str | None, TrainingRequest](self.populations.items()) or {None: self}

    @property
    def agent_sources(self) -> list[str]:
        """Where the user said that the code of any of the run's agents is."""
        return [source for member in self.members.values() for source in member.options.agent_sources]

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
        remarks_of = {population: _remarks(member) for population, member in self.members.items()}
        for remark in dict.fromkeys(remark for remarks in remarks_of.values() for remark in remarks):
            concerned = [str(population) for population, remarks in remarks_of.items() if remark in remarks]
            log.info("%s", remark if len(concerned) == len(remarks_of) else f"{', '.join(concerned)}: {remark}")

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
    origins = find_origins(options, flags.get("train", {}).get("data_dir"))
    if len(origins) > 1:
        return _request_of_populations(origins, options, flags)
    [origin] = origins.values()
    return _ready_to_train(_resolve_request(origin, options, flags, preset_of_new_run=None))


def _request_of_populations(
    origins: Mapping[str, RunOrigin], options: TrainingOptions, flags: Layer
) -> TrainingRequest:
    """Resolve each population's request in turn. The first decides the shared settings."""
    members: dict[str, TrainingRequest] = {}
    first_name = next(iter(origins))
    for name, origin in origins.items():
        try:
            if name == first_name:
                request = first = _resolve_request(origin, options, flags, preset_of_new_run=None)
            else:
                request = _resolve_beside(first, origin, options)
            request = replace(request, settings=as_population(request.settings, name, first.settings, len(origins)))
            if request.settings.agent.name != first.settings.agent.name:
                require_shared_values_agree(request.settings, request.file, request.flags)
                notes = [] if request.stored else notes_on_shared_values(request.settings, first_name, first.written)
                request = replace(request, notes=[*request.notes, *notes])
            members[name] = _ready_to_train(request)
        except UserError as error:
            raise UserError(f"Population {name}: {error}") from None
        first = members[first_name]

    require_team_for_each(len(members), first.settings.env, first.settings.train.pool_kernel)
    return replace(first, options=options, populations=members)


def _resolve_beside(first: TrainingRequest, origin: RunOrigin, options: TrainingOptions) -> TrainingRequest:
    """Return the request of a further population, which has the first one's shared settings, and its kind of preset."""
    is_on_gpu = first.settings.run.preset == "gpu" and "gpu" in origin.agent.presets
    preset = "gpu" if is_on_gpu and plain_preset(origin.agent) == "cpu" else plain_preset(origin.agent)
    request = _resolve_request(origin, options, dict(merged([first.flags, shared_layer(first.settings)])), preset)
    return replace(request, flags=first.flags)  # Only what the user gave counts as written, or allows an import.


def _ready_to_train(request: TrainingRequest) -> TrainingRequest:
    """Return a resolved request as it will train on this machine, or raise a `UserError` if it cannot."""
    request = replace(request, settings=on_this_machine(request.settings.checked(), request.flags))
    request = _with_precision(request, request.flags)
    _require_code_allowed(request)
    return replace(request, settings=with_own_learner_settings(request.settings, request.file, request.flags))


def replay_request(options: TrainingOptions, flags: Layer) -> TrainingRequest:
    """Return the request of `train -m replay`, which is not refused over settings that only training needs."""
    origin, *others = find_origins(options, flags.get("train", {}).get("data_dir")).values()
    if others:
        raise UserError("-m replay trains nobody, so it takes no populations. Give their policy files with -p.")
    request = _resolve_request(origin, options, flags, preset_of_new_run=plain_preset(origin.agent))
    return replace(request, settings=on_this_machine(request.settings, request.flags))


def _resolve_request(
    origin: RunOrigin, options: TrainingOptions, flags: Layer, preset_of_new_run: str | None
) -> TrainingRequest:
    agent, file, stored, agents_source = origin
    if agents_source:  # Each population's request is that of a single policy.
        options = replace(options, agent=agents_source, populations=())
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
    if earlier_config and request.settings.population:
        own_config = earlier_config.parent / POPULATIONS_FOLDER / request.settings.population / CONFIG_FILE
        earlier_config = own_config if own_config.is_file() else None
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


def _remarks(request: TrainingRequest) -> list[str]:
    """Return sentences on one policy's settings that were overridden, have no effect, or change from the run's."""
    settings = request.settings
    remarks = [*request.notes, *_no_effect(_written_without_effect(request))]
    unused = [name for name in request.written if _is_unused_by_learner(settings, name)]
    if unused:
        remarks.append(f"The learner {settings.run.learner} does not use these settings: {', '.join(unused)}.")
    if request.stored:
        earlier = values_by_full_name(request.stored.general)
        changes = compare(earlier, values_by_full_name(settings.as_layer())).differences
        remarks += [f"{change.name} changes from {change.ours} to {change.theirs}." for change in changes]
    return remarks


def _no_effect(names: Sequence[str]) -> list[str]:
    return [f"These settings have no effect here: {', '.join(names)}."] if names else []


def report_no_effect(names: Sequence[str]) -> None:
    for sentence in _no_effect(names):
        log.info("%s", sentence)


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
    if file:
        names += [f"the population {name} (it does not train)" for name in file.populations]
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
