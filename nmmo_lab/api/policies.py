"""The ways in which a call can name policies, and the evaluations that each way leads to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agent_zoo.core.policies.builtin import policy_name
from evaluation.run_folders import runs_to_compare
from nmmo_common.errors import UserError
from nmmo_lab.api.runs import Run
from reinforcement_learning.runs.run_files import latest_policy, population_folders, update_number_of

if TYPE_CHECKING:
    from evaluation.request import EvaluationRequest

PathLike = str | Path
Policy = PathLike | Run
Policies = Policy | Mapping[str, Policy] | Sequence[Policy]


def policy_file(policy: Policy) -> Path:
    """Return the path that was given, or a run's latest policy file."""
    return policy.policy if isinstance(policy, Run) else Path(policy).expanduser()


def folder_of(source: PathLike | Run) -> Path:
    """Return the path that was given, or a run's folder."""
    return source.path if isinstance(source, Run) else Path(source).expanduser()


def as_list(sources: Policy | Sequence[Policy]) -> list[Policy]:
    """Return one path or run, or several, as a list."""
    return [sources] if isinstance(sources, str | Path | Run) else list(sources)


def single_folder(policies: Policies) -> Path | None:
    """Return the folder if `policies` is the path of one, and otherwise None."""
    if isinstance(policies, str | Path) and folder_of(policies).is_dir():
        return folder_of(policies)
    return None


def requests_for(
    policies: Policies, request: "EvaluationRequest", output: Path | None, checkpoints: int | None
) -> list["EvaluationRequest"]:
    """Return a copy of `request` for each run that keeps its own results, or else one for all the policies."""
    from agent_zoo.core.policies.policy_file import policy_files
    from evaluation.many_runs import run_requests
    from nmmo_lab.workflows.evaluation import with_results_in

    policies = _with_populations(policies, as_players=shares_results(request, output) and not checkpoints)
    runs = [policies.path] if isinstance(policies, Run) and checkpoints else _run_folders(policies)

    # A list of `Run`s also stands for their latest policy files, which can meet each other or yardsticks.
    is_list_of_runs = isinstance(policies, Sequence) and all(isinstance(policy, Run) for policy in policies)
    play_as_files = is_list_of_runs and shares_results(request, output) and not checkpoints

    if runs and not play_as_files:
        if output:
            raise UserError("Each run keeps its own results. Leave out `output`.")
        return run_requests(request, runs, checkpoints)
    if checkpoints:
        raise UserError("`checkpoints` is for runs and folders of runs. Leave it out.")

    folder = single_folder(policies)
    if folder and not output:
        return [request]
    files = {file.stem: file for file in policy_files(folder)} if folder else _files_by_name(policies)
    return [with_results_in(output, request, files)]


def shares_results(request: "EvaluationRequest", output: Path | None = None) -> bool:
    """Return whether an evaluation's policies have their results in one folder, and so cannot each be a run's."""
    return bool(request.mode == "pvp" or request.yardsticks or output)


def _with_populations(policies: Policies, as_players: bool) -> Policies:
    """Put each population's folder in the place of its run. With `as_players`, return the last policy files by name."""
    if isinstance(policies, Mapping):
        return policies
    sources = as_list(policies)
    folders_of = [population_folders(folder_of(source)) for source in sources]
    if not any(folders_of):
        return policies
    expanded: list[Policy] = []
    for source, folders in zip(sources, folders_of, strict=True):
        expanded += [*folders] if folders else [source]
    return _files_by_name(expanded) if as_players else expanded


def _run_folders(policies: Policies) -> list[Path]:
    """Return the runs in a folder of runs, or in a list of runs and folders. With any policy file there are none."""
    if isinstance(policies, Mapping | Run):
        return []
    sources = as_list(policies)
    folders = [folder_of(source) for source in sources]
    if not folders or not all(folder.is_dir() for folder in folders):
        return []
    if len(sources) == 1 and isinstance(sources[0], Run):
        return folders
    return runs_to_compare(folders)


def _files_by_name(policies: Policies) -> dict[str, Path]:
    """Return each policy's file, by the name that the results give it. A run's folder stands for its last file."""
    if isinstance(policies, Mapping):
        return {name: latest_policy(policy_file(policy)) for name, policy in policies.items()}
    files: dict[str, Path] = {}
    for policy in as_list(policies):
        file = policy_file(policy)
        name = policy_name(file)
        if file.is_dir():
            name = file.resolve().name
            file = latest_policy(file)
        elif update_number_of(file.name) is not None:  # Every run numbers its files alike.
            name = f"{file.absolute().parent.name}/{name}"
        if name in files:
            raise UserError(f"{files[name]} and {file} would both be called {name}. Give a dict of names and files.")
        files[name] = file
    return files
