"""From a grid of settings and some seeds to a study's runs, all of which are checked before the first one trains.

A *combination* is one choice of a value for each varied setting. It has one run for each seed.
"""

import hashlib
import itertools
import math
import re
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.files import CONFIG_FILE
from nmmo_lab.config.flags import read_value
from nmmo_lab.config.request import TrainingRequest, reasons_for_no_effect
from nmmo_lab.config.settings import RULES_SECTION, Settings
from nmmo_lab.experiments.setting_names import fields_by_name, rule_setting, values_by_name
from nmmo_lab.experiments.studies.run_spec import RunSpec
from nmmo_sim.games.rule_book import RULES
from reinforcement_learning.algorithms.spec import OWN_LEARNER_SECTION
from reinforcement_learning.history.facts import facts_of
from reinforcement_learning.history.grouping import group_alike
from reinforcement_learning.history.populations import facts_of_run
from reinforcement_learning.runs.run_files import METRICS_FILE, model_name, population_folders, read_lines

MAX_RUNS = 1000
_MAX_NAME_LENGTH = 120
_UNSAFE_IN_NAME = re.compile(r"[^a-zA-Z0-9_.,=+-]+")
_MAX_UNSAVED_PROGRESS = 0.99

# The values of each varied setting, by its full name or by "agent".
Grid = Mapping[str, Sequence[Any]]
# This returns what holds for all runs. It is given the varied agent, or None, since an agent has flags of its own.
SharedSpec = Callable[[str | None], RunSpec]


@dataclass(frozen=True)
class PlannedRun:
    """One run of a study, which may not have begun."""

    path: Path
    spec: RunSpec
    total_steps: int
    combination: str

    @property
    def log_path(self) -> Path:
        """The file that gets all that the run prints."""
        return self.path.with_name(f"{self.path.name}.log")

    @property
    def lock_path(self) -> Path:
        """The file that a worker keeps locked while it trains the run."""
        return self.path.with_name(f".{self.path.name}.lock")

    def progress(self) -> float:
        """Return the fraction of its steps that the run has taken. It is 1 only once the last policy file is saved."""
        last_lines = deque(read_lines(self.path / METRICS_FILE), maxlen=1)
        if not last_lines:
            return 0
        metrics = last_lines[0]
        last_policy = f"{model_name(metrics['update'])}.pt"
        is_saved = all((folder / last_policy).exists() for folder in population_folders(self.path) or [self.path])
        max_progress = 1 if is_saved else _MAX_UNSAVED_PROGRESS
        return min(metrics["agent_step"] / self.total_steps, max_progress)

    def is_finished(self) -> bool:
        return self.progress() == 1


@dataclass(frozen=True)
class Plan:
    """All the runs of a study.

    Attributes:
        folder: The folder that holds the runs.
        runs: Every combination's first seed comes before any second seed, so that an unfinished study is balanced.
        requests: Each combination's request, by the combination's name. A run's name is that and then `seed=N`.
    """

    folder: Path
    runs: list[PlannedRun]
    requests: dict[str, TrainingRequest]


class _Combination(NamedTuple):
    spec: RunSpec
    request: TrainingRequest


def plan_study(name: str, grid: Grid, seeds: int | Sequence[int], shared_spec: SharedSpec) -> Plan:
    """Return a study's runs, or raise a `UserError` if any of them could not train. Nothing is written.

    Args:
        name: The study's folder, in `train.data_dir`.
        grid: The values of each varied setting.
        seeds: A list of seeds, or their number, which counts on from `train.seed`.
        shared_spec: Gives the arguments that hold for all the runs.
    """
    grid = {key.replace("-", "_"): values for key, values in grid.items()}
    _check_name(name)
    _check_grid(grid, range(seeds) if isinstance(seeds, int) else seeds)
    combinations = _resolve_grid(grid, shared_spec)

    # The seed and the folder cannot be varied, so one combination speaks for all.
    last_request = list(combinations.values())[-1].request
    train_settings = last_request.settings.train
    if isinstance(seeds, int):
        seeds = range(train_settings.seed, train_settings.seed + seeds)
    elif "seed" in last_request.flags.get("train", {}):
        raise UserError("train.seed is given beside a list of seeds. Remove one.")
    folder = Path(train_settings.data_dir).expanduser() / name
    if (folder / METRICS_FILE).exists():
        raise UserError(f"{folder} is a run, not a study. Choose another name.")

    combinations = _with_earlier_precision(combinations, folder)

    runs = []
    for seed in seeds:
        for combination_name, (spec, request) in combinations.items():
            path = folder / f"{combination_name}seed={seed}"
            run_spec = spec.with_settings({"train.seed": seed, "train.data_dir": str(folder)}).with_name(path.name)
            runs.append(PlannedRun(path, run_spec, request.settings.train.total_timesteps, combination_name))
    requests = {combination_name: request for combination_name, (_, request) in combinations.items()}
    return Plan(folder, runs, requests)


def _with_earlier_precision(combinations: dict[str, _Combination], folder: Path) -> dict[str, _Combination]:
    """Have each combination keep the precision of its own earlier runs, or else of those of its agent and learner."""

    def kind_of(name: str) -> tuple[tuple[str, str], ...]:
        members = combinations[name].request.members.values()
        return tuple((member.settings.agent.name, member.settings.run.learner) for member in members)

    first_configs = {name: min(folder.glob(f"{name}seed=*/{CONFIG_FILE}"), default=None) for name in combinations}
    by_kind = {kind_of(name): config for name, config in first_configs.items() if config}

    result = dict(combinations)
    for name, (spec, _) in combinations.items():
        sibling_config = first_configs[name] or by_kind.get(kind_of(name))
        if sibling_config:
            spec = replace(spec, options=replace(spec.options, sibling_config=sibling_config))
            result[name] = _Combination(spec, spec.request())
    return result


