"""From flags, or the arguments of a call, to the settings of a run, new or continued."""

import argparse
import logging
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, get_args

from agent_zoo.registry import DEFAULT_AGENT, Agent, agent_named_in_file, find_agent
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum, is_python_source, load_curriculum
from curriculum_generation.settings import SyllabusName
from nmmo_common.errors import UserError, suggest
from nmmo_lab.cli.arguments import Parser, add_allow_import, flag_words
from nmmo_lab.config.files import CONFIG_FILE, EVALUATION, ConfigFile, read_config
from nmmo_lab.config.flags import add_setting_flags, given_settings
from nmmo_lab.config.games import NOT_FOR_PLAY
from nmmo_lab.config.layers import resolution, written_values
from nmmo_lab.config.presets import plain_preset
from nmmo_lab.config.settings import RULES_SECTION, Layer, Settings, sections_of, with_rules_in_env, without_effect
from nmmo_sim.games.rule_book import SETTING_OF_RULE
from nmmo_sim.games.setups import drawn_task_kinds
from reinforcement_learning.algorithms.learners import is_custom_learner
from reinforcement_learning.settings import TrainSettings

log = logging.getLogger(__name__)

# Besides `env`, what -m replay uses, and what the commands that play a folder of policies do.
_REPLAY_SETTINGS = ("run.curriculum", "run.sampler", "run.engine", "train.seed", "train.device", "train.data_dir")
_PLAY_SETTINGS = ("run.engine", "run.vectorization", "run.worker_timeout", "train.device")


@dataclass(frozen=True)
class TrainingRequest:
    options: argparse.Namespace  # all that is no setting, under the names of the flags of `train`
    settings: Settings
    stored: ConfigFile | None  # the named run's own config file, if it has begun
    file: ConfigFile | None = None
    flags: Layer = field(default_factory=dict)
    notes: Sequence[str] = ()  # which of the file's values gave way

    def load_tasks(self, source: str) -> Curriculum:
        """A config file can name a Python task file, but only the command line can have it run."""
        allowed = self.options.allow_import
        typed = [value for values in self.flags.values() for value in values.values()]
        if is_python_source(source) and source not in (*typed, *allowed):
            flag = shlex.join(flag_words("--allow-import", source))
            raise UserError(f"The tasks, {source}, are code. If you trust that, pass {flag}")
        return load_curriculum(source, allowed)

    def _require_learner_allowed(self) -> None:
        """A config file can name a learner of the user's own, but only the command line can have it imported."""
        learner, allowed = self.settings.run.learner, self.options.allow_import
        source = learner.rpartition(":")[0]
        if is_custom_learner(learner) and learner != self.flags.get("run", {}).get("learner") and source not in allowed:
            flag = shlex.join(flag_words("--allow-import", source))
            raise UserError(f"The learner, {learner}, is code. If you trust that, pass {flag}")

    @property
    def written(self) -> dict[str, object]:
        """What the user chose, by "section.key"."""
        return written_values(self.settings.agent, self.file, self.flags, self.options.debug)

    def resolved_again(self, flags: Layer, default_preset: str | None) -> "TrainingRequest":
        """With these flags for its settings. Its own `flags` stay those that were typed."""
        settings, notes = resolution(self.settings.agent, self.file, flags, self.options.debug, default_preset)
        request = replace(self, settings=on_this_machine(settings.checked(), flags), notes=notes)
        request._require_learner_allowed()
        return request

    def report_for_replay(self) -> None:
        for note in self.notes:
            log.info("%s", note)
        _report_idle(self.settings.agent, self.file, self.flags, _REPLAY_SETTINGS)

    def report(self) -> None:
        """Say which settings gave way or have no effect, and which differ from the run's so far."""
        settings, file = self.settings, self.file
        for note in self.notes:
            log.info("%s", note)
        idle = [
            f"{name}.{key}"
            for name, section in sections_of(settings.agent).items()
            for key in sorted(without_effect(section) & settings.section(name).model_fields_set)
        ]
        idle += [name for name in _idle_in_games(settings) if name in self.written]
        if file and file.named.get(EVALUATION) and settings.train.eval_interval:
            idle.append(f"the section {EVALUATION} (evaluation during training does not read it)")
        if file and file.parent and not self.stored and not getattr(self.options, "init_from", None):
            idle.append("parent (it is a record: pass --init-from to start from that policy)")
        if idle:
            log.info("These settings have no effect here: %s.", ", ".join(idle))
        chosen = (name.split(".", 1) for name in self.written)
        if unused := [f"{name}.{key}" for name, key in chosen if key in settings.unused_by_learner(name)]:
            log.info("The learner %s does not use these settings: %s.", settings.run.learner, ", ".join(unused))
        for name, values in settings.as_layer().items():
            before = self.stored.general.get(name, {}) if self.stored else {}
            for key in [key for key in values if key in before and before[key] != values[key]]:
                log.info("%s.%s changes from %s to %s.", name, key, before[key], values[key])


