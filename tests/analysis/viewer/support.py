"""Recording small games, and working the viewer's page."""

from pathlib import Path

from playwright.sync_api import expect

from agent_zoo.core.players.yardsticks import Yardstick
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import metadata_path, write_metadata, write_replay
from nmmo_sim.own_games.loading import with_games_loaded
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import WorldConfig
from tests.helpers import HELDOUT

SMALL_GAME = {"num_agents": 16, "num_npcs": 20, "num_maps": 1, "max_episode_length": 60}


def record(name, yardsticks=("tactician",), seed=1, **env):
    """Record a small game among some yardsticks, and return the replay's path and its metadata."""
    players = {yardstick: Yardstick(yardstick, 0) for yardstick in yardsticks}
    settings = EnvSettings(**with_games_loaded(SMALL_GAME | env))
    return record_players(name, players, WorldConfig(HELDOUT.for_games(settings).tasks, settings), seed)


def record_players(name, players, world_config, seed=1):
    recorder = ReplayRecorder(players, world_config, "native", seed)
    path = Path(f"{name}.replay.lzma")
    write_replay(path, recorder.tiles, recorder.packets())
    write_metadata(metadata_path(path), recorder.metadata)
    return path, recorder.metadata


def go_to(page, tick):
    page.locator("#scrub").fill(str(tick))
    expect_tick(page, tick)


def expect_tick(page, tick):
    expect(page.locator("#tick")).to_contain_text(f"tick {tick} of")


def colour_at(page, x, y, canvas="map"):
    """Return the red, green and blue of a canvas's pixel, after the next frame."""
    script = """async ([id, x, y]) => {
      await new Promise(requestAnimationFrame);
      return [...byId(id).getContext("2d").getImageData(x, y, 1, 1).data];
    }"""
    return tuple(page.evaluate(script, [canvas, x, y])[:3])


def pixel_of(page, row, col):
    """Return the (x, y) on the map's canvas of the middle of a tile."""
    script = """([row, col]) => [
      (col + 0.5 - camera.x) * tileSize() + mapCanvas.width / 2,
      (row + 0.5 - camera.y) * tileSize() + mapCanvas.height / 2,
    ]"""
    return page.evaluate(script, [row, col])


def pixel_in_agent(page, agent):
    """Return an (x, y) on the map's canvas that has an agent's colour: inside its mark, and just below its number."""
    script = """(id) => {
      const { x, y } = pointOf(currentEntities().get(id));
      return [x, y + 0.72 * agentRadius()];
    }"""
    return page.evaluate(script, agent)
