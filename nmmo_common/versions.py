"""Telling a JSON file that a later nmmo-lab wrote from one that is damaged."""

from pathlib import Path

from pydantic import BaseModel

from nmmo_common.errors import UserError


class _Versioned(BaseModel):
    """The part of a file that every version has."""

    version: int


def refuse_later_version(content: bytes | str, latest: int, source: Path | str) -> None:
    """Raise a `UserError` if a file's version is above `latest`, and pydantic's `ValidationError` if it has none."""
    version = _Versioned.model_validate_json(content).version
    if version > latest:
        raise UserError(f"{source} has version {version}, and this nmmo-lab reads up to {latest}. Upgrade it.")
