"""Names, in type annotations, for records of the dtypes in layout.py. Rules read their fields as attributes."""

from typing import Any, TypeAlias

World: TypeAlias = Any
Entity: TypeAlias = Any
Player: TypeAlias = Any
ItemRow: TypeAlias = Any
