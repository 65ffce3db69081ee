"""The parts of nmmo's replay packets that the viewer shows. A packet is the whole world on one tick, in JSON.

The fields have nmmo's names. The parser skips every field that is not declared here, which is most of a replay. The
structs hold no cycles, so `gc=False` spares the garbage collector from tracking the many that a replay makes.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, defstruct, field
from msgspec.structs import astuple

from nmmo_sim.game import Skill

SKILLS = [skill.name.lower() for skill in Skill]
MAX_MAP_SIDE = 1056  # In tiles, with the border.
_Coordinate = Annotated[int, Meta(ge=0, lt=MAX_MAP_SIDE)]


class _Base(Struct, gc=False):
    r: _Coordinate
    c: _Coordinate
    name: str
    population: int = 0  # An NPC has its NpcType here, negated.


class _Resource(Struct, gc=False):
    val: float
    max: float


class _Resources(Struct, gc=False):
    health: _Resource
    food: _Resource
    water: _Resource


class _Attack(Struct, frozen=True, gc=False):
    target: int = 0  # This is the id of whoever it struck on this tick, or 0.


class _History(Struct, gc=False):
    attack: _Attack = _Attack()


class _Status(Struct, gc=False):
    freeze: int


class _Metrics(Struct, gc=False, rename="pascal"):
    gold: int


class _Skill(Struct, gc=False):
    level: int


_Skills: Any = defstruct("_Skills", [(skill, _Skill) for skill in SKILLS], gc=False)


class _Item(Struct, gc=False):
    item: str
    level: int
    quantity: int


class _Equipment(Struct, gc=False):
    hat: _Item | None = None
    top: _Item | None = None
    bottom: _Item | None = None
    held: _Item | None = None
    ammunition: _Item | None = None


class _Inventory(Struct, gc=False):
    items: list[_Item]
    equipment: _Equipment


class NpcPacket(Struct, gc=False):
    """One NPC on one tick."""

    base: _Base
    history: _History


class PlayerPacket(Struct, gc=False):
    """One agent on one tick. nmmo calls agents players."""

    base: _Base
    history: _History
    resource: _Resources
    status: _Status
    metrics: _Metrics
    skills: _Skills
    inventory: _Inventory


class FogRules(Struct, frozen=True):
    """The tick on which the fog begins, its speed in tiles a tick, and the radius of the centre that it spares."""

    onset: int | None = field(default=None, name="PLAYER_DEATH_FOG")
    speed: float = field(default=1, name="PLAYER_DEATH_FOG_SPEED")
    final_size: int = field(default=0, name="PLAYER_DEATH_FOG_FINAL_SIZE")


class Packet(Struct):
    """The world on one tick."""

    border: int
    resource: list[tuple[_Coordinate, _Coordinate]]  # These tiles have been harvested, and have not grown back.
    player: dict[int, PlayerPacket]
    npc: dict[int, NpcPacket]
    config: FogRules = FogRules()


parse_packet = msgspec.json.Decoder(Packet, strict=False).decode


def levels_of(player: PlayerPacket) -> list[int]:
    """Return an agent's level in each of SKILLS."""
    return [skill.level for skill in astuple(player.skills)]


def items_of(player: PlayerPacket) -> list[tuple[str, int, int, int]]:
    """Return each of an agent's items as its name, its level, its quantity, and 1 if it is equipped or else 0."""
    equipped = [item for item in astuple(player.inventory.equipment) if item]
    items = []
    for item in player.inventory.items:
        is_equipped = item in equipped
        if is_equipped:
            equipped.remove(item)  # Of two items that are alike, only one is equipped.
        items.append((item.item, item.level, item.quantity, int(is_equipped)))
    return items