def _check_name(name: str) -> None:
    if name in ("", ".", "..") or Path(name).name != name:
        raise UserError(f"The study's name, {name!r}, should be a plain name; choose its folder with --train.data-dir")


def _check_grid(grid: Grid, seeds: Sequence[int]) -> None:
    for key, values in grid.items():
        if key in ("train.seed", "train.data_dir"):
            raise UserError(f"{key} cannot be varied: the study sets it for each run. For seeds, use --seeds.")
        if isinstance(values, str) or not isinstance(values, Collection) or len(values) == 0:
            raise UserError(f"{key} needs a list of values to vary over.")
    num_runs = len(seeds) * math.prod(len(values) for values in grid.values())
    if num_runs > MAX_RUNS:
        raise UserError(f"This study has {num_runs:,} runs, and the limit is {MAX_RUNS:,}. Split it, or use a sweep.")
    if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
        raise UserError(f"The seeds are {list(seeds)}. Give one or more, all different, and none below 0.")


def _resolve_grid(grid: Grid, shared_spec: SharedSpec) -> dict[str, _Combination]:
    """Return every combination of the grid, by its name. Two that would train alike are refused."""
    all_values = [dict(zip(grid, choice, strict=True)) for choice in itertools.product(*grid.values())]
    combinations = [_resolve_combination(values, shared_spec) for values in all_values]
    all_settings = [combination.request.settings for combination in combinations]

    all_facts = [_facts_of_settings(combination.request) for combination in combinations]
    # A game that overrules env.map_size still makes its terrain for that size. Nobody varies it to learn about that.
    terrain_sizes = [facts.pop("env.terrain_size", None) for facts in all_facts]
    for first, *others in group_alike(all_facts):
        if others:
            second = others[0]
            has_same_terrain = terrain_sizes[first] == terrain_sizes[second]
            caveat = "" if has_same_terrain else ", on maps of one size, but for terrain that is made for another"
            reasons = reasons_for_no_effect(all_settings[first]) | reasons_for_no_effect(all_settings[second])
            explanations = "".join(f" As for {name}, {reasons[name]}." for name in grid if name in reasons)
            raise UserError(
                f"{all_values[first]} and {all_values[second]} would train alike{caveat}.{explanations} "
                "Remove one, or vary a setting of learning."
            )
    names = [_name_of_combination(list(grid), settings) for settings in all_settings]
    return dict(zip(names, combinations, strict=True))


def _facts_of_settings(request: TrainingRequest) -> dict[str, Any]:
    """Return the facts that a request's settings tell, without reading any file."""
    if request.populations:
        return facts_of_run({name: _facts_of_settings(member) for name, member in request.populations.items()})
    return facts_of(request.settings.as_config())


def _resolve_combination(values: Mapping[str, Any], shared_spec: SharedSpec) -> _Combination:
    """Return the spec and the request of the runs that have these values of the varied settings."""
    spec = shared_spec(str(values["agent"]) if "agent" in values else None)
    shared_request = spec.request()
    _check_varied_names(list(values), shared_request)

    # A value is read as its flag would read it, so that "~" unsets a setting. A rule has no field of its own.
    fields = fields_by_name(shared_request.settings.agent)
    varied = {}
    for name, value in values.items():
        if name != "agent":
            varied[name] = read_value(fields[name], value) if name in fields else value

    spec = spec.with_settings(varied)
    request = spec.request()
    if request.options.exp_name:
        raise UserError("A study names its runs itself. Leave out -n.")
    if request.settings.train.max_minutes:
        raise UserError("A study's runs end at train.total_timesteps. Unset train.max_minutes with ~.")
    return _Combination(spec, request)


def _check_varied_names(names: Sequence[str], shared_request: TrainingRequest) -> None:
    """Refuse to vary what is not a setting, or a setting that the user also gave one value for."""
    settings = shared_request.settings
    known = ["agent", *values_by_name(settings.as_layer()), *map(rule_setting, RULES)]
    if "run.learner" in names:  # Each of the learners checks its own settings.
        known += [name for name in names if name.startswith(f"{OWN_LEARNER_SECTION}.")]
    for name in names:
        if name not in known:
            # A key without its section, such as "gamma", is too far from its full name for `suggest` to find that.
            full_name = next((setting for setting in known if setting.endswith(f".{name}")), name)
            hint = suggest(full_name, known, "Name one as in train.gamma.")
            raise UserError(f"{name} is not a setting of {settings.agent.name} to vary. {hint}")

    given_rules = shared_request.flags.get("env", {}).get("rules") or ()
    given = [*values_by_name(shared_request.flags), *(rule_setting(rule.upper()) for rule in given_rules)]
    for name in names:
        if name in given:
            raise UserError(f"{name} is both varied and given one value. Remove one.")


def _name_of_combination(varied: Sequence[str], settings: Settings) -> str:
    """Return how the names of a combination's runs begin, as in `agent=swift,gamma=0.9,`.

    The values are those that were read, so that 1e-3 and 0.001 give one name. A name that is too long or unsafe for a
    folder is cut down, and gets a hash that keeps it apart from the others.
    """
    name = ""
    for full_name in sorted(varied):
        section, _, key = full_name.partition(".")
        if full_name == "agent":
            name += f"agent={settings.agent.name},"
        elif section == RULES_SECTION:
            name += f"{key}={settings.env.rules[key]},"
        else:
            value = settings.section(section).model_dump(mode="json")[key]
            name += f"{key}={value},"

    safe_name = _UNSAFE_IN_NAME.sub("_", name)[:_MAX_NAME_LENGTH]
    if safe_name == name:
        return name
    short_hash = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{safe_name.rstrip(',')}-{short_hash},"
