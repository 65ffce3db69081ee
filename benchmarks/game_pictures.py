"""Draw a picture of each of the ten games for the docs, as the yardstick tactician plays it.

python benchmarks/game_pictures.py [FOLDER]
"""

import argparse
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

DEFAULT_FOLDER = Path(__file__).parents[1] / "docs" / "games"


def targets(flat_table: list[int], columns: tuple[str, ...]) -> list[int]:
    """Return whom each agent or NPC of a scene attacks: an agent's id, an NPC's negative id, or 0."""
    return flat_table[columns.index("target") :: len(columns)]


def num_attacks(scene: Scene) -> int:
    all_targets = targets(scene["agents"], AGENT_COLUMNS) + targets(scene["npcs"], NPC_COLUMNS)
    return sum(1 for target in all_targets if target != 0)


def num_attacks_between_agents(scene: Scene) -> int:
    return sum(1 for target in targets(scene["agents"], AGENT_COLUMNS) if target > 0)


def num_fallen_with_kings(scene: Scene) -> int:
    return sum(1 for death in scene["deaths"] if death["cause"] == DeathCause.KING_DIED)


def last_tick(tick: int, scene: Scene) -> int:
    return tick


# For each game, how well a tick and its scene would show it. The best is drawn, and of equals the last.
MERITS: dict[str, Callable[[int, Scene], float]] = {
    "tasks": lambda tick, scene: tick <= 15,
    "survive": last_tick,
    "team_tasks": lambda tick, scene: tick <= 12,
    "team_battle": lambda tick, scene: num_attacks_between_agents(scene) if tick >= 600 else 0,
    "protect_the_king": lambda tick, scene: num_fallen_with_kings(scene),
    "race_to_center": last_tick,
    "king_of_the_hill": lambda tick, scene: num_attacks(scene) if scene["holder"] and tick >= 45 else 0,
    "sandwich": lambda tick, scene: num_attacks(scene) if scene["fog"] and tick <= 200 else 0,
    "comm_together": last_tick,
    "radio_raid": lambda tick, scene: num_attacks(scene),
}
DIFFICULTIES = {"race_to_center": 64, "king_of_the_hill": 100, "sandwich": 8, "radio_raid": 20}


def draw(game: str, path: Path) -> None:
    env = EnvSettings(game=game, difficulty=DIFFICULTIES.get(game, "fixed"))
    world_config = WorldConfig(load_curriculum("heldout").for_games(env).tasks, env)
    recorder = ReplayRecorder({"tactician": Yardstick("tactician", 1)}, world_config, "native", seed=1)
    setting, *scenes, ending = scenes_of(recorder.tiles, recorder.packets(), recorder.metadata, game)

    merit = MERITS[game]
    _, tick = max((merit(tick, scene), tick) for tick, scene in enumerate(scenes))
    final_tick = len(scenes) - 1
    deaths_so_far = [death for scene in scenes[: tick + 1] for death in scene["deaths"]]
    picture = Painter(setting).paint(scenes[: tick + 1], deaths_so_far, ending if tick == final_tick else None)
    picture.save(path, optimize=True)
    print(f"{path}: tick {tick} of {final_tick}, {path.stat().st_size / 1000:.1f} KB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=DEFAULT_FOLDER, help="where the pictures go")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    for game in MERITS:
        draw(game, options.folder / f"{game}.png")


if __name__ == "__main__":
    main()
