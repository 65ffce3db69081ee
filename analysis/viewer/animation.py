"""A short GIF of a game."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analysis.drawing import shortened
from analysis.viewer.scenes import Scene
from nmmo_common.files import replacing
from nmmo_sim.game import Material
from nmmo_sim.picture import NPC_COLOURS, PALETTE, POLICY_COLOURS, TILE_COLOURS, indexed_picture

GIF_TICKS, _EVERY, _MILLISECONDS, _LINE = 240, 2, 90, 15
_FIRST_POLICY = len(TILE_COLOURS) + len(NPC_COLOURS)
_HARVESTABLE = [Material.FOILAGE, Material.ORE, Material.TREE, Material.CRYSTAL, Material.HERB, Material.FISH]


def _frame(setting: Scene, tiles: np.ndarray, tick: int, scene: Scene) -> Image.Image:
    now, harvested = tiles.copy(), np.array(scene["harvested"], int) % tiles.size
    now.ravel()[harvested] -= np.isin(tiles.ravel()[harvested], _HARVESTABLE)
    agents, npcs, policies = (
        np.reshape(scene["agents"], (-1, 8)),
        np.reshape(scene["npcs"], (-1, 6)),
        setting["policies"],
    )
    policy_of = {agent: policies.index(facts["policy"]) for agent, facts in setting["agents"].items()}
    living = np.array([(row, col, policy_of.get(who, 0)) for who, row, col, health in agents[:, :4].tolist() if health])
    picture = indexed_picture(now, npcs[:, 1:4].astype(int), living.reshape(-1, 3).astype(int), setting["border"])

    shown = policies[: len(POLICY_COLOURS)]
    image = Image.fromarray(np.pad(picture, ((0, _LINE * (len(shown) // 3 + 1) + 4), (0, 0))))
    image.putpalette(PALETTE.tobytes())
    draw, counts = ImageDraw.Draw(image), np.bincount(living.reshape(-1, 3)[:, 2].astype(int), minlength=len(shown))
    labels = [(f"tick {tick}", len(TILE_COLOURS))]
    labels += [(f"{shortened(name, 22)}: {counts[i]}", _FIRST_POLICY + i) for i, name in enumerate(shown)]
    for place, (text, colour) in enumerate(labels):
        corner = (6 + place % 3 * image.width // 3, len(picture) + place // 3 * _LINE)
        draw.text(corner, text, colour, ImageFont.load_default(12))
    return image


def write_gif(path: Path, scenes: Iterator[Scene]) -> None:
    """Every other one of the first GIF_TICKS ticks."""
    setting = next(scenes)
    tiles = np.array([[int(tile, 16) for tile in row] for row in setting["map"]])
    first, *rest = (_frame(setting, tiles, *moment) for moment in islice(enumerate(scenes), 0, GIF_TICKS + 1, _EVERY))
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=_MILLISECONDS, loop=0)
