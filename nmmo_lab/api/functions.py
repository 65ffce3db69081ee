"""Training, evaluating, summarizing and reporting from Python.

Each function imports what it needs when it is called, so that a table can be made without loading torch.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field

from evaluation.settings import DEFAULT_EPISODES, EvaluationMode
from nmmo_common.errors import UserError
from nmmo_lab.api.calls import plain, public_api, reraise_signal
from nmmo_lab.api.policies import (
    PathLike,
    Policies,
    Policy,
    as_list,
    folder_of,
    policy_file,
    requests_for,
    single_folder,
)
from nmmo_lab.api.runs import Run, read_run
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.config.play import MAX_SEED, check_play_sections
from nmmo_lab.config.request import training_request
from nmmo_sim.settings import Count
from reinforcement_learning.runs.run_files import latest_policy

log = logging.getLogger(__name__)

Positive = Annotated[Count, Field(ge=1, le=10**9)]
Seed = Annotated[Count, Field(ge=0, le=MAX_SEED)]


def _optional_path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


@public_api
def train(
    agent: PathLike | None = None,
    *,
    populations: Sequence[PathLike] = (),
    name: str | None = None,
    config: PathLike | None = None,
    init_from: Policy | None = None,
    track: bool = True,
    callbacks: Sequence[Any] = (),
    allow_import: Sequence[str] = (),
    harmless_edit: str | None = None,
    debug: bool = False,
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> Run:
    """Train an agent, or continue the run called `name`.

    Args:
        agent: An agent's name, folder or import path. Unset, it is the run's, the config file's or the default one.
        populations: In place of `agent`, several that learn in the same worlds, as in `["adept", "swift"]`.
        name: The run's folder in `train.data_dir`. Unset, it is made from the agent's name and the time.
        config: A config file. Unset, it is the run's own, or else config.yaml in the working folder if there is one.
        init_from: A policy file or a run from which to take the first weights.
        track: Whether to log to Weights & Biases, if that is set up.
        callbacks: Objects that follow the run, with methods such as `on_update`.
        allow_import: Modules or .py files that a task file or a config file may have imported.
        harmless_edit: Why an edit of the run's tasks or of your code cannot change what it learns. It is recorded.
        debug: Whether to make a run of seconds, with the settings of the `debug` section.
        quiet: Whether to hide progress and notices.
        **sections: Sections of config.yaml, which override the file.

    Returns:
        The run, with its folder, its latest policy file and its metrics.

    Raises:
        UserError: For bad input.

    Example:
        ```python
        run = nmmo_lab.train("swift", name="first", env={"num_maps": 32}, train={"total_timesteps": 1e6})
        ```
    """
    options = TrainingOptions(
        agent=str(agent) if agent else None,
        populations=[str(population) for population in populations],
        exp_name=name,
        config=_optional_path(config),
        init_from=None if init_from is None else latest_policy(policy_file(init_from)),
        no_track=not track,
        callback=callbacks,
        allow_import=allow_import,
        harmless_edit=harmless_edit,
        debug=debug,
    )
    request = training_request(options, sections)

    from nmmo_lab.workflows.training import train_run

    outcome = train_run(request, quiet)
    if outcome.exit_code:
        reraise_signal(outcome.exit_code)
    return read_run(outcome.path, outcome.finished)


@public_api
def evaluate(
    policies: Policies,
    mode: EvaluationMode,
    *,
    episodes: Positive | None = None,
    seed: Seed = 1,
    repeats: Positive = 1,
    tasks: PathLike | None = None,
    deal_tasks: bool = False,
    wrong_tasks: bool = False,
    checkpoints: Positive | None = None,
    jobs: Positive | None = None,
    yardsticks: Sequence[str | type] = (),
    seats: Mapping[str, Positive] | None = None,
    output: PathLike | None = None,
    prefix: str | None = None,
    config: PathLike | None = None,
    agents: Sequence[PathLike] = (),
    allow_import: Sequence[str] = (),
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> pl.DataFrame:
    """Play policies on the held-out tasks or in another game, write the result files, and return a row for each life.

    Args:
        policies: A policy file or a run, a list of those, a dict of names and those, a folder of policy files, or
            one or more folders of runs.
        mode: In "pve" each policy plays in turn, and in "pvp" they share the seats.
        episodes: The episodes in a repeat. Unset, it is the mode's standard number.
        seed: The seed of the first repeat. Later repeats count on from it.
        repeats: How often to evaluate, each time with its own seed and result file.
        tasks: A task set or task file. Unset, it is heldout, or team in a game that draws tasks for teams.
        deal_tasks: Whether to deal every task to every policy, by its weight in the score, instead of drawing.
        wrong_tasks: Whether to run the control, in which each agent is shown another task's vector.
        checkpoints: How many evenly spaced policy files of each run to play. Unset, only the last is played.
        jobs: How many processes play, which changes no result. Unset, there is one for each core.
        yardsticks: Scripted players to seat as well: built-in ones by name, and your own as "FILE.py:NAME" or as a
            class. With a class, only this process plays.
        seats: In "pvp", the players that take part and the seats of each, as in `{"adept": 1, "tactician": 127}`.
            Unset, all get equal shares.
        output: The folder for the results. Unset, it is the folder that was given, or else a folder of their own
            under evaluations/. Runs that are compared in "pve" always keep their own results.
        prefix: The start of the result files' names. Unset, it is eval_pve or eval_pvp.
        config: A config file from which to take the game, the engine, the vectorization and the device.
        agents: The folders or import paths of agents of your own.
        allow_import: Modules or .py files that a task file may have imported.
        quiet: Whether to hide progress and notices.
        **sections: Settings that change the game, as in `env={"game": "team_battle"}`, or where it runs.

    Returns:
        A row for each life, with its policy, episode, seat, task, progress and lifespan. `summarize` takes these.

    Raises:
        UserError: For bad input.

    Example:
        ```python
        lives = nmmo_lab.evaluate(["policies/swift.pt", "policies/adept.pt"], "pvp", episodes=8)
        ```
    """
    check_play_sections(sections)

    from nmmo_lab.api.lives import read_lives
    from nmmo_lab.workflows.evaluation import evaluation_request, run_evaluations

    request = evaluation_request(
        single_folder(policies),
        mode,
        _optional_path(config),
        sections,
        episodes=episodes or DEFAULT_EPISODES[mode],
        seed=seed,
        repeats=repeats,
        tasks=None if tasks is None else str(tasks),
        deal_tasks=deal_tasks,
        wrong_tasks=wrong_tasks,
        jobs=jobs,
        yardsticks=plain(yardsticks),
        seats=seats,
        prefix=prefix,
        agent_sources=[str(agent) for agent in agents],
        allow_import=allow_import,
    )
    requests = requests_for(policies, request, _optional_path(output), checkpoints)
    exit_code = run_evaluations(requests, quiet)
    if exit_code:
        reraise_signal(exit_code)
    return read_lives(requests)


@public_api
def summarize(
    results: pl.DataFrame | PathLike | Run | Sequence[PathLike | Run], *, prefix: str = "eval_", quiet: bool = False
) -> pl.DataFrame:
    """Return the leaderboard: task scores, or win rates in games that are played to win.

    Args:
        results: The lives that `evaluate` returned, a folder of result files, a folder of runs, or a list of runs
            and such folders. The first folder also gets the tables that `nmmo-lab summarize` writes.
        prefix: In a folder, read the result files named `prefix`*.json.
        quiet: Whether to hide notices.

    Returns:
        A row for each policy and mode. For runs, a row for each group of runs that differ only in their seed.

    Raises:
        UserError: For bad input.

    Example:
        ```python
        leaderboard = nmmo_lab.summarize(nmmo_lab.evaluate("policies", "pve", episodes=4))
        ```
    """
    if not isinstance(results, pl.DataFrame):
        return _summarize_folders([folder_of(source) for source in as_list(results)], prefix)
    if prefix != "eval_":
        raise UserError("`prefix` chooses among a folder's files. To choose among lives, filter the DataFrame.")
    return _summarize_lives(results)


def _summarize_folders(folders: list[Path], prefix: str) -> pl.DataFrame:
    from analysis.tables import summary
    from analysis.tables.study_summary import runs_to_summarize, summarize_runs

    if not folders:
        raise UserError("There is nothing to summarize. Give lives, runs or a folder of results.")
    runs = runs_to_summarize(folders, prefix)
    if runs:
        return summarize_runs(runs, folders[0], prefix, show=False)
    return summary.summarize(folders[0], prefix, show=False)


def _summarize_lives(lives: pl.DataFrame) -> pl.DataFrame:
    from analysis.tables import summary
    from nmmo_lab.api.lives import groups_of

    task_games_first = sorted(groups_of(lives), key=lambda group: group.is_contest)
    all_standings = [summary.standings_of(group) for group in task_games_first]
    for standings in all_standings:
        for warning in standings.warnings():
            log.warning("%s", warning)
    return pl.concat([standings.leaderboard() for standings in all_standings], how="diagonal")


@public_api
def report(
    *sources: PathLike | Run,
    output: PathLike | None = None,
    prefix: str = "eval_",
    figures: Sequence[Literal["png", "pdf", "svg"]] = (),
    quiet: bool = False,
) -> Path:
    """Write one self-contained HTML page with learning curves and score tables, and return its path.

    Args:
        *sources: Runs, folders of runs and folders of results.
        output: The page to write. Unset, it is report.html in the first folder.
        prefix: Read the result files named `prefix`*.json.
        figures: Formats in which to save each figure as well.
        quiet: Whether to hide notices.

    Raises:
        UserError: For bad input.

    Example:
        ```python
        page = nmmo_lab.report("runs", figures=["pdf"])
        ```
    """
    from analysis.render.report import write_report
    from nmmo_lab.outputs import PAGE, check_output

    if not sources:
        raise UserError("A report needs a run or a folder of results, as in report('runs').")
    folders = [folder_of(source) for source in sources]
    page = _optional_path(output) or folders[0] / "report.html"
    if output:
        check_output(page, PAGE)
    write_report(folders, page, prefix, figures)
    return page
