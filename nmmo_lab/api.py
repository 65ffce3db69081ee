"""Training, evaluating, summarizing and reporting from Python. docs/python.md is the reference.

Each call imports what it needs, so that a table can be made without loading torch.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field

from agent_zoo.settings import YardstickName
from evaluation.run_folders import runs_to_compare
from evaluation.settings import DEFAULT_EPISODES, Mode
from nmmo_common.errors import UserError
from nmmo_lab.calls import pass_on_signal, public
from nmmo_lab.config.request import check_play_sections, find_origin, training_request
from nmmo_lab.runs import Run, read_run
from nmmo_sim.settings import Count
from reinforcement_learning.run_files import model_files, update_of

log = logging.getLogger(__name__)

PathLike = str | Path
Positive = Annotated[Count, Field(ge=1, le=10**9)]
Policy = PathLike | Run
Policies = Policy | Mapping[str, Policy] | Sequence[Policy]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


@public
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
        init_from=None if init_from is None else _policy_file(init_from),
        no_track=not track,
        callback=callbacks,
        allow_import=allow_import,
        debug=debug,
    )
    origin = find_origin(options, sections.get("train", {}).get("data_dir"))
    request = training_request(origin, options, sections)

    from nmmo_lab.training import train_run

    outcome = train_run(request, quiet)
    if outcome.exit_code:
        pass_on_signal(outcome.exit_code)
    return read_run(outcome.path, outcome.finished)


def _policy_file(policy: Policy) -> Path:
    return policy.policy if isinstance(policy, Run) else Path(policy).expanduser()


def _by_name(policies: Policies) -> dict[str, Path]:
    if isinstance(policies, Mapping):
        return {name: _policy_file(policy) for name, policy in policies.items()}
    named: dict[str, Path] = {}
    for file in map(_policy_file, [policies] if isinstance(policies, str | Path | Run) else policies):
        # Every run numbers its files alike.
        name = file.stem if update_of(file.name) is None else f"{file.absolute().parent.name}/{file.stem}"
        if name in named:
            raise UserError(f"{named[name]} and {file} would both be called {name}. Give a dict of names and files.")
        named[name] = file
    return named


@public
def evaluate(
    policies: Policies,
    mode: Mode,
    *,
    episodes: Positive | None = None,
    seed: Annotated[Count, Field(ge=0, le=10**17)] = 1,
    repeats: Positive = 1,
    tasks: PathLike = "heldout",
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
    """Play policies on the held-out tasks, write the result files, and return a row for each life.

    `policies` is a policy file or a run, a list of those, a dict of names and those, or a folder of policies or
    runs. In the mode "pve" each has all the seats in turn, and in "pvp" they share them. The results go to
    `output`, or else beside the folder's policies, or else into a new folder under evaluations/. `sections` change
    the game, as in `env={"num_npcs": 0}`, or where it runs. Raises `UserError` for bad input.
    """
    check_play_sections(sections)

    from agent_zoo.policy_file import policy_files
    from nmmo_lab.evaluating import evaluation_request, run_evaluation, with_results_in
    from nmmo_lab.lives import read_lives

    folder = _policy_file(policies) if isinstance(policies, str | Path) and _policy_file(policies).is_dir() else None
    request = evaluation_request(
        folder,
        mode,
        _path(config),
        sections,
        episodes=episodes or DEFAULT_EPISODES[mode],
        seed=seed,
        repeats=repeats,
        tasks=str(tasks),
        deal_tasks=deal_tasks,
        wrong_tasks=wrong_tasks,
        yardsticks=yardsticks,
        prefix=prefix,
        agent_sources=[*map(str, agents)],
        allow_import=allow_import,
    )
    runs = runs_to_compare([folder]) if folder else []
    if runs and output is not None:
        raise UserError(f"Each run in {folder} keeps its own results. Leave out `output`.")
    if checkpoints and not runs:
        raise UserError("`checkpoints` is for a folder of runs. Leave it out.")
    if output is not None or not folder:
        files = {file.stem: file for file in policy_files(folder)} if folder else _by_name(policies)
        request = with_results_in(_path(output), request, files)
    if exit_code := run_evaluation(request, [request.folder] if runs else (), checkpoints, quiet):
        pass_on_signal(exit_code)

    def lives_in(results: Path) -> pl.DataFrame:
        return read_lives(results / f"{request.file_prefix}_{each}.json" for each in range(seed, seed + repeats))

    if not runs:
        return lives_in(request.folder)
    return pl.concat(lives_in(run).select(pl.lit(run.name).alias("run"), pl.all()) for run in runs if model_files(run))


@public
def summarize(results: pl.DataFrame | PathLike, *, prefix: str = "eval_", quiet: bool = False) -> pl.DataFrame:
    """The leaderboard, with a row for each policy and mode.

    `results` are the lives that `evaluate` returned, or a folder with result files named `prefix`*.json. A folder
    also gets the tables that `nmmo-lab summarize` writes. For a folder of runs, there is a row for each group of
    runs that differ only in their seed. Raises `UserError` for bad input.
    """
    from analysis import summary
    from analysis.standings import Standings
    from analysis.study_summary import runs_to_summarize, summarize_runs
    from nmmo_lab.lives import groups_of

    if not isinstance(results, pl.DataFrame):
        folder = Path(results).expanduser()
        if runs := runs_to_summarize([folder], prefix):
            return summarize_runs(runs, folder, prefix, show=False)
        return summary.summarize(folder, prefix, show=False)
    if "run" in results.columns and results["run"].n_unique() > 1:
        raise UserError("These lives are of a folder of runs. Give that folder, to compare them over training seeds.")
    if prefix != "eval_":
        raise UserError("`prefix` chooses among a folder's files. To choose among lives, filter the DataFrame.")
    standings = [Standings(group) for group in groups_of(results)]
    for warning in (warning for each in standings for warning in each.warnings()):
        log.warning("%s", warning)
    return pl.concat(each.leaderboard() for each in standings)


@public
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
    from analysis.report import write_report

    if not sources:
        raise UserError("A report needs a run or a folder of results, as in report('runs').")
    folders = [source.path if isinstance(source, Run) else Path(source).expanduser() for source in sources]
    page = _path(output) or folders[0] / "report.html"
    write_report(folders, page, prefix, figures)
    return page
