"""Sorting repeats into groups that played the same thing. Only within a group are results averaged or ranked."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.results.modes import with_alike_modes_joined
from analysis.results.repeats import EvaluationRepeat
from evaluation.formats.provenance import abbreviate_names
from evaluation.formats.result_files import LENGTH_KEY
from evaluation.protocol.scoring import TaskWeights
from evaluation.protocol.seats import SEATS_MARK, describe_seats
from evaluation.settings import changed_env_settings, changes_with_effect


@dataclass(frozen=True)
class ResultGroup:
    """Repeats of one mode that played the same game and tasks, so that their results can be averaged.

    Attributes:
        number: Its number among the groups of its mode, from 1, or 0 if it is the only one.
        reasons: How it differs from the first group of its mode.
    """

    mode: str
    repeats: list[EvaluationRepeat]
    number: int = 0
    reasons: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.mode} ({self.number})" if self.number else self.mode

    @property
    def is_contest(self) -> bool:
        """Whether its game is played to win, and so has win rates and no task score."""
        return self.repeats[0].is_contest

    @property
    def has_episodes(self) -> bool:
        """Whether every repeat has the Parquet file that tells its episodes apart."""
        return all(repeat.rows is not None for repeat in self.repeats)

    @property
    def weights(self) -> TaskWeights:
        """The category and weight of each task that any repeat knows."""
        return {task: weight for repeat in self.repeats for task, weight in repeat.weights.items()}

    @property
    def seats(self) -> dict[str, int]:
        """How many seats each player was given with `--seats`. It is empty if no result records a seating."""
        return next((repeat.game_settings["seats"] for repeat in self.repeats if "seats" in repeat.game_settings), {})

    @property
    def has_unequal_seats(self) -> bool:
        """Whether some players were given more seats than others, or may have been, to judge by the files' names.

        Who scored more in an episode then says little: the mean of many lives is usually above a single life of the
        same skill if successes are rare, and below it if failures are. So no figure may rest on that.
        """
        return len(set(self.seats.values())) > 1 if self.seats else SEATS_MARK in self.mode

    def lifespans(self, policy: str) -> np.ndarray:
        """Return the lengths of all of a policy's lives, in ticks."""
        records = [repeat.results[policy] for repeat in self.repeats if policy in repeat.results]
        return np.concatenate([record[LENGTH_KEY] for record in records])


def group_repeats(repeats: list[EvaluationRepeat]) -> list[ResultGroup]:
    """Sort repeats into groups: by their mode, and then by what they played."""
    repeats = with_alike_modes_joined(repeats)
    groups = []
    for mode in dict.fromkeys(repeat.mode for repeat in repeats):
        groups += _split_mode(mode, [repeat for repeat in repeats if repeat.mode == mode])
    return groups


def _split_mode(mode: str, repeats: list[EvaluationRepeat]) -> list[ResultGroup]:
    """Put each repeat of one mode into the first group that it does not differ from, or else into a new one."""
    groups: list[ResultGroup] = []
    distinct_members: list[list[EvaluationRepeat]] = []  # of each group
    group_of_record: dict[str, ResultGroup] = {}
    for repeat in repeats:
        record = _record_of(repeat)
        if record not in group_of_record:
            alike = (index for index, members in enumerate(distinct_members) if not _differences(members, repeat))
            index = next(alike, len(groups))
            if index == len(groups):
                reasons = tuple(_differences(distinct_members[0], repeat)) if groups else ()
                groups.append(ResultGroup(mode, [], number=index + 1, reasons=reasons))
                distinct_members.append([])
            distinct_members[index].append(repeat)
            group_of_record[record] = groups[index]
        group_of_record[record].repeats.append(repeat)
    if len(groups) == 1:
        return [ResultGroup(mode, repeats)]
    return groups


def _record_of(repeat: EvaluationRepeat) -> str:
    """Return all that `_differences` reads of a repeat. Of those that share it, only one needs to be compared."""
    scoring = [repeat.weights, repeat.is_contest, repeat.rows is None, repeat.task_file, repeat.knows_all_tasks]
    return repeat.provenance.model_dump_json(exclude={"versions"}) + json.dumps(scoring)


def _distinct(repeats: Iterable[EvaluationRepeat]) -> list[EvaluationRepeat]:
    return list({_record_of(repeat): repeat for repeat in repeats}.values())


def _differences(members: Iterable[EvaluationRepeat], repeat: EvaluationRepeat) -> list[str]:
    """Return how a repeat differs from the first member that is unlike it, or nothing if it may join the group."""
    # One member cannot stand for all: a file that records little can match two files that do not match each other.
    for member in members:
        differences = member.provenance.differences(repeat.provenance) + _scoring_differences(member, repeat)
        if differences:
            return differences
    return []


def _scoring_differences(one: EvaluationRepeat, other: EvaluationRepeat) -> list[str]:
    """Return the first way in which two repeats are scored differently, in a list that is empty if there is none."""
    if one.is_contest != other.is_contest:
        return ["another game (only one is played to win)"]
    if one.is_contest:
        if (one.rows is None) != (other.rows is None):
            return ["another record (only one has a Parquet file)"]
        return []

    if not _may_have_same_tasks(one, other):
        return ["other tasks"]
    if any(other.weights.get(task, weight) != weight for task, weight in one.weights.items()):
        return ["other weights in the score"]

    # Without the tasks' goals, the name of their file is the only sign that they differ.
    lacks_goals = one.provenance.goals is None or other.provenance.goals is None
    if lacks_goals and one.task_file and other.task_file:
        one_name = Path(one.task_file).name
        other_name = Path(other.task_file).name
        if one_name != other_name:
            return [f"another task file ({one_name} and {other_name})"]
    return []


