"""Which replay `view` opens, and which metadata it accepts beside one."""

import os
import shutil
from pathlib import Path

import pytest

from analysis.viewer.scenes import scenes_of_replay
from evaluation.replays.replay_files import metadata_path
from nmmo_sim.games import GAMES
from tests.analysis.viewer.support import record

SHORT = {"num_agents": 8, "max_episode_length": 12}


def test_of_several_replays_the_newest_is_opened(succeeds, refuses):
    paths = [record(name, **SHORT)[0] for name in "abc"]
    for path, seconds in zip(paths, (100, 300, 200), strict=True):
        os.utime(path, (seconds, seconds))
    assert "newest of the 3" in succeeds("view", *paths, "--no-open")
    assert list(Path().glob("*.html")) == [Path("b.replay.html")]

    assert "with -o" in refuses("view", paths[0], "page.html")
    assert "no replay d.replay.lzma" in refuses("view", paths[0], "d.replay.lzma")


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"num_agents": 4}, "other agents"),
        ({"max_episode_length": 10}, "goes on after tick 10"),
        ({"max_episode_length": 14}, "ends on tick 12"),
        ({"yardsticks": ("forager", "tactician")}, "another player"),
        ({"rules": {"RESOURCE_DEPLETION_RATE": 100, "RESOURCE_STARVATION_RATE": 100}}, "on tick"),
        ({"seed": 2}, "other places"),
        ({"yardsticks": ("random",)}, "other places"),
        ({"game": "race_to_center"}, "other places"),
    ],
)
def test_another_episodes_metadata_is_refused(refuses, other, reason):
    path, _ = record("mine", **SHORT)
    other_path, _ = record("other", **SHORT | other)
    shutil.copy(metadata_path(other_path), metadata_path(path))

    output = refuses("view", path, "--no-open")
    assert "mine.metadata.json is not the metadata of mine.replay.lzma" in output
    assert reason in output
    assert not list(Path().glob("*.html"))


@pytest.mark.parametrize("game", GAMES)
def test_each_games_own_metadata_is_accepted_through_deaths_and_revivals(game):
    num_agents = 40 if game == "radio_raid" else 16
    path, metadata = record("own", ("random", "tactician"), game=game, num_agents=num_agents, num_npcs=256)
    _, *ticks, _ = scenes_of_replay(path)
    assert len(ticks) == metadata.tick + 1
