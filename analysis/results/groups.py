"""Sorting repeats into groups that played the same thing. Only within a group are results averaged or ranked."""

from dataclasses import dataclass, replace
from pathlib import Path

from analysis.results.repeats import EvaluationRepeat
from evaluation.formats.provenance import abbreviate_names
from evaluation.protocol.scoring import TaskWeights
from evaluation.settings import changed_env_settings


@dataclass(frozen=True)
class ResultGroup:
    mode: str
    repeats: list[EvaluationRepeat]
    number: int = 0  # from 1, if its mode has several groups
    reasons: tuple[str, ...] = ()  # how it differs from the first of them

    @property
    def name(self) -> str:
        return f"{self.mode} ({self.number})" if self.number else self.mode

    @property
    def is_contest(self) -> bool:
        """Whether its game is played to win, and so has win rates and no task score."""
        return self.repeats[0].outcomes is not None

    @property
    def weights(self) -> TaskWeights:
        return {task: weight for repeat in self.repeats for task, weight in repeat.weights.items()}


def _task_differences(one: EvaluationRepeat, other: EvaluationRepeat) -> list[str]:
    if (one.outcomes is None) != (other.outcomes is None):
        return ["another game (only one is played to win)"]
    if one.outcomes is not None:
        return ["another record (only one has a Parquet file)"] * ((one.rows is None) != (other.rows is None))
    # A JSON file lists only the tasks that were drawn, so two of one set need only overlap.
    if not (one.knows_all_tasks and other.knows_all_tasks):
        part, whole = sorted((one, other), key=lambda repeat: repeat.knows_all_tasks)
        shared = part.weights.keys() & whole.weights.keys()
        if not shared or (whole.knows_all_tasks and len(shared) < len(part.weights)):
            return ["other tasks"]
    elif one.weights.keys() != other.weights.keys():
        return ["other tasks"]
    if any(other.weights.get(task, weight) != weight for task, weight in one.weights.items()):
        return ["other weights in the score"]
    # Without the goals, the name of their file is the only sign that they differ.
    if one.task_file and other.task_file and None in (one.provenance.goals, other.provenance.goals):
        files = [Path(repeat.task_file).name for repeat in (one, other)]
        return [f"another task file ({files[0]} and {files[1]})"] * (files[0] != files[1])
    return []


def _differences(group: list[EvaluationRepeat], repeat: EvaluationRepeat) -> list[str]:
    """Every member is asked, since one that recorded little can be like two that are unlike each other."""
    found = (member.provenance.differences(repeat.provenance) + _task_differences(member, repeat) for member in group)
    return next(filter(None, found), [])


def group_repeats(repeats: list[EvaluationRepeat]) -> list[ResultGroup]:
    groups = []
    for mode in dict.fromkeys(repeat.mode for repeat in repeats):
        parts: list[list[EvaluationRepeat]] = []
        reasons = []
        for repeat in (repeat for repeat in repeats if repeat.mode == mode):
            if alike := next((part for part in parts if not _differences(part, repeat)), None):
                alike.append(repeat)
            else:
                reasons.append(tuple(_differences(parts[0], repeat)) if parts else ())
                parts.append([repeat])
        groups += [ResultGroup(mode, part, (i + 1) * (len(parts) > 1), reasons[i]) for i, part in enumerate(parts)]
    return groups


def control_of(group: ResultGroup, groups: list[ResultGroup]) -> ResultGroup | None:
    """The one that played the same as `group` in all but that its agents were shown wrong tasks."""

    def as_if_true(repeat: EvaluationRepeat) -> EvaluationRepeat:
        game = {key: value for key, value in (repeat.provenance.game or {}).items() if key != "wrong_tasks"}
        return replace(repeat, provenance=repeat.provenance.model_copy(update={"game": game}))

    if any(repeat.wrong_tasks or repeat.provenance.game is None for repeat in group.repeats):
        return None
    controls = [other for other in groups if all(repeat.wrong_tasks for repeat in other.repeats)]
    controls.sort(key=lambda other: other.mode != f"{group.mode}-wrong-tasks")  # that of the same prefix first
    return next((c for c in controls if not any(_differences(group.repeats, as_if_true(r)) for r in c.repeats)), None)


def why_apart(group: ResultGroup) -> list[str]:
    if not group.number:
        return []
    in_one_folder = len({repeat.path.parent for repeat in group.repeats}) == 1 and group.repeats[0].provenance.policies
    files = abbreviate_names([repeat.path.name if in_one_folder else str(repeat.path) for repeat in group.repeats])
    if not group.reasons:
        return [f"The {group.mode} results are not all alike, so they are shown apart. {group.name} is {files}."]
    return [f"{group.name} is {files}. Against {group.mode} (1), it has {'; '.join(group.reasons)}."]


def notes_on_game(group: ResultGroup) -> list[str]:
    last, found = group.repeats[-1], []
    if (
        changes := changed_env_settings(last.provenance.game or {}, last.provenance.mode)
        if last.provenance.mode
        else {}
    ):
        found.append(f"{group.name} is not the standard game: {', '.join(f'{k} {v}' for k, v in changes.items())}.")
    if last.facts.get("adaptive"):
        found.append(
            f"In {group.name} the difficulty rose after wins, so its episodes are not independent, as intervals assume "
            "them to be. Evaluate with --env.difficulty fixed."
        )
    return found


def unchecked(repeats: list[EvaluationRepeat]) -> list[str]:
    """One sentence for all the files that do not say all that they played."""
    if not (older := [repeat for repeat in repeats if repeat.provenance.unrecorded()]):
        return []
    *others, last = max((repeat.provenance.unrecorded() for repeat in older), key=len)
    what = f"{', '.join(others)} and {last}" if others else last
    source = "a Parquet file" if any(repeat.rows is None for repeat in older) else "a record of provenance"
    files = abbreviate_names([repeat.path.name for repeat in older])
    return [f"Without {source}, the {what} of {files} cannot be checked."]
