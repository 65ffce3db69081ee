"""From a grid of settings and some seeds to a study's runs. All of them are checked before the first one trains."""

import hashlib
import itertools
import json
import math
import re
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmmo_common.errors import UserError, suggest
from nmmo_common.files import require_small, write_text
from nmmo_lab.config.flags import read_value
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import RULES_SECTION, sections_of
from nmmo_lab.experiments.studies.orders import RunSpec
from nmmo_lab.experiments.sweeps.conditions import changed_conditions, conditions_of, fixed_settings
from nmmo_sim.games.rule_book import RULES
from reinforcement_learning.runs.run_files import METRICS_FILE, STATE_FILE, read_lines, update_number_of

STUDY_FILE, STUDY_VERSION = "study.json", 1
MAX_RUNS = 1000
_LONGEST_NAME = 120

Grid = Mapping[str, Sequence[Any]]  # by "section.key", or "agent"
# What holds for all runs, given a varied agent or None. Which flags there are depends on the agent.
Fixed = Callable[[str | None], RunSpec]


@dataclass(frozen=True)
class PlannedRun:
    path: Path
    order: RunSpec
    total_steps: int

    @property
    def log(self) -> Path:
        return self.path.with_name(f"{self.path.name}.log")

    @property
    def lock(self) -> Path:
        """Held by the worker that trains it."""
        return self.path.with_name(f".{self.path.name}.lock")

    def progress(self) -> float:
        """It is 1 only once the last policy file is written."""
        for line in deque(read_lines(self.path / METRICS_FILE), maxlen=1):
            saved = line["update"] in (update_number_of(file.name) for file in self.path.glob("model_*.pt"))
            return min(line["agent_step"] / self.total_steps, 1 if saved else 0.99)
        return 0


@dataclass(frozen=True)
class Plan:
    folder: Path
    runs: list[PlannedRun]  # the first seed of every setting comes first, so that an unfinished study is balanced
    requests: dict[str, TrainingRequest]  # by the setting's name


def _request_for(point: Mapping[str, Any], fixed: Fixed) -> tuple[TrainingRequest, RunSpec]:
    order = fixed(str(point["agent"]) if "agent" in point else None)
    base = order.request()
    settings = [f"{name}.{key}" for name, values in base.settings.as_layer().items() for key in values]
    settings += [f"{RULES_SECTION}.{name}" for name in RULES]
    if unknown := [name for name in point if name not in ("agent", *settings)]:
        same_key = [name for name in settings if name.endswith(f".{unknown[0]}")]
        hint = suggest(next(iter(same_key), unknown[0]), ["agent", *settings], "Name one as in train.gamma.")
        raise UserError(f"{unknown[0]} is not a setting of {base.settings.agent.name} to vary. {hint}")
    given = {**base.flags, RULES_SECTION: [*map(str.upper, base.flags.get("env", {}).get("rules") or ())]}
    if both := [name for name in point if name.partition(".")[2] in given.get(name.partition(".")[0], {})]:
        raise UserError(f"{both[0]} is both varied and given one value. Remove one.")
    fields = {
        f"{name}.{key}": field
        for name, section in sections_of(base.settings.agent).items()
        for key, field in section.model_fields.items()
    }
    varied = {name: read_value(fields[name], value) if name in fields else value for name, value in point.items()}
    order = order.with_settings({name: value for name, value in varied.items() if name != "agent"})
    request = order.request()
    if request.options.exp_name:
        raise UserError("A study names its runs itself. Leave out -n.")
    if request.settings.train.max_minutes:
        raise UserError("A study's runs end at train.total_timesteps. Unset train.max_minutes with ~.")
    return request, order


def _name_of(varied: Sequence[str], request: TrainingRequest) -> str:
    """From the values as they were read, so that 1e-3 and 0.001 are one setting. It ends where the seed follows."""
    settings, parts = request.settings, []
    layer = {name: settings.section(name).model_dump(mode="json") for name in sections_of(settings.agent)}
    layer[RULES_SECTION] = settings.env.rules
    for name in sorted(varied):
        section, _, key = name.partition(".")
        parts.append(f"{key}={layer[section][key]}," if key else f"agent={request.settings.agent.name},")
    text = "".join(parts)
    if (safe := re.sub(r"[^a-zA-Z0-9_.,=+-]+", "_", text)[:_LONGEST_NAME]) == text:
        return text
    return f"{safe.rstrip(',')}-{hashlib.sha256(text.encode()).hexdigest()[:6]},"


