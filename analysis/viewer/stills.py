"""One tick of a game as a picture, with the same signs as the page."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analysis.figures.style import shortened
from analysis.viewer.scenes import AGENT_COLUMNS, NPC_COLUMNS, Scene
from nmmo_sim.game import Material
from nmmo_sim.picture import CAUSE_COLOURS, FOG_COLOUR, NPC_COLOURS, PALETTE, POLICY_COLOURS, TILE_COLOURS, rgb

_WIDTH, _LINE, _COLUMNS = 528, 15, 3  # the first two in pixels
_HARVESTABLE = [Material.FOILAGE, Material.ORE, Material.TREE, Material.CRYSTAL, Material.HERB, Material.FISH]
_DARK, _WHITE, _GOLD, _ICE, _RED = TILE_COLOURS[Material.VOID], "#ffffff", "#ffe14d", "#bdf3ff", "#ff4d4d"
_FIRST_FOGGED = len(PALETTE)
# One palette for all pictures keeps an animation small. The land is muted, so that small agents stand out.
_LAND = (PALETTE[: len(Material)] * 0.5 + PALETTE[Material.GRASS] * 0.35).astype(np.uint8)
_LAND[Material.VOID] = PALETTE[Material.VOID]
_FOGGED = (_LAND * 0.45 + np.array(rgb(FOG_COLOUR)) * 0.55).astype(np.uint8)
_SIGNS = np.array([rgb(colour) for colour in (*CAUSE_COLOURS.values(), _ICE)], np.uint8)
_PALETTE = np.concatenate([_LAND, PALETTE[len(Material) :], _FOGGED, _SIGNS])


def _rows(numbers: list[int], columns: Sequence[str]) -> dict[int, dict[str, int]]:
    return {row[0]: dict(zip(columns, row, strict=True)) for row in np.reshape(numbers, (-1, len(columns))).tolist()}


class Painter:
    """Agents have their policy's colour, or their team's if one policy plays all the teams."""

    def __init__(self, setting: Scene) -> None:
        self._setting, self._agents = setting, setting["agents"]
        self._tiles = np.array([[int(tile, 16) for tile in row] for row in setting["map"]], np.uint8)
        side, border = len(self._tiles), setting["border"]
        self._shown = slice(max(border - 1, 0), side - border + 2)
        self._scale = max(_WIDTH // len(range(side)[self._shown]), 1)
        self._radius = max(self._scale // 2, 4)  # of an agent
        self._by_team = bool(setting["teams"]) and len(setting["policies"]) == 1
        self._font = ImageFont.load_default(12)

    def _colour(self, agent: int) -> str:
        facts = self._agents[agent]
        index = facts["team"] if self._by_team else self._setting["policies"].index(facts["policy"])
        return POLICY_COLOURS[index % len(POLICY_COLOURS)]

    def _ground(self, scene: Scene) -> np.ndarray:
        tiles, harvested = self._tiles.copy(), np.array(scene["harvested"], int) % self._tiles.size
        tiles.ravel()[harvested] -= np.isin(tiles.ravel()[harvested], _HARVESTABLE)
        places, side = np.indices(tiles.shape), len(tiles)
        fogged = np.minimum(places, side - 1 - places).min(axis=0) < len(scene["fog"])
        fogged &= (abs(places - side // 2).max(axis=0) > self._setting["safe"]) & (tiles != Material.VOID)
        tiles[fogged] += _FIRST_FOGGED
        return tiles[self._shown, self._shown].repeat(self._scale, 0).repeat(self._scale, 1)

    def _centre(self, entity: dict[str, int]) -> tuple[int, int]:
        x, y = ((entity[axis] - self._shown.start) * self._scale + self._scale // 2 for axis in ("col", "row"))
        return x, y

    def _box(self, entity: dict[str, int], radius: int) -> tuple[int, int, int, int]:
        x, y = self._centre(entity)
        return x - radius, y - radius, x + radius, y + radius

    def _draw_agent(self, draw: ImageDraw.ImageDraw, agent: dict[str, int]) -> None:
        facts, colour, radius = self._agents[agent["id"]], self._colour(agent["id"]), self._radius
        x, y = self._centre(agent)
        if facts["recon"]:
            far = radius + 3
            draw.polygon([(x - far, y), (x, y - far), (x + far, y), (x, y + far)], colour, _WHITE)
            return
        if agent["freeze"]:
            draw.rectangle(self._box(agent, radius + 2), outline=_ICE)
        draw.ellipse(self._box(agent, radius), colour, _DARK)
        if facts["king"]:
            crown = [(-6, 0), (-6, -8), (-3, -4), (0, -9), (3, -4), (6, -8), (6, 0)]
            draw.polygon([(x + right, y - radius + down) for right, down in crown], _GOLD, _DARK)

    def _caption(self, tick: int, scene: Scene, living: list[int], winners: Sequence[int]) -> list[tuple[str, str]]:
        def side_of(agent: int) -> str:
            team = self._agents[agent]["team"]
            return f"agent {agent}" if team is None else f"team {team}"

        labels = [(f"tick {tick}", _WHITE)]
        counts = Counter(self._agents[agent]["policy"] for agent in living)
        for name, colour in zip(self._setting["policies"], POLICY_COLOURS, strict=False):
            labels.append((f"{shortened(name, 22)}: {counts[name]}", _WHITE if self._by_team else colour))
        if winners:
            sides = set(map(side_of, winners))
            labels.append((f"{min(sides)} wins" if len(sides) == 1 else f"{len(winners)} agents win", _GOLD))
        elif scene["holder"]:
            labels.append((f"{side_of(scene['holder'])} holds the hill", self._colour(scene["holder"])))
        return labels

    def paint(self, tick: int, scene: Scene, deaths: Sequence[Any] = (), winners: Sequence[int] = ()) -> Image.Image:
        """`deaths` are marked with crosses, and `winners` with rings."""
        ground, lines = self._ground(scene), (min(len(self._setting["policies"]), len(POLICY_COLOURS)) + 1) // _COLUMNS
        image = Image.fromarray(np.pad(ground, ((0, _LINE * (lines + 1) + 4), (0, 0))))
        image.putpalette(_PALETTE.tobytes())
        draw, npcs = ImageDraw.Draw(image), _rows(scene["npcs"], NPC_COLUMNS)
        agents = {who: agent for who, agent in _rows(scene["agents"], AGENT_COLUMNS).items() if agent["health"]}
        if (self._setting["facts"] or {}).get("centre", "plain") != "plain":
            middle = dict.fromkeys(("row", "col"), len(self._tiles) // 2)
            colour = self._colour(scene["holder"]) if scene["holder"] else _WHITE
            draw.rectangle(self._box(middle, max(3 * self._scale // 2, 7)), outline=colour, width=3)
        for death in deaths:
            left, top, right, bottom = self._box(death, self._radius - 1)
            for line in ((left, top, right, bottom), (left, bottom, right, top)):
                draw.line(line, CAUSE_COLOURS[death["cause"]])
        for entity in (everyone := npcs | agents).values():
            if victim := everyone.get(entity["target"]):
                draw.line([self._centre(entity), self._centre(victim)], _WHITE if entity["id"] > 0 else _RED)
        for npc in npcs.values():
            draw.rectangle(self._box(npc, max(self._scale // 3, 1)), NPC_COLOURS.get(npc["kind"], _DARK))  # type: ignore[call-overload]
        for agent in sorted(agents.values(), key=lambda agent: self._agents[agent["id"]]["king"]):
            if agent["id"] in winners:
                draw.ellipse(self._box(agent, self._radius + 4), outline=_GOLD, width=2)
            self._draw_agent(draw, agent)
        for place, (text, colour) in enumerate(self._caption(tick, scene, list(agents), winners)):
            corner = (6 + place % _COLUMNS * image.width // _COLUMNS, len(ground) + place // _COLUMNS * _LINE)
            draw.text(corner, text, colour, self._font)
        return image
