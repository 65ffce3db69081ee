"""The parts of nmmo's packets that the viewer shows. The parser skips all else, which is most of a replay."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, defstruct, field
from msgspec.structs import astuple

from nmmo_sim.game import Skill

SKILLS = [skill.name.lower() for skill in Skill]
LARGEST_MAP = 1056
_Place = Annotated[int, Meta(ge=0, lt=LARGEST_MAP)]


class _Base(Struct, gc=False):
    r: _Place
    c: _Place
    name: str
    population: int = 0


class _Need(Struct, gc=False):
    val: float
    max: float


class _Needs(Struct, gc=False):
    health: _Need
    food: _Need
    water: _Need


class _Attack(Struct, frozen=True, gc=False):
    target: int = 0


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


class Npc(Struct, gc=False):
    base: _Base
    history: _History


class PlayerPacket(Struct, gc=False):
    base: _Base
    history: _History
    resource: _Needs
    status: _Status
    metrics: _Metrics
    skills: _Skills
    inventory: _Inventory


class Fog(Struct, frozen=True):
    onset: int | None = field(default=None, name="PLAYER_DEATH_FOG")
    speed: float = field(default=1, name="PLAYER_DEATH_FOG_SPEED")
    final_size: int = field(default=0, name="PLAYER_DEATH_FOG_FINAL_SIZE")


class Packet(Struct):
    border: int
    resource: list[tuple[_Place, _Place]]
    player: dict[int, PlayerPacket]
    npc: dict[int, Npc]
    config: Fog = Fog()


parse_packet = msgspec.json.Decoder(Packet, strict=False).decode


def levels_of(player: PlayerPacket) -> list[int]:
    return [skill.level for skill in astuple(player.skills)]


def items_of(player: PlayerPacket) -> list[tuple[str, int, int, int]]:
    """Each as its name, level, quantity and whether it is equipped."""
    worn, items = [item for item in astuple(player.inventory.equipment) if item], []
    for item in player.inventory.items:
        if equipped := item in worn:
            worn.remove(item)  # of two alike, only one is
        items.append((item.item, item.level, item.quantity, int(equipped)))
    return items
