"""Why an episode ended as it did: in full for one that was watched, and as a phrase for those of an evaluation."""

from typing import NamedTuple

import numpy as np

from nmmo_sim.commentary.episode import Episode
from nmmo_sim.commentary.words import counted, deed_in_words, is_only_survival, listed, rule_name, side_of
from nmmo_sim.games.definition import Game, Score, Winners
from nmmo_sim.own_games.calls import own_reason

_MAX_NAMED = 6  # More winners than this are only counted.


def reason_of(episode: Episode) -> str:
    """Return who won an episode that is over and why, or why nobody did, in a sentence or two.

    Example:
        "Team 3 won on tick 212, as the last team alive."
    """
    if episode.game.reason:
        own = own_reason(episode.setup, episode.frame, episode.winning_teams)
        if own:
            return own
    if not episode.winning_teams:
        return _why_nobody_won(episode)
    sentence = f"{_winners_in_words(episode)} won on tick {episode.tick:,}, {_how_they_won(episode)}."
    return sentence + _score_in_words(episode)


def _winners_in_words(episode: Episode) -> str:
    """Return the subject of a sentence, such as "Team 3" or "Agents 4 and 17". Survivors win as agents."""
    game = episode.game
    are_teams = game.teams and game.winners != Winners.SURVIVORS
    noun = "team" if are_teams else "agent"
    numbers = episode.winning_teams if are_teams else episode.winner_ids
    if len(numbers) > _MAX_NAMED:
        subject = counted(len(numbers), noun)
    else:
        subject = f"{noun.title()}{'s' if len(numbers) > 1 else ''} {listed([str(number) for number in numbers])}"
    if are_teams or not game.teams:
        return subject
    teams = episode.winning_teams
    return f"{subject} of team {teams[0]}" if len(teams) == 1 else f"{subject} of {len(teams)} teams"


def _how_they_won(episode: Episode) -> str:
    """Return the end of a sentence. The cases are in the order in which `judge_winners` tries them."""
    game = episode.game
    side = side_of(game)
    winners = episode.winning_teams
    living_teams = np.flatnonzero(episode.num_alive).tolist()
    if callable(game.winners):
        return f"as decided by {rule_name(game)}"
    if game.winners == Winners.SURVIVORS:
        if not living_teams:
            return "as the last to die"
        return "as the last agent alive" if len(episode.winner_ids) == 1 else "by living to the horizon"
    if game.winners == Winners.LAST_TEAM and living_teams == winners[:1]:
        return f"as the last {side} alive"
    if episode.had_finished[winners].all():
        return f"as the first to {deed_in_words(game, episode.level)}"
    if episode.tick < episode.horizon:
        return f"by having the hill as the last {side} alive"
    [holder] = winners
    if holder in living_teams:
        return "by having the hill at the horizon"
    out_since = episode.out_since[holder]
    return f"by having the hill at the horizon: it had been out since tick {out_since:,}, but nobody took the hill"


def _score_in_words(episode: Episode) -> str:
    """Return a sentence that explains the winning score, unless that is always the same."""
    score = episode.frame.worlds["score"][0]
    time_left = f"the time left ({1 - episode.tick / episode.horizon:.0%})"
    if episode.game.score == Score.SPEED:
        return f" The score, {score:.2f}, is {time_left}."
    if episode.game.score == Score.SPEED_AND_LIVES:
        num_alive = sum(episode.is_alive(agent) for agent in episode.winner_ids)
        lives = f"the winners alive ({num_alive} of {len(episode.winner_ids)})"
        return f" The score, {score:.2f}, is the mean of {time_left} and {lives}."
    return ""


def _why_nobody_won(episode: Episode) -> str:
    game = episode.game
    side = side_of(game)
    at_horizon = f"the horizon, tick {episode.tick:,}"
    is_at_horizon = episode.tick >= episode.horizon
    num_living_teams = int(np.count_nonzero(episode.num_alive))
    all_dead = f"{'all but the recons were' if num_living_teams else 'every agent was'} dead by tick {episode.tick:,}"

    if game.winners == Winners.NONE:
        ending = f"The episode reached {at_horizon}." if is_at_horizon else f"{all_dead.capitalize()}."
        num_done = np.count_nonzero(episode.progress >= 1)
        return f"{ending} {num_done} of {counted(len(episode.teams), side)} completed their task."

    if episode.tick < game.earliest_win:
        ending = f"the episode reached {at_horizon}" if is_at_horizon else all_dead
        return f"Nobody won: {ending}, and the game cannot be won before tick {game.earliest_win:,}."
    if not is_at_horizon or not num_living_teams:
        return f"Nobody won: {all_dead}."
    if callable(game.winners):
        return f"Nobody won: {rule_name(game)} had named no winner by {at_horizon}."
    if game.winners == Winners.LAST_TEAM:
        return f"Nobody won: {counted(num_living_teams, side)} were still alive at {at_horizon}."
    if game.winners == Winners.HOLDERS:
        return f"Nobody won: no {side} had seized the hill by {at_horizon}."
    return f"Nobody won: no {side} managed to {deed_in_words(game, episode.level)} before {at_horizon}."


class EndingPhrases(NamedTuple):
    """The words for an episode of a game, by what a result file tells of it: its length, and whether anybody won."""

    won_early: str
    won_at_horizon: str
    undecided_early: str
    undecided_at_horizon: str

    def choose(self, has_winners: bool, is_at_horizon: bool) -> str:
        if has_winners:
            return self.won_at_horizon if is_at_horizon else self.won_early
        return self.undecided_at_horizon if is_at_horizon else self.undecided_early


def ending_phrases(game: Game) -> EndingPhrases:
    """Return the phrases by which a game's episodes are counted, such as "won by the last team alive"."""
    side = side_of(game)
    died_out = "undecided, with nobody left alive" if not game.recons else "undecided, with only recons left"
    undecided = "undecided at the horizon"
    match game.winners:
        case Winners.NONE:
            return EndingPhrases("", "", "ended with nobody left alive", "played to the horizon")
        case Winners.SURVIVORS:
            return EndingPhrases(
                "won by the last agent alive", "won by all who reached the horizon", died_out, undecided
            )
        case Winners.HOLDERS:
            early = f"won by holding the hill for long enough, or as the last {side} alive"
            return EndingPhrases(early, "won by having the hill at the horizon", died_out, undecided)
        case Winners.LAST_TEAM:
            won = f"won by the last {side} alive" + ("" if is_only_survival(game) else ", or by completing the goal")
        case Winners.FIRST_DONE:
            won = "won by completing the goal first"
        case _:
            won = f"won as decided by {rule_name(game)}"
    return EndingPhrases(won, won, died_out, undecided)
