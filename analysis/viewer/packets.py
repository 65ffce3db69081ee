"""The parts of nmmo's packets that the viewer shows. The parser skips all else, which is most of a replay."""

import functools
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct, field
from msgspec.structs import astuple

from nmmo_sim.game import Skill

SKILLS = [skill.name.lower() for skill in Skill]
LARGEST_MAP = 1056
_Place = Annotated[int, Meta(ge=0, lt=LARGEST_MAP)]
_WORN = ("hat", "top", "bottom", "held", "ammunition")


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


class Npc(Struct, gc=False):
    base: _Base
    history: _History


class Player(Struct, gc=False):
    base: _Base
    history: _History
    resource: _Needs
    status: _Status
    metrics: _Metrics
    skills: Raw  # these two are long and seldom change, so they are parsed only when they do
    inventory: Raw


class Fog(Struct, frozen=True):
    onset: int | None = field(default=None, name="PLAYER_DEATH_FOG")
    speed: float = field(default=1, name="PLAYER_DEATH_FOG_SPEED")
    final_size: int = field(default=0, name="PLAYER_DEATH_FOG_FINAL_SIZE")


class Packet(Struct):
    border: int
    resource: list[tuple[_Place, _Place]]
    player: dict[int, Player]
    npc: dict[int, Npc]
    config: Fog = Fog()


parse_packet = msgspec.json.Decoder(Packet, strict=False).decode


class _Skill(Struct, gc=False):
    level: int


class _Item(Struct, gc=False):
    item: str
    level: int
    quantity: int


class _Inventory(Struct, gc=False):
    items: list[Raw]
    equipment: dict[str, Raw]


_parse_skills = msgspec.json.Decoder(dict[str, _Skill | int], strict=False).decode
_parse_inventory = msgspec.json.Decoder(_Inventory).decode


@functools.lru_cache(4096)
def levels_of(skills: bytes) -> list[int]:
    parsed: Any = _parse_skills(skills)
    return [parsed[skill].level for skill in SKILLS]


@functools.lru_cache(4096)
def _item(text: bytes) -> tuple[str, int, int]:
    return astuple(msgspec.json.decode(text, type=_Item, strict=False))


@functools.lru_cache(4096)
def items_of(inventory: bytes) -> list[tuple[str, int, int, int]]:
    """Each as its name, level, quantity and whether it is equipped."""
    parsed, items = _parse_inventory(inventory), []
    worn = [_item(bytes(parsed.equipment[slot])) for slot in _WORN if slot in parsed.equipment]
    for item in map(_item, map(bytes, parsed.items)):
        if equipped := item in worn:
            worn.remove(item)  # of two alike, only one is
        items.append((*item, int(equipped)))
    return items
