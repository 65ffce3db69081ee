"""A picture of each of the ten games, as the yardstick tactician plays it, for docs/games.md.

python benchmarks/game_pictures.py [FOLDER]
"""

import sys
from collections.abc import Callable
from pathlib import Path

from agent_zoo.core.players.yardsticks import Yardstick
from analysis.viewer.scenes import AGENT_COLUMNS, NPC_COLUMNS, Scene, scenes_of
from analysis.viewer.stills import Painter
from curriculum_generation.curriculum import load_curriculum
from evaluation.replays.episode_recorder import ReplayRecorder
from nmmo_sim.game import DeathCause
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import WorldConfig


def column(scene: Scene, name: str) -> list[int]:
    return scene["agents"][AGENT_COLUMNS.index(name) :: len(AGENT_COLUMNS)]


def blows(scene: Scene) -> int:
    by_npcs = scene["npcs"][NPC_COLUMNS.index("target") :: len(NPC_COLUMNS)]
    return sum(map(bool, column(scene, "target") + by_npcs))


def fallen_with_kings(scene: Scene) -> int:
    return sum(death["cause"] == DeathCause.KING_DIED for death in scene["deaths"])


# For each game, the merit of a tick and its scene. The best is shown, and of equals the last.
MERITS: dict[str, Callable[[int, Scene], float]] = {
    "tasks": lambda tick, scene: tick <= 15,
    "survive": lambda tick, scene: 0,
    "team_tasks": lambda tick, scene: tick <= 12,
    "team_battle": lambda tick, scene: tick >= 600 and sum(target > 0 for target in column(scene, "target")),
    "protect_the_king": lambda tick, scene: fallen_with_kings(scene),
    "race_to_center": lambda tick, scene: 0,
    "king_of_the_hill": lambda tick, scene: bool(scene["holder"] and tick >= 45) * blows(scene),
    "sandwich": lambda tick, scene: tick <= 200 and blows(scene) * bool(scene["fog"]),
    "comm_together": lambda tick, scene: 0,
    "radio_raid": lambda tick, scene: blows(scene),
}
LEVELS = {"race_to_center": 64, "king_of_the_hill": 100, "sandwich": 8, "radio_raid": 20}


def draw(name: str, path: Path) -> None:
    env = EnvSettings(game=name, difficulty=LEVELS.get(name, "fixed"))
    rules = WorldConfig(load_curriculum("heldout").for_games(env).tasks, env)
    recording = ReplayRecorder({"tactician": Yardstick("tactician", 1)}, rules, "native", 1)
    setting, *scenes, ending = scenes_of(recording.tiles, recording.packets(), recording.metadata, name)
    tick = max(range(len(scenes)), key=lambda tick: (MERITS[name](tick, scenes[tick]), tick))
    deaths = [death for scene in scenes[: tick + 1] for death in scene["deaths"]]
    winners = ending["winners"] if tick == len(scenes) - 1 else ()
    Painter(setting).paint(tick, scenes[tick], deaths, winners).save(path, optimize=True)
    print(f"{path}: tick {tick} of {len(scenes) - 1}, {path.stat().st_size / 1000:.1f} KB")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "games"
    folder.mkdir(exist_ok=True)
    for game in MERITS:
        draw(game, folder / f"{game}.png")