def _idle_in_games(settings: Settings) -> list[str]:
    kinds = drawn_task_kinds(settings.env.setups)
    built_in = settings.run.curriculum in BUILTIN_SETS and settings.run.curriculum != "team"
    draws = kinds - {"team"} if built_in else kinds
    env = settings.env  # one that is given at its default does not win over a game's own value
    overruled = [
        f"env.{setting}"
        for name, setting in SETTING_OF_RULE.items()
        if all(name in setup.draws or setup.rules[name] != getattr(env, setting) for setup in env.setups)
    ]
    return (
        overruled
        + ["run.curriculum"] * (not draws)
        + ["reward_wrapper.early_stop_agent_num"] * (not settings.stops_early)
    )


def _report_idle(agent: Agent, file: ConfigFile | None, flags: Layer, used: Collection[str]) -> None:
    """For commands that only play. Nobody expects them to use all of a full listing."""
    written = written_values(agent, None if file and file.is_listing else file, flags, debug=False)
    if idle := [name for name in written if name not in used and not name.startswith("env.")]:
        log.info("These settings have no effect here: %s.", ", ".join(idle))


def preset_of_run(stored: ConfigFile, agent: Agent) -> str:
    """A run keeps its preset on other hardware. Release 0.1 had none."""
    return str(stored.general.get("run", {}).get("preset") or plain_preset(agent))


def _add_choosing_flags(parser: Parser) -> None:
    parser.add_argument("-a", "--agent", help=f"a name under agent_zoo/, a folder or an import path [{DEFAULT_AGENT}]")
    parser.add_argument("-n", "--exp-name", metavar="NAME", help="the run's name; a run that exists is continued")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help=f"a config file [the run's own, or else ./{CONFIG_FILE}]"
    )
    parser.add_argument("--debug", action="store_true", help="a run of seconds, with the `debug` section's settings")


def _stored_config(
    early: argparse.Namespace, data_dir: object, file: ConfigFile | None, agent: Agent
) -> ConfigFile | None:
    flags = {"train": {"data_dir": data_dir}} if data_dir else {}
    own = agent.overrides.get("train", {}).get("data_dir", TrainSettings().data_dir)
    folder = written_values(agent, file, flags, early.debug).get("train.data_dir", own)
    path = Path(str(folder), early.exp_name or "", CONFIG_FILE).expanduser()
    return read_config(path) if early.exp_name and path.is_file() else None


def _agent_of(file: ConfigFile | None) -> Agent:
    if not (file and file.agent):
        return find_agent(DEFAULT_AGENT)
    try:
        return agent_named_in_file(file.agent)
    except UserError as error:
        raise UserError(f"{file.path}: {error}") from None


def on_this_machine(settings: Settings, flags: Layer) -> Settings:
    """Config files travel between machines, and upstream's asks for cuda, so only a flag insists on it."""
    if settings.train.device != "cuda" or "device" in flags.get("train", {}):
        return settings
    import torch

    if torch.cuda.is_available():
        return settings
    log.warning("The config file asks for cuda, but torch finds no GPU. Using the CPU.")
    return replace(settings, train=settings.train.model_copy(update={"device": "auto"}))


class RunOrigin(NamedTuple):
    """What a run's settings start from."""

    agent: Agent
    file: ConfigFile | None
    stored: ConfigFile | None


