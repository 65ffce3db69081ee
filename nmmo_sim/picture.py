"""A world from above, as pixels."""

import numpy as np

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
POLICY_COLOURS = (  # teams have them too, and there are usually sixteen
    *("#ffd23f", "#ff5c8a", "#4de1ff", "#ff8c2b", "#c792ff", "#ffffff", "#a5ff4d", "#ff3b30"),
    *("#6f8bff", "#00d69a", "#ff2bf1", "#ffc2d4", "#b5651d", "#1e3cff", "#fff7a8", "#8a2be2"),
)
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
    return tuple(bytes.fromhex(colour[1:]))


PALETTE = np.array([rgb(c) for c in (*TILE_COLOURS.values(), *NPC_COLOURS.values(), *POLICY_COLOURS)], np.uint8)


def indexed_picture(tiles: np.ndarray, npcs: np.ndarray, agents: np.ndarray, border: int, scale: int = 4) -> np.ndarray:
    """Indices of PALETTE. `npcs` is [n, (row, col, type)], and `agents` is [n, (row, col, policy)]."""
    image = tiles.astype(np.uint8).repeat(scale, 0).repeat(scale, 1)
    first_npc, first_policy = len(TILE_COLOURS) - 1, len(TILE_COLOURS) + len(NPC_COLOURS)
    for row, col, kind in npcs.tolist():
        image[row * scale + 1 : (row + 1) * scale, col * scale + 1 : (col + 1) * scale] = first_npc + kind
    for row, col, policy in agents.tolist():
        top, left = row * scale, col * scale
        image[top - 1 : top + scale + 1, left - 1 : left + scale + 1] = first_policy + policy % len(POLICY_COLOURS)
    margin = max(border - 1, 1) * scale
    return image[margin : -margin + scale or None, margin : -margin + scale or None]
