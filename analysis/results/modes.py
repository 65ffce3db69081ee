"""Joining the modes of result files whose names differ only because of a setting that had no effect.

The name of a changed game's file has a hash of the settings as the user gave them, such as eval_pve-0187d3_1.json.
"""

import json
from collections import defaultdict
from dataclasses import replace

from analysis.results.repeats import EvaluationRepeat
from evaluation.settings import changed_env_settings, mark_of_changes


def with_alike_modes_joined(repeats: list[EvaluationRepeat]) -> list[EvaluationRepeat]:
    """Return the repeats, with one mode for all whose names differ only in that hash and whose games play alike.

    A mode that has a file of an earlier release stays as it is. So does a repeat whose seed the other mode already has
    for one of its policies, since the same episodes would count twice.
    """
    by_mode = defaultdict(list)
    for repeat in repeats:
        by_mode[repeat.mode].append(repeat)

    # The mode with the fewest changed settings gives its name to the others.
    first_mode_of_game: dict[str, str] = {}
    new_modes = {}
    for mode, members in sorted(by_mode.items(), key=lambda item: _count_changes(item[1][0])):
        games = {_game_of(repeat) for repeat in members}
        game = games.pop()
        new_modes[mode] = first_mode_of_game.setdefault(game, mode) if game and not games else mode

    taken = {match for repeat in repeats for match in _matches(repeat, repeat.mode)}
    joined = []
    for repeat in repeats:
        mode = new_modes[repeat.mode]
        matches = _matches(repeat, mode)
        if taken.isdisjoint(matches):
            taken |= matches
            repeat = replace(repeat, mode=mode)
        joined.append(repeat)
    return joined


def _count_changes(repeat: EvaluationRepeat) -> int:
    return len(changed_env_settings(repeat.game_settings, repeat.provenance.mode or "pvp"))


def _game_of(repeat: EvaluationRepeat) -> str | None:
    """Return a repeat's mode without the hash, and its settings in effect, or None if those were not recorded."""
    provenance = repeat.provenance
    if provenance.in_effect is None or provenance.mode is None:
        return None
    mark = mark_of_changes(repeat.game_settings, provenance.mode)
    return json.dumps([repeat.mode.replace(mark, ""), provenance.in_effect], sort_keys=True)


def _matches(repeat: EvaluationRepeat, mode: str) -> set[tuple[object, ...]]:
    return {(repeat.path.parent, mode, repeat.seed, policy) for policy in repeat.results}
