"""Training, evaluating, summarizing and reporting from Python. docs/python.md is the reference.

Each call imports what it needs, so that a table can be made without loading torch.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import polars as pl
from pydantic import Field

from agent_zoo.settings import YardstickName
from evaluation.run_folders import runs_to_compare
from evaluation.settings import DEFAULT_EPISODES, EvaluationMode
from nmmo_common.errors import UserError
from nmmo_lab.api.calls import public_api, reraise_signal
from nmmo_lab.api.runs import Run, read_run
from nmmo_lab.config.request import check_play_sections, find_origin, training_request
from nmmo_sim.settings import Count
from reinforcement_learning.runs.run_files import latest_policy, update_number_of

if TYPE_CHECKING:
    from evaluation.request import EvaluationRequest

log = logging.getLogger(__name__)

PathLike = str | Path
Positive = Annotated[Count, Field(ge=1, le=10**9)]
Policy = PathLike | Run
Policies = Policy | Mapping[str, Policy] | Sequence[Policy]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


@public_api
def train(
    agent: PathLike | None = None,
    *,
    name: str | None = None,
    config: PathLike | None = None,
    init_from: Policy | None = None,
    track: bool = True,
    callbacks: Sequence[Any] = (),
    allow_import: Sequence[str] = (),
    debug: bool = False,
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> Run:
    """Train an agent, or continue the run called `name`.

    `sections` are those of config.yaml, as in `env={"num_maps": 32}, train={"total_timesteps": 1e6}`. They override
    the file `config`. `init_from` is a policy file or a run to take the first weights from, `track=False` keeps
    W&B out, and `callbacks` are objects with methods such as `on_update`. Raises `UserError` for bad input.
    """
    options = argparse.Namespace(
        agent=agent and str(agent),
        exp_name=name,
        config=_path(config),
        init_from=None if init_from is None else latest_policy(policy_file(init_from)),
        no_track=not track,
        callback=callbacks,
        allow_import=allow_import,
        debug=debug,
    )
    origin = find_origin(options, sections.get("train", {}).get("data_dir"))
    request = training_request(origin, options, sections)

    from nmmo_lab.workflows.training import train_run

    outcome = train_run(request, quiet)
    if outcome.exit_code:
        reraise_signal(outcome.exit_code)
    return read_run(outcome.path, outcome.finished)


def policy_file(policy: Policy) -> Path:
    return policy.policy if isinstance(policy, Run) else Path(policy).expanduser()


def _by_name(policies: Policies) -> dict[str, Path]:
    if isinstance(policies, Mapping):
        return {name: policy_file(policy) for name, policy in policies.items()}
    named: dict[str, Path] = {}
    for file in map(policy_file, [policies] if isinstance(policies, str | Path | Run) else policies):
        # Every run numbers its files alike.
        name = file.stem if update_number_of(file.name) is None else f"{file.absolute().parent.name}/{file.stem}"
        if name in named:
            raise UserError(f"{named[name]} and {file} would both be called {name}. Give a dict of names and files.")
        named[name] = file
    return named


def _folder(source: Policy) -> Path:
    return source.path if isinstance(source, Run) else Path(source).expanduser()


def _runs_in(policies: Policies) -> list[Path]:
    """Those of a folder of runs, or of a list of runs and folders. There are none if it has a policy file."""
    if isinstance(policies, Mapping | Run):
        return []
    sources = [policies] if isinstance(policies, str | Path) else policies
    if not sources or not all(_folder(source).is_dir() for source in sources):
        return []
    return (
        [sources[0].path]
        if isinstance(sources[0], Run) and len(sources) == 1
        else runs_to_compare([*map(_folder, sources)])
    )


def _requests(
    request: "EvaluationRequest", policies: Policies, folder: Path | None, output: Path | None, checkpoints: int | None
) -> list["EvaluationRequest"]:
    """One for each run that keeps its own results, or else one for all the policies."""
    from agent_zoo.core.policies.policy_file import policy_files
    from evaluation.many_runs import run_requests
    from nmmo_lab.workflows.evaluation import with_results_in

    runs = [policies.path] if isinstance(policies, Run) and checkpoints else _runs_in(policies)
    # `Run`s also stand for their latest policy files, which can meet each other or yardsticks.
    are_files = isinstance(policies, Sequence) and all(isinstance(policy, Run) for policy in policies)
    meet = request.mode == "pvp" or request.yardsticks or output
    if runs and not (are_files and meet and not checkpoints):
        if output:
            raise UserError("Each run keeps its own results. Leave out `output`.")
        return run_requests(request, runs, checkpoints)
    if checkpoints:
        raise UserError("`checkpoints` is for runs and folders of runs. Leave it out.")
    if folder and not output:
        return [request]
    files = {file.stem: file for file in policy_files(folder)} if folder else _by_name(policies)
    return [with_results_in(output, request, files)]


@public_api
def evaluate(
    policies: Policies,
    mode: EvaluationMode,
    *,
    episodes: Positive | None = None,
    seed: Annotated[Count, Field(ge=0, le=10**17)] = 1,
    repeats: Positive = 1,
    tasks: PathLike | None = None,
    deal_tasks: bool = False,
    wrong_tasks: bool = False,
    checkpoints: Positive | None = None,
    yardsticks: Sequence[YardstickName] = (),
    output: PathLike | None = None,
    prefix: str | None = None,
    config: PathLike | None = None,
    agents: Sequence[PathLike] = (),
    allow_import: Sequence[str] = (),
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> pl.DataFrame:
    """Play policies on the held-out tasks or in another game, write the result files, and return a row for each life.

    `policies` is a policy file or a run, a list of those, a dict of names and those, a folder of policy files, or
    one or more folders of runs. In the mode "pve" each plays in turn, and in "pvp" they share the seats. Runs that are
    compared in "pve" keep their own results. Others go to `output`, or else into the folder that was given, or else
    into a folder of their own under evaluations/. `sections` change the game, as in `env={"game": "team_battle"}`, or
    where it runs. Raises `UserError` for bad input.
    """
    check_play_sections(sections)

    from nmmo_lab.api.lives import read_lives
    from nmmo_lab.workflows.evaluation import evaluation_request, run_evaluations

    folder = policy_file(policies) if isinstance(policies, str | Path) and policy_file(policies).is_dir() else None
    request = evaluation_request(
        folder,
        mode,
        _path(config),
        sections,
        episodes=episodes or DEFAULT_EPISODES[mode],
        seed=seed,
        repeats=repeats,
        tasks=None if tasks is None else str(tasks),
        deal_tasks=deal_tasks,
        wrong_tasks=wrong_tasks,
        yardsticks=yardsticks,
        prefix=prefix,
        agent_sources=[*map(str, agents)],
        allow_import=allow_import,
    )
    requests = _requests(request, policies, folder, _path(output), checkpoints)
    if exit_code := run_evaluations(requests, quiet):
        reraise_signal(exit_code)
    return read_lives(requests)


@public_api
def summarize(
    results: pl.DataFrame | PathLike | Run | Sequence[PathLike | Run], *, prefix: str = "eval_", quiet: bool = False
) -> pl.DataFrame:
    """The leaderboard, with a row for each policy and mode: task scores, or win rates in games that are played to win.

    `results` are the lives that `evaluate` returned, or a folder with result files named `prefix`*.json. For a folder
    of runs, or a list of runs and such folders, there is a row for each group of runs that differ only in their seed.
    The first folder also gets the tables that `nmmo-lab summarize` writes. Raises `UserError` for bad input.
    """
    from analysis.tables import summary
    from analysis.tables.study_summary import runs_to_summarize, summarize_runs
    from nmmo_lab.api.lives import groups_of

    if not isinstance(results, pl.DataFrame):
        if not (folders := [*map(_folder, [results] if isinstance(results, str | Path | Run) else results)]):
            raise UserError("There is nothing to summarize. Give lives, runs or a folder of results.")
        if runs := runs_to_summarize(folders, prefix):
            return summarize_runs(runs, folders[0], prefix, show=False)
        return summary.summarize(folders[0], prefix, show=False)
    if prefix != "eval_":
        raise UserError("`prefix` chooses among a folder's files. To choose among lives, filter the DataFrame.")
    groups = sorted(groups_of(results), key=lambda group: group.is_contest)
    standings = [summary.standings_of(group) for group in groups]
    for warning in (warning for each in standings for warning in each.warnings()):
        log.warning("%s", warning)
    return pl.concat([each.leaderboard() for each in standings], how="diagonal")


@public_api
def report(
    *sources: PathLike | Run,
    output: PathLike | None = None,
    prefix: str = "eval_",
    figures: Sequence[Literal["png", "pdf", "svg"]] = (),
    quiet: bool = False,
) -> Path:
    """Write one self-contained HTML page about runs, folders of runs and folders of results. Returns its path.

    That is `output`, or else report.html in the first folder. Each figure is also saved in the formats that
    `figures` lists. Raises `UserError` for bad input.
    """
    from analysis.render.report import write_report

    if not sources:
        raise UserError("A report needs a run or a folder of results, as in report('runs').")
    folders = [*map(_folder, sources)]
    page = _path(output) or folders[0] / "report.html"
    write_report(folders, page, prefix, figures)
    return page
