"""Writing result files of a game that is played to win, with chosen winners."""

from pathlib import Path

import numpy as np

from evaluation.formats.episode_files import EpisodeTable, episode_rows
from evaluation.formats.life_records import CAUSES, LIFE
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import write_results
from evaluation.protocol.scoring import UNSCORED
from nmmo_sim.settings import EnvSettings

TEAM_SIZE = 2


def write_wins(winners, policies, owners, folder=".", mode="pvp", num_teams=None):
    """Write the results of a made-up team battle.

    Args:
        winners: Each episode's winning teams.
        policies: The policies' names.
        owners: The index of the policy that holds each team.
        num_teams: The number of all teams, if an opponent whose lives are not recorded holds some.
    """
    lives = np.zeros((len(winners), len(owners), TEAM_SIZE), LIFE)
    lives["episode"], lives["team"], _ = np.indices(lives.shape)
    lives["player"] = np.array(owners)[:, None]
    lives["lifespan"] = 10
    lives["episode_length"] = 20
    for episode, winning_teams in enumerate(winners):
        lives["won"][episode] = np.isin(lives["team"][episode], winning_teams)
        lives["winners"][episode] = len(winning_teams)

    hashes = dict.fromkeys(policies, "")
    rows = episode_rows(lives.ravel(), 1, hashes, ["TeamBattle"], CAUSES, is_contest=True)
    provenance = Provenance.of(mode, hashes, [], EnvSettings(game="team_battle"))
    facts = {"scored_by": "wins", "game": "team_battle", "teams": num_teams or len(owners), "team_size": TEAM_SIZE}
    episodes = EpisodeTable(rows, {"TeamBattle": UNSCORED}, facts, provenance)
    write_results(Path(folder, f"eval_{mode}-battle_1.json"), episodes)
