"""Games that combine the fields of `Game` in ways that no built-in game does."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from nmmo_sim.games import GAMES
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Predicate
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig
from tests.helpers import drive


def progress_in(game, **env):
    worlds = make_worlds(WorldConfig([], EnvSettings(game=game, num_maps=2, num_agents=64, **env)), 1)
    return np.concatenate([frame.agents["progress"] for frame in drive(worlds, 1, ticks=80, driver="tactician")])


@pytest.mark.parametrize(("game", "first_level"), [("king_of_the_hill", 10), ("radio_raid", 5)])
def test_a_game_without_levels_takes_the_number_in_its_goal(monkeypatch, game, first_level):
    monkeypatch.setitem(GAMES, "plain", replace(GAMES[game], name="plain", difficulty=None))
    progress = progress_in("plain")
    assert progress.max() > 0
    np.testing.assert_array_equal(progress, progress_in(game, difficulty=first_level))


def test_two_games_of_one_class_with_different_goals_cannot_be_mixed(monkeypatch):
    brief = replace(GAMES["survive"], name="brief", goal=Predicate("TickGE", {"num_tick": 5}))
    monkeypatch.setitem(GAMES, "brief", brief)
    assert progress_in("brief").max() == 1
    with pytest.raises(ValidationError, match="survive and brief have different goals"):
        EnvSettings(game="survive,brief")