def _may_have_same_tasks(one: EvaluationRepeat, other: EvaluationRepeat) -> bool:
    """Return whether two repeats can be of one set of tasks, given that a JSON file lists only those that it drew."""
    if one.knows_all_tasks and other.knows_all_tasks:
        return one.weights.keys() == other.weights.keys()
    shared = one.weights.keys() & other.weights.keys()
    if not shared:
        return False
    if one.knows_all_tasks:
        return shared == other.weights.keys()
    if other.knows_all_tasks:
        return shared == one.weights.keys()
    return True


def find_control(group: ResultGroup, groups: list[ResultGroup]) -> ResultGroup | None:
    """Return the one of `groups` that played the same as `group`, except that its agents were shown wrong tasks."""
    if any(repeat.wrong_tasks or repeat.provenance.game is None for repeat in group.repeats):
        return None

    controls = [other for other in groups if all(repeat.wrong_tasks for repeat in other.repeats)]
    # A control whose files have the same prefix as the group's is tried first.
    controls.sort(key=lambda control: control.mode != f"{group.mode}-wrong-tasks")
    members = _distinct(group.repeats) if controls else []
    for control in controls:
        if not any(_differences(members, _as_if_shown_true_tasks(repeat)) for repeat in _distinct(control.repeats)):
            return control
    return None


def _as_if_shown_true_tasks(repeat: EvaluationRepeat) -> EvaluationRepeat:
    game = {key: value for key, value in repeat.game_settings.items() if key != "wrong_tasks"}
    return repeat.with_provenance(game=game)


def notes_on_grouping(group: ResultGroup) -> list[str]:
    """Return a sentence that names a group's files and says why they are shown apart, if its mode has other groups."""
    if not group.number:
        return []

    # Every run's result files have the same names, so a comparison of runs must give paths. It can be told by its
    # repeats, whose `provenance.policies` study.py has emptied.
    folders = {repeat.path.parent for repeat in group.repeats}
    if len(folders) == 1 and group.repeats[0].provenance.policies:
        files = abbreviate_names([repeat.path.name for repeat in group.repeats])
    else:
        files = abbreviate_names([str(repeat.path) for repeat in group.repeats])

    if not group.reasons:
        return [f"The {group.mode} results are not all alike, so they are shown apart. {group.name} is {files}."]
    return [f"{group.name} is {files}. Against {group.mode} (1), it has {'; '.join(group.reasons)}."]


def notes_on_game(group: ResultGroup) -> list[str]:
    """Return sentences that say how a group's game differs from the standard one."""
    notes = []
    last = group.repeats[-1]
    # Earlier releases set results apart by settings without effect too, and the notes must explain that.
    find_changes = changed_env_settings if last.provenance.in_effect is None else changes_with_effect
    changes = find_changes(last.game_settings, last.provenance.mode) if last.provenance.mode else {}
    if changes:
        listed = ", ".join(f"{setting} {value}" for setting, value in changes.items())
        notes.append(f"{group.name} is not the standard game: {listed}.")
    if group.seats:
        notes.append(f"In {group.name} the seats were {describe_seats(group.seats)}.")
    if group.has_unequal_seats:
        notes.append(
            f"In {group.name} the players met different crowds, so each figure holds for that player's share of the "
            "seats alone. There are no ratings."
        )
    if last.facts.get("adaptive"):
        notes.append(
            f"In {group.name} the difficulty rose after wins, so its episodes are not independent, as intervals assume "
            "them to be. Evaluate with --env.difficulty fixed."
        )
    return notes


def notes_on_provenance(repeats: list[EvaluationRepeat]) -> list[str]:
    """Return sentences about the files that do not fully record what they played, if there are any."""
    return _notes_on_missing_records(repeats) + _notes_on_unknown_code(repeats)


def _notes_on_unknown_code(repeats: list[EvaluationRepeat]) -> list[str]:
    """Return one sentence about the files that record all but the user's own code."""
    lacking = [repeat for repeat in repeats if repeat.provenance.unknown_code() and not repeat.provenance.unrecorded()]
    if not lacking:
        return []
    kinds = sorted({kind for repeat in lacking for kind in repeat.provenance.unknown_code()})
    is_one_folder = len({repeat.path.parent for repeat in lacking}) == 1
    files = abbreviate_names([repeat.path.name if is_one_folder else str(repeat.path) for repeat in lacking])
    return [
        f"It is not known which code of your own {' or '.join(kinds)}, if any, played in {files}. Earlier releases "
        "did not record that, and nor can it be for code from a notebook or the running script."
    ]


def _notes_on_missing_records(repeats: list[EvaluationRepeat]) -> list[str]:
    incomplete = [repeat for repeat in repeats if repeat.provenance.unrecorded()]
    if not incomplete:
        return []

    *others, last = max((repeat.provenance.unrecorded() for repeat in incomplete), key=len)
    unrecorded = f"{', '.join(others)} and {last}" if others else last
    lacks_parquet = any(repeat.rows is None for repeat in incomplete)
    source = "a Parquet file" if lacks_parquet else "a record of provenance"
    files = abbreviate_names([repeat.path.name for repeat in incomplete])
    return [f"Without {source}, the {unrecorded} of {files} cannot be checked."]
