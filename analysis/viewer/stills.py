"""Painting one tick of a game as a picture, with the same signs as the viewer's page."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analysis.viewer.scenes import AGENT_COLUMNS, NPC_COLUMNS, Scene
from nmmo_sim.commentary.words import counted
from nmmo_sim.game import Material
from nmmo_sim.picture import CAUSE_COLOURS, FOG_COLOUR, NPC_COLOURS, PALETTE, TILE_COLOURS, rgb

Entity = dict[str, int]  # An agent's or an NPC's columns, by name.

# These lengths are in pixels.
_MAP_WIDTH = 528
_MIN_AGENT_RADIUS = 4
_MIN_NUMBERED_RADIUS = 6  # An agent of a team is large enough to bear its number.
_NUMBER_FONT_SIZE = 10
_FONT_SIZE = 12
_CAPTION_LINE_HEIGHT = 15
_CAPTION_LEFT_MARGIN = 6
_CAPTION_BOTTOM_MARGIN = 4
_CROWN = [(-6, 0), (-6, -8), (-3, -4), (0, -9), (3, -4), (6, -8), (6, 0)]  # Right and down from the top of a king.

_CAPTION_COLUMNS = 3
_MAX_CAPTION_PLAYERS = 16
_HEADLINE_LINES = 3
_HEADLINE_CHARACTER_WIDTH = 6  # This is a little more than the mean, in pixels.
_HARVESTABLE = [Material.FOILAGE, Material.ORE, Material.TREE, Material.CRYSTAL, Material.HERB, Material.FISH]

_DARK = TILE_COLOURS[Material.VOID]
_WHITE = "#ffffff"
_GOLD = "#ffe14d"
_ICE = "#bdf3ff"
_RED = "#ff4d4d"


def _make_palette() -> np.ndarray:
    """Return the colours of the materials, the NPCs and policies, the materials in fog, and the signs, in that order.

    One palette for all pictures keeps an animation small.
    """
    # The land is muted, so that small agents stand out.
    land = (PALETTE[: len(Material)] * 0.5 + PALETTE[Material.GRASS] * 0.35).astype(np.uint8)
    land[Material.VOID] = PALETTE[Material.VOID]
    entities = PALETTE[len(Material) :]
    fogged_land = (land * 0.45 + np.array(rgb(FOG_COLOUR)) * 0.55).astype(np.uint8)
    signs = np.array([rgb(colour) for colour in (*CAUSE_COLOURS.values(), _ICE)], np.uint8)
    return np.concatenate([land, entities, fogged_land, signs])


_PALETTE = _make_palette()
_FOG_OFFSET = len(PALETTE)  # Adding this to a material gives its index in fog.


class Painter:
    """A painter of the ticks of one game, which is made from the game's setting (see scenes.py).

    An agent has its team's colour and number, or its policy's colour in a game without teams.
    """

    def __init__(self, setting: Scene) -> None:
        self._setting = setting
        self._agents = setting["agents"]
        self._policies = setting["policies"]
        self._teams = setting["teams"]
        self._short_names = dict(zip(self._policies, setting["shortNames"], strict=True))
        self._tiles = np.array([[int(tile, 16) for tile in row] for row in setting["map"]], np.uint8)
        self._font = ImageFont.load_default(_FONT_SIZE)
        self._number_font = ImageFont.load_default(_NUMBER_FONT_SIZE)

        # Only one tile of the border is shown, on each side.
        side = len(self._tiles)
        border = setting["border"]
        self._shown = slice(max(border - 1, 0), min(side - border + 2, side))
        self._tile_size = max(_MAP_WIDTH // (self._shown.stop - self._shown.start), 1)
        self._agent_radius = max(self._tile_size // 2, _MIN_NUMBERED_RADIUS if self._teams else _MIN_AGENT_RADIUS)

    def paint(self, scenes: Sequence[Scene], deaths: Sequence[Any] = (), ending: Scene | None = None) -> Image.Image:
        """Return the picture of the last of a game's scenes so far, with a caption.

        `deaths` are marked with crosses. With an `ending`, the winners get rings and the caption gives the result.
        """
        scene = scenes[-1]
        winners = ending["winners"] if ending else ()
        ground = self._ground(scene)
        image = Image.fromarray(np.pad(ground, ((0, self._caption_height()), (0, 0))))
        image.putpalette(_PALETTE.tobytes())
        draw = ImageDraw.Draw(image)

        npcs = _entities_by_id(scene["npcs"], NPC_COLUMNS)
        agents = _entities_by_id(scene["agents"], AGENT_COLUMNS)
        living = {agent_id: agent for agent_id, agent in agents.items() if agent["health"]}
        self._spread_rivals(list(living.values()))

        facts = self._setting["facts"]
        if facts and facts["centre"] != "plain":
            self._draw_centre(draw, scene["holder"])
        for death in deaths:
            self._draw_cross(draw, death)
        self._draw_attacks(draw, npcs | living)
        for npc in npcs.values():
            colour = NPC_COLOURS.get(npc["kind"], _DARK)  # type: ignore[call-overload]
            draw.rectangle(self._box(npc, max(self._tile_size // 3, 1)), fill=colour)
        kings_last = sorted(living.values(), key=lambda agent: self._agents[agent["id"]]["king"])
        for agent in kings_last:
            if agent["id"] in winners:
                draw.ellipse(self._box(agent, self._agent_radius + 4), outline=_GOLD, width=2)
            self._draw_agent(draw, agent)

        headline = _result(ending) if ending and ending["reason"] else self._lead(scenes)
        self._draw_caption(draw, len(ground), image.width, f"Tick {len(scenes) - 1}. {headline}", list(living))
        return image

    def _spread_rivals(self, agents: list[Entity]) -> None:
        """Shift the rivals that share a tile into a ring around it, by the pixels `right` and `down`."""
        crowds: dict[tuple[int, int], dict[str, list[Entity]]] = defaultdict(lambda: defaultdict(list))
        for agent in agents:
            facts = self._agents[agent["id"]]
            crowds[agent["row"], agent["col"]][f"{facts['policy']} {facts['team']}"].append(agent)

        for groups in crowds.values():
            if len(groups) == 1:
                continue
            ring_radius = (self._agent_radius + 1) / math.sin(math.pi / len(groups))
            for place, group in enumerate(groups.values()):
                angle = 2 * math.pi * place / len(groups)
                for agent in group:
                    agent["right"] = round(-ring_radius * math.cos(angle))
                    agent["down"] = round(-ring_radius * math.sin(angle))

    def _ground(self, scene: Scene) -> np.ndarray:
        """Return the land with its fog, as an index of the palette for each pixel."""
        tiles = self._tiles.copy()
        flat_tiles = tiles.ravel()
        harvested = np.array(scene["harvested"], int) % tiles.size
        harvested = harvested[np.isin(flat_tiles[harvested], _HARVESTABLE)]
        flat_tiles[harvested] -= 1  # A harvested material turns into the one numbered just below it.

        side = len(tiles)
        positions = np.indices(tiles.shape)
        from_edge = np.minimum(positions, side - 1 - positions).min(axis=0)
        from_centre = abs(positions - side // 2).max(axis=0)
        is_fogged = (from_edge < len(scene["fog"])) & (from_centre > self._setting["safe"]) & (tiles != Material.VOID)
        tiles[is_fogged] += _FOG_OFFSET

        shown = tiles[self._shown, self._shown]
        return shown.repeat(self._tile_size, axis=0).repeat(self._tile_size, axis=1)

    def _draw_centre(self, draw: ImageDraw.ImageDraw, holder: int) -> None:
        """Draw a square around the goal, or around the hill in its holder's colour."""
        middle = len(self._tiles) // 2
        box = self._box({"row": middle, "col": middle}, max(3 * self._tile_size // 2, 7))
        draw.rectangle(box, outline=self._colour_of(holder) if holder else _WHITE, width=3)

    def _draw_cross(self, draw: ImageDraw.ImageDraw, death: Scene) -> None:
        left, top, right, bottom = self._box(death, self._agent_radius - 1)
        colour = CAUSE_COLOURS[death["cause"]]
        draw.line((left, top, right, bottom), fill=colour)
        draw.line((left, bottom, right, top), fill=colour)

    def _draw_attacks(self, draw: ImageDraw.ImageDraw, entities: dict[int, Entity]) -> None:
        """Draw a line from each attacker to its target: white from an agent, and red from an NPC."""
        for attacker in entities.values():
            target = entities.get(attacker["target"])
            if target:
                colour = _WHITE if attacker["id"] > 0 else _RED
                draw.line([self._pixel_of(attacker), self._pixel_of(target)], fill=colour)

    def _draw_agent(self, draw: ImageDraw.ImageDraw, agent: Entity) -> None:
        """Draw a recon as a diamond and any other agent as a disc, in a square if frozen, with a crown if a king."""
        facts = self._agents[agent["id"]]
        colour = self._colour_of(agent["id"])
        radius = self._agent_radius
        x, y = self._pixel_of(agent)
        if facts["recon"]:
            reach = radius + 3
            diamond = [(x - reach, y), (x, y - reach), (x + reach, y), (x, y + reach)]
            draw.polygon(diamond, fill=colour, outline=_DARK)
        else:
            if agent["freeze"]:
                draw.rectangle(self._box(agent, radius + 2), outline=_ICE)
            draw.ellipse(self._box(agent, radius), fill=colour, outline=_DARK)

        if facts["team"] is not None:
            draw.text((x + 1, y), str(facts["team"]), _text_colour_on(colour), self._number_font, anchor="mm")
        if facts["king"]:
            crown = [(x + right, y - radius + down) for right, down in _CROWN]
            draw.polygon(crown, fill=_GOLD, outline=_DARK)

    def _lead(self, scenes: Sequence[Scene]) -> str:
        """Return who leads after some scenes, or nothing if all are level or the game has no standings."""
        standings: dict[int, Any] = {}
        for scene in scenes:
            standings |= scene["standings"]
        leaders = [number for number, (rank, _, _) in standings.items() if rank == 1]
        if len(leaders) == len(standings):
            return ""
        if len(leaders) > 1:
            return f"{counted(len(leaders), 'team' if self._teams else 'agent')} share the lead."

        [leader] = leaders
        if self._teams:
            name = f"Team {leader}"
            policy = next(facts["policy"] for facts in self._agents.values() if facts["team"] == leader)
        else:
            name = f"Agent {leader + 1}"
            policy = self._agents[leader + 1]["policy"]
        _, _, text = standings[leader]
        return f"{name} ({self._short_names[policy]}) leads: {text}."

    def _draw_caption(self, draw: ImageDraw.ImageDraw, top: int, width: int, headline: str, living: list[int]) -> None:
        """Write a headline below the map, and below that each player's living agents, and its teams if it has any."""
        characters = (width - _CAPTION_LEFT_MARGIN) // _HEADLINE_CHARACTER_WIDTH
        for line, text in enumerate(textwrap.wrap(headline, characters, max_lines=_HEADLINE_LINES, placeholder="…")):
            draw.text((_CAPTION_LEFT_MARGIN, top + line * _CAPTION_LINE_HEIGHT), text, _GOLD, self._font)

        survivors = Counter(self._agents[agent]["policy"] for agent in living)
        for index, policy in enumerate(self._policies[:_MAX_CAPTION_PLAYERS]):
            text = f"{self._short_names[policy]}: {survivors[policy]} alive"
            teams = sorted({facts["team"] for facts in self._agents.values() if facts["policy"] == policy} - {None})
            if teams and len(self._policies) > 1:
                text += f", in team{'s' * (len(teams) > 1)} {', '.join(map(str, teams))}"
            colour = _WHITE if teams else self._setting["colours"]["policy"][index]
            line, column = divmod(index, self._caption_columns())
            left = _CAPTION_LEFT_MARGIN + column * width // self._caption_columns()
            draw.text((left, top + (_HEADLINE_LINES + line) * _CAPTION_LINE_HEIGHT), text, colour, self._font)

    def _caption_columns(self) -> int:
        """Return how many players a line of the caption has room for. A list of teams needs a whole line."""
        return 1 if self._teams else _CAPTION_COLUMNS

    def _caption_height(self) -> int:
        player_lines = math.ceil(min(len(self._policies), _MAX_CAPTION_PLAYERS) / self._caption_columns())
        return (_HEADLINE_LINES + player_lines) * _CAPTION_LINE_HEIGHT + _CAPTION_BOTTOM_MARGIN

    def _colour_of(self, agent: int) -> str:
        facts = self._agents[agent]
        colours = self._setting["colours"]
        if facts["team"] is None:
            return colours["policy"][self._policies.index(facts["policy"])]
        return colours["team"][self._teams.index(facts["team"])]

    def _pixel_of(self, entity: Entity) -> tuple[int, int]:
        """Return the (x, y) of the middle of an entity's tile, or of its place in a ring around that."""
        x = (entity["col"] - self._shown.start) * self._tile_size + self._tile_size // 2
        y = (entity["row"] - self._shown.start) * self._tile_size + self._tile_size // 2
        return x + entity.get("right", 0), y + entity.get("down", 0)

    def _box(self, entity: Entity, radius: int) -> tuple[int, int, int, int]:
        """Return the left, top, right and bottom of a square around an entity."""
        x, y = self._pixel_of(entity)
        return x - radius, y - radius, x + radius, y + radius


def _result(ending: Scene) -> str:
    return f"{ending['verdict']} {ending['reason']}".strip()


def _text_colour_on(background: str) -> str:
    red, green, blue = rgb(background)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return _DARK if luma > 120 else _WHITE


def _entities_by_id(numbers: list[int], columns: Sequence[str]) -> dict[int, Entity]:
    """Unpack one of a scene's flat lists."""
    rows = np.reshape(numbers, (-1, len(columns))).tolist()
    entities = [dict(zip(columns, row, strict=True)) for row in rows]
    return {entity["id"]: entity for entity in entities}
