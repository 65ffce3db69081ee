"""Names for the records of layout.py, for use in type annotations. Device functions read their fields as attributes."""

from typing import Any, TypeAlias

World: TypeAlias = Any  # of WORLD_STATE_DTYPE
Entity: TypeAlias = Any  # of ENTITY_DTYPE: an agent or an NPC
Player: TypeAlias = Any  # of PLAYER_DTYPE: what an agent has besides its entity
ItemRow: TypeAlias = Any  # of ITEM_DTYPE