def _check_grid(name: str, grid: Grid, seeds: Sequence[int]) -> None:
    if name in ("", ".", "..") or Path(name).name != name:
        raise UserError(f"The study's name, {name!r}, should be a plain name; choose its folder with --train.data-dir")
    for key, values in grid.items():
        if key in ("train.seed", "train.data_dir"):
            raise UserError(f"{key} cannot be varied: the study sets it for each run. For seeds, use --seeds.")
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise UserError(f"{key} needs a list of values to vary over.")
    if (runs := len(seeds) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise UserError(f"This study has {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it, or use a sweep.")
    if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
        raise UserError(f"The seeds are {list(seeds)}. Give one or more, all different, and none below 0.")


def plan_study(name: str, grid: Grid, seeds: int | Sequence[int], fixed: Fixed) -> Plan:
    """A number of `seeds` counts on from train.seed."""
    grid = {key.replace("-", "_"): values for key, values in grid.items()}
    _check_grid(name, grid, range(seeds) if isinstance(seeds, int) else seeds)
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    settings, seen = {}, dict[str, dict[str, Any]]()
    for point in points:
        request, order = _request_for(point, fixed)
        effective = repr([request.settings.agent.name, fixed_settings(request.settings.as_layer(), ())])
        if (earlier := seen.setdefault(effective, point)) is not point:
            raise UserError(f"{earlier} and {point} would train alike. Remove one, or vary a setting of learning.")
        settings[_name_of(list(grid), request)] = request, order

    train = request.settings.train
    if not isinstance(seeds, int) and "seed" in request.flags.get("train", {}):
        raise UserError("train.seed is given beside a list of seeds. Remove one.")
    folder, runs = Path(train.data_dir).expanduser() / name, []
    if (folder / METRICS_FILE).exists():
        raise UserError(f"{folder} is a run, not a study. Choose another name.")
    for seed in range(train.seed, train.seed + seeds) if isinstance(seeds, int) else seeds:
        for setting, (request, order) in settings.items():
            path = folder / f"{setting}seed={seed}"
            own = order.with_settings({"train.seed": seed, "train.data_dir": str(folder)})
            runs.append(PlannedRun(path, own.with_options(exp_name=path.name), request.settings.train.total_timesteps))
    return Plan(folder, runs, {setting: request for setting, (request, _) in settings.items()})


def _read_conditions(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    require_small(path, 64, "a study's record")
    try:
        if (content := json.loads(path.read_bytes()))["version"] != STUDY_VERSION:
            raise UserError(
                f"{path} has version {content['version']}, and this nmmo-lab reads up to {STUDY_VERSION}. Upgrade it."
            )
        return {setting: dict(values) for setting, values in content["conditions"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. Delete it, and the study goes on without checking its settings.") from None


def record_conditions(plan: Plan) -> None:
    """Refuses to go on with a setting whose runs began under other conditions, since its seeds would be unlike."""
    now = {
        setting: {"agent": request.settings.agent.name, **conditions_of(request, ["train.seed"])}
        for setting, request in plan.requests.items()
    }
    plan.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(plan.folder / ".study.lock"):
        before = _read_conditions(plan.folder / STUDY_FILE)
        for setting, conditions in now.items():
            begun = any(plan.folder.glob(f"{setting}seed=*/{STATE_FILE}"))
            if begun and (changes := changed_conditions(before.get(setting, {}), conditions)):
                raise UserError(
                    f"The runs in {plan.folder} began with other settings: {'; '.join(changes)}. "
                    "Put that back, or choose another name."
                )
        write_text(plan.folder / STUDY_FILE, json.dumps({"version": STUDY_VERSION, "conditions": before | now}) + "\n")
