"""The game of a result file in words: what was played, how it is won, and how its episodes ended.

The words for a built-in game follow from the file's settings. Those for a game of the user's own are stored in the
file, because reading a result must not import that game.
"""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl
from pydantic import BaseModel, ValidationError

from evaluation.formats.episode_files import EpisodeTable
from evaluation.settings import evaluation_env
from nmmo_sim.commentary.reasons import EndingPhrases, ending_phrases
from nmmo_sim.commentary.words import counted, goal_in_words, play_in_words
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import Setup
from nmmo_sim.in_effect import settings_in_effect
from nmmo_sim.settings import EnvSettings

WORDS_KEY = "words"  # among the facts of a result in whose mix is a game of the user's own
# The sentences of `play_in_words` tell these settings, or else `_describe` does.
_SETTINGS_IN_WORDS = {
    f"env.{key}"
    for key in (
        *("game", "team_size", "difficulty", "num_agents", "num_npcs"),
        *("max_episode_length", "map_size", "num_maps", "death_fog_tick"),
    )
}


class GameWords(NamedTuple):
    """The game of one result file. All of it is plain text, which may be a user's own.

    Attributes:
        name: The game's name.
        played: Its teams, map, NPCs, fog, horizon and level, and any other setting that is not the standard one.
        goal: How it is won.
        endings: How many episodes ended in each way, the most frequent first. It is empty if that was not recorded.
    """

    name: str
    played: str
    goal: str
    endings: dict[str, int]


class _Description(BaseModel):
    """All the words that take the game itself to work out."""

    played: str
    goal: str
    phrases: EndingPhrases
    horizon: int
    always_has_winners: bool


def words_to_store(env: EnvSettings, setup: Setup) -> dict[str, Any]:
    """Return the facts that a result of one game of a mix needs so that `game_words` can describe it."""
    return {WORDS_KEY: _describe(env, setup).model_dump(mode="json")} if env.own_games else {}


def game_words(episodes: EpisodeTable) -> GameWords | None:
    """Return the words for a result's game, or None if the file does not record enough of it."""
    name = str(episodes.facts.get("game", DEFAULT_GAME))
    description = _read_description(episodes.facts, name)
    if description is None:
        return None
    return GameWords(name, description.played, description.goal, _count_endings(episodes, description))


def _read_description(facts: dict[str, Any], name: str) -> _Description | None:
    with suppress(ValidationError):  # This release may refuse the settings of another.
        if WORDS_KEY in facts:
            return _Description.model_validate(facts[WORDS_KEY])
        if not isinstance(facts.get("env"), dict):
            return None
        env = EnvSettings.model_validate(facts["env"])
        for setup in [] if env.unloaded_games else env.setups:
            if setup.game.name == name:
                return _describe(env, setup)
    return None


def _describe(env: EnvSettings, setup: Setup) -> _Description:
    sentences = [play_in_words(setup, setup.level)]
    if setup.adaptive:
        sentences.append("That is the first level, and it rises after wins.")
    sentences.append(f"Each episode draws one of {counted(env.num_maps, 'map')}." if env.num_maps > 1 else "")
    changes = _other_changes(env, setup)
    if changes:
        sentences.append(f"Other changes from the standard game: {', '.join(changes)}.")
    return _Description(
        played=" ".join(filter(None, sentences)),
        goal=goal_in_words(setup, setup.level),
        phrases=ending_phrases(setup.game),
        horizon=setup.rules["HORIZON"],
        always_has_winners=setup.game.winners == Winners.SURVIVORS and not setup.game.earliest_win,
    )


def _other_changes(env: EnvSettings, setup: Setup) -> list[str]:
    """Return the settings and rules in effect that the user changed, and that the sentences do not tell."""
    alone = {"game": setup.game.name, "difficulty": env.difficulty}
    played = settings_in_effect(env.model_copy(update=alone), evaluation_maps=True)
    standard = settings_in_effect(env.model_copy(update=evaluation_env("pvp").model_dump() | alone), True)
    return [
        f"{name.rpartition('.')[2]} {value}"
        for name, value in played.items()
        if name not in _SETTINGS_IN_WORDS and value != standard.get(name)
    ]


def _count_endings(episodes: EpisodeTable, description: _Description) -> dict[str, int]:
    # In PvE each policy has episodes of its own. In PvP they all share them.
    episode_key = ["episode", "policy"] if episodes.facts.get("mode") == "pve" else ["episode"]
    rows = episodes.rows.filter(pl.col("episode_length").is_not_null()).unique(episode_key, maintain_order=True)

    counts = Counter[str]()
    for length, num_winners in rows.select("episode_length", "winners").iter_rows():
        is_at_horizon = length >= description.horizon
        if num_winners is None and description.phrases.won_early and not description.always_has_winners:
            # A game that is scored by tasks does not record its winners.
            counts["played to the horizon" if is_at_horizon else "ended before the horizon"] += 1
        else:
            has_winners = description.always_has_winners or bool(num_winners)
            counts[description.phrases.choose(has_winners, is_at_horizon)] += 1
    return dict(counts.most_common())
