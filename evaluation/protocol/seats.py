"""`--seats`: a chosen number of seats for each player, as when one policy is scored among 127 strangers.

Scoring a policy both in the minority and in the majority is the protocol of Leibo et al. (2021), "Scalable Evaluation
of Multi-Agent Reinforcement Learning with Melting Pot".
"""

import hashlib
import json
from collections.abc import Mapping

from evaluation.settings import EvaluationMode
from nmmo_common.errors import UserError
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import EnvSettings

Seats = Mapping[str, int]  # how many agents each player controls in every episode, by its name in the results

SEATS_MARK = "-seats-"  # In the name of a result file, a hash of the seating follows this.


def parse_seats(text: str) -> dict[str, int]:
    """Read the value of the flag, such as "adept=1,tactician=127"."""
    seats = {}
    for entry in text.split(","):
        name, _, count = (part.strip() for part in entry.rpartition("="))
        if not name or not count.isdecimal() or len(count) > 9:
            raise UserError(f"--seats has {entry!r}. Each entry should be NAME=NUMBER, as in adept=1,tactician=127.")
        if name in seats:
            raise UserError(f"--seats names {name} twice. Give it one number.")
        seats[name] = int(count)
    return seats


def describe_seats(seats: Seats) -> str:
    """Return a seating as the flag gives it."""
    return ",".join(f"{name}={count}" for name, count in seats.items())


def mark_of_seats(seats: Seats) -> str:
    """Return the part of a result file's name that marks a seating, such as "-seats-4be1c0"."""
    digest = hashlib.sha256(json.dumps(dict(seats), sort_keys=True).encode()).hexdigest()
    return SEATS_MARK + digest[:6]


def check_seats(seats: Seats, mode: EvaluationMode, env: EnvSettings) -> None:
    """Refuse a seating that does not give every agent of every game to one player, a whole team at a time."""
    if mode != "pvp":
        raise UserError("--seats is for pvp, where the players share the seats. Use pvp, or leave it out.")
    for name, count in seats.items():
        if count < 1:
            raise UserError(f"--seats gives {name} {count} seats. Give it at least 1, or leave it out.")
    total = sum(seats.values())
    if total != env.num_agents:
        raise UserError(f"--seats gives out {total} seats, and a world has {env.num_agents}. Make the two equal.")
    for setup in env.setups:
        _check_whole_teams(seats, setup)


def _check_whole_teams(seats: Seats, setup: Setup) -> None:
    game = setup.game.name
    team_sizes = {len(team) for team in setup.teams}
    if len(team_sizes) > 1:
        raise UserError(
            f"--seats needs teams of one size, and those of {game} have {min(team_sizes)} to {max(team_sizes)} agents. "
            f"Make env.num_agents a multiple of {setup.num_teams}."
        )
    [team_size] = team_sizes
    for name, count in seats.items():
        if count % team_size:
            raise UserError(
                f"--seats gives {name} {count}, which would split a team of {game}. Give it a multiple of {team_size}."
            )
