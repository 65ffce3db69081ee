"""A picture of a world from above, and the colours of its land, its NPCs and its deaths."""

import numpy as np

from nmmo_sim.colours import COLOURS
from nmmo_sim.game import DeathCause, Material, NpcType

TILE_COLOURS = {
    Material.VOID: "#14161a",
    Material.WATER: "#2f5f8f",
    Material.GRASS: "#4d6647",
    Material.SCRUB: "#56603f",
    Material.FOILAGE: "#3c8046",
    Material.STONE: "#45474d",
    Material.SLAG: "#5e5850",
    Material.ORE: "#a2764d",
    Material.STUMP: "#5a5038",
    Material.TREE: "#1e4a2b",
    Material.FRAGMENT: "#5c5a6b",
    Material.CRYSTAL: "#8b7cba",
    Material.WEEDS: "#5d6b4b",
    Material.HERB: "#9fb45a",
    Material.OCEAN: "#2b5782",
    Material.FISH: "#55a5c4",
}
NPC_COLOURS = {NpcType.PASSIVE: "#c9c9c0", NpcType.NEUTRAL: "#8f8468", NpcType.AGGRESSIVE: "#000000"}
POLICY_COLOURS = tuple(colour.on_map for colour in COLOURS)
CAUSE_COLOURS = {
    DeathCause.NONE: "#a9aeb8",
    DeathCause.AGENT: "#ff4d4d",
    DeathCause.NPC: "#ffa24d",
    DeathCause.FOG: "#e08cff",
    DeathCause.HUNGER: "#b6e85a",
    DeathCause.THIRST: "#63c7ff",
    DeathCause.HUNGER_AND_THIRST: "#5ff0d0",
    DeathCause.KING_DIED: "#ffe14d",
}
FOG_COLOUR = "#7a1fa2"


def rgb(colour: str) -> tuple[int, ...]:
    """Return the red, green and blue of a colour such as "#ff5c8a"."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))


_COLOURS = (*TILE_COLOURS.values(), *NPC_COLOURS.values(), *POLICY_COLOURS)
PALETTE = np.array([rgb(colour) for colour in _COLOURS], np.uint8)
_FIRST_NPC_COLOUR = len(TILE_COLOURS)
_FIRST_POLICY_COLOUR = _FIRST_NPC_COLOUR + len(NPC_COLOURS)


def indexed_picture(tiles: np.ndarray, npcs: np.ndarray, agents: np.ndarray, border: int, scale: int = 4) -> np.ndarray:
    """Return a picture of a world whose pixels are indices of `PALETTE`.

    Args:
        tiles: The material of each tile, [rows, cols].
        npcs: The row, column and `NpcType` of each NPC, [npcs, 3].
        agents: The row and column of each agent and the number of its policy, [agents, 3].
        border: How many tiles of void surround the playable square. Most of them are cropped.
        scale: The side of a tile, in pixels.
    """
    image = tiles.astype(np.uint8).repeat(scale, axis=0).repeat(scale, axis=1)

    # An NPC is drawn a little smaller than its tile, and an agent a little larger.
    for row, col, npc_type in npcs.tolist():
        top, left = row * scale, col * scale
        colour = _FIRST_NPC_COLOUR + npc_type - NpcType.PASSIVE
        image[top + 1 : top + scale, left + 1 : left + scale] = colour
    for row, col, policy in agents.tolist():
        top, left = row * scale, col * scale
        colour = _FIRST_POLICY_COLOUR + policy % len(POLICY_COLOURS)
        image[top - 1 : top + scale + 1, left - 1 : left + scale + 1] = colour

    # The playable square reaches one tile further at the bottom and the right than at the top and the left.
    margin = max(border - 1, 1) * scale
    far_margin = margin - scale
    height, width = image.shape
    return image[margin : height - far_margin, margin : width - far_margin]
