"""What a group of results played, in words."""

from pathlib import PurePath
from typing import NamedTuple

from analysis.results.groups import ResultGroup
from analysis.wording.phrases import listed
from evaluation.protocol.seats import describe_seats
from nmmo_sim.commentary.words import counted
from nmmo_sim.games import DEFAULT_GAME

_MODES = {"pve": "PvE", "pvp": "PvP"}
_MAX_SEEDS_NAMED = 6


class Subject(NamedTuple):
    """What a table or a section of the report is about.

    Attributes:
        title: A few words, such as "PvP in king_of_the_hill".
        setting: Sentences on the game as it was played, how it is won, and the episodes. It is empty if unknown.
        mode: The name of the results in their files, in the TSV tables and in warnings, such as "pvp-koh".
    """

    title: str
    setting: str
    mode: str


def subject_of(group: ResultGroup) -> Subject:
    sentences = []
    words = group.repeats[-1].words
    if words:
        sentences.append(words.played)
        if group.is_contest:
            sentences.append(words.goal)
    sentences += _describe_episodes(group)
    return Subject(_title(group), " ".join(sentences), group.name)


def _title(group: ResultGroup) -> str:
    last = group.repeats[-1]
    settings = last.game_settings
    game = last.facts.get("game")
    if last.provenance.mode is None or (group.is_contest and not game):
        return group.name  # Another program's file says no more than its name does.

    title = _MODES[last.provenance.mode]
    if settings.get("opponent"):
        title += f" against {settings['opponent']}"
    if game and game != DEFAULT_GAME:
        title += f" in {game}"
    if last.task_file == "heldout":
        title += " on the held-out tasks"
    elif last.task_file:
        title += f" on the tasks of {PurePath(last.task_file).name}"

    options = {"deal_tasks": "dealt tasks", "wrong_tasks": "wrong tasks shown"}
    chosen = [words for option, words in options.items() if settings.get(option)]
    if group.seats:
        chosen.append(f"the seats {describe_seats(group.seats)}")
    return f"{title}, with {listed(chosen)}" if chosen else title


def _describe_episodes(group: ResultGroup) -> list[str]:
    """Return a sentence on how many episodes were played from which seeds, or none if that was not recorded."""
    counts = sorted({repeat.facts["episodes"] for repeat in group.repeats if "episodes" in repeat.facts})
    if not counts:
        return []
    episodes = counted(counts[0], "episode") if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} episodes"
    if "played" in group.repeats[-1].game_settings:
        episodes += " of a mix of games"

    seeds = [str(seed) for seed in sorted({repeat.seed for repeat in group.repeats})]
    if len(seeds) == 1:
        source = f"the evaluation seed {seeds[0]}"
    elif len(seeds) <= _MAX_SEEDS_NAMED:
        source = f"each of the evaluation seeds {listed(seeds)}"
    else:
        source = f"each of {len(seeds)} evaluation seeds"
    return [f"A policy played {episodes} from {source}."]
