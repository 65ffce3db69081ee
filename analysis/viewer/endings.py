"""The last message of a game's stream, which says who won and why."""

from collections import Counter
from typing import Any

from evaluation.replays.replay_files import ReplayMetadata
from nmmo_sim.commentary.words import counted, listed

_MAX_NAMED = 4  # More winners than this are only counted.


def ending_of(metadata: ReplayMetadata) -> dict[str, Any]:
    """Return the winners' ids and score, a `verdict` on the players, and the game's `reason` for ending as it did.

    Either sentence is empty if there is nothing to say.
    """
    return {
        "winners": metadata.winners,
        "score": metadata.score,
        "verdict": _verdict(metadata),
        "reason": metadata.reason or _bare_result(metadata),
    }


def _verdict(metadata: ReplayMetadata) -> str:
    """Return which of several players won. A game's own reason knows only of teams and agents."""
    players = {agent.policy for agent in metadata.agents.values()}
    winners_by_player = Counter(metadata.agents[agent].policy for agent in metadata.winners)
    if len(players) == 1 or not winners_by_player:
        return ""
    if len(winners_by_player) == 1:
        return f"{listed(list(winners_by_player))} wins."
    if len(winners_by_player) > _MAX_NAMED:
        return f"{len(winners_by_player)} players share the win."
    shares = [f"{player} ({counted(count, 'agent')})" for player, count in winners_by_player.most_common()]
    return f"{listed(shares)} share the win."


def _bare_result(metadata: ReplayMetadata) -> str:
    """Return what metadata of version 2 tells of the result, which is who won but not why. Version 1 tells nothing."""
    if metadata.game is None:
        return ""
    if not metadata.game.has_winners:
        return f"The episode ended on tick {metadata.tick:,}."
    if not metadata.winners:
        return f"Nobody had won by tick {metadata.tick:,}, when the episode ended."

    teams = {metadata.agents[agent].team for agent in metadata.winners}
    if len(teams) == 1 and None not in teams:
        winners = f"Team {teams.pop()}"
    elif len(metadata.winners) == 1:
        winners = f"Agent {metadata.winners[0]}"
    else:
        winners = counted(len(metadata.winners), "agent")
    return f"{winners} won on tick {metadata.tick:,}, with a score of {metadata.score:.2f}."