def find_origin(early: argparse.Namespace, data_dir: object = None) -> RunOrigin:
    """`early` needs only `agent`, `exp_name`, `config` and `debug`. `data_dir` is train.data_dir, if it was given."""
    if (name := early.exp_name) is not None and (name in ("", ".", "..") or Path(name).name != name):
        raise UserError(f"The run's name, {name!r}, should be a plain name; choose its folder with --train.data-dir")
    asked = find_agent(early.agent) if early.agent else None
    path = early.config or (Path(CONFIG_FILE) if Path(CONFIG_FILE).is_file() else None)
    file = read_config(path, asked.name if asked else None) if path else None
    agent = asked or _agent_of(file)
    if stored := _stored_config(early, data_dir, file, agent):
        if stored.agent is None:
            raise UserError(f"{stored.path.parent} is not a run: its {CONFIG_FILE} names no agent. Choose another -n.")
        agent = asked or _agent_of(stored)
        if agent.name != stored.agent:
            raise UserError(f"{stored.path.parent} is a run of {stored.agent}, not of {agent.name}. Choose another -n.")
    return RunOrigin(agent, file, stored)


def _check_sections(given: Layer, known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UserError(f"{name} is not a section that can be given here. {suggest(name, known)}")


def training_request(origin: RunOrigin, options: argparse.Namespace, flags: Layer) -> TrainingRequest:
    """`flags` are the settings that were typed, or given to the call."""
    agent, file, stored = origin
    _check_sections(flags, [*sections_of(agent), RULES_SECTION])
    flags = with_rules_in_env(flags)
    if stored and not options.config:  # the run is where it was found, even if it has been moved
        file, flags = (stored, {**flags, "train": {**flags.get("train", {}), "data_dir": str(stored.path.parents[1])}})
    replaying = getattr(options, "mode", None) == "replay"
    default_preset = preset_of_run(stored, agent) if stored else plain_preset(agent) if replaying else None
    settings, notes = resolution(agent, file, flags, options.debug, default_preset)
    settings = on_this_machine(settings if replaying else settings.checked(), flags)
    request = TrainingRequest(options, settings, stored, file, flags, notes)
    if not replaying:
        request._require_learner_allowed()
    return request


def read_request(parser: Parser, arguments: Sequence[str]) -> TrainingRequest:
    """Which flags exist depends on the agent, which may depend on the run, so the line is read twice."""
    scout = Parser(parser.prog, add_help=False)
    _add_choosing_flags(scout)
    scout.add_argument("--train.data-dir", dest="data_dir")
    early = scout.peek(arguments)
    origin = find_origin(early, early.data_dir)

    _add_choosing_flags(parser)
    parser.add_argument(
        "--no-recurrence",
        action="store_const",
        const=0,
        dest="recurrent.num_layers",
        default=argparse.SUPPRESS,
        help="the same as --recurrent.num-layers 0",
    )
    parser.add_argument(
        "--syllabus",
        nargs="?",
        const="staged",
        choices=get_args(SyllabusName),
        dest="run.sampler",
        default=argparse.SUPPRESS,
        help="the same as --sampler; alone, it means staged",
    )
    add_allow_import(parser)
    add_setting_flags(parser, origin.agent)
    options = parser.read(arguments)
    return training_request(origin, options, given_settings(options))


def check_play_sections(given: Layer) -> None:
    """A command that plays policies has no flags for training, and a call is refused them likewise."""
    _check_sections(given, ("env", RULES_SECTION, "run", "train"))
    names = [f"{name}.{key}" for name in ("run", "train") for key in given.get(name, {})]
    names += [f"env.{key}" for key in NOT_FOR_PLAY if key in given.get("env", {})]
    if idle := [name for name in names if name not in _PLAY_SETTINGS]:
        raise UserError(
            f"An evaluation does not take {', '.join(idle)}. Besides the game, it takes {', '.join(_PLAY_SETTINGS)}."
        )


def play_settings(config: Path | None, given: Layer, agent_sources: Sequence[str]) -> Settings:
    """For playing policies, which needs only a few settings, and reads a config file only if given one."""
    flags = {name: {k: v for k, v in given.get(name, {}).items() if v is not None} for name in ("run", "train")}
    file = read_config(config) if config else None
    agent = agent_named_in_file(file.agent, agent_sources) if file and file.agent else find_agent(DEFAULT_AGENT)
    settings = resolution(agent, file, flags, default_preset=plain_preset(agent)).settings
    _report_idle(agent, file, flags, _PLAY_SETTINGS)
    return on_this_machine(settings, flags)


def read_play_settings(options: argparse.Namespace) -> Settings:
    return play_settings(options.config, given_settings(options), options.agent)
