"""The one version of the nmmo package that this project works with, and what to tell a user who has another."""

from importlib import metadata

from nmmo_common.errors import UserError

NMMO_VERSION = "2.1.2"
_HOW_TO_INSTALL = "Install it with: nmmo-lab install nmmo"


def require_nmmo_version() -> None:
    """Raise a `UserError` if another version of nmmo is installed.

    The version is read from the package's metadata, since an older nmmo may not even import. A missing nmmo passes
    here, and fails when it is imported.
    """
    installed = next(iter(metadata.distributions(name="nmmo")), None)
    if installed is not None and installed.version != NMMO_VERSION:
        raise UserError(
            f"nmmo {installed.version} is installed, and nmmo-lab needs nmmo {NMMO_VERSION}. {_HOW_TO_INSTALL}"
        )


def nmmo_import_hint(error: BaseException) -> str:
    """Return sentences to end a message with, if `error` is a failure to import something of nmmo's."""
    if not isinstance(error, ImportError):
        return ""
    package = (error.name or "").partition(".")[0]
    if package != "nmmo":
        return ""
    if isinstance(error, ModuleNotFoundError) and error.name == "nmmo":
        return f" {_HOW_TO_INSTALL}"
    return (
        f" It was probably written for nmmo 2.0, and nmmo-lab uses nmmo {NMMO_VERSION}. That has EventCode in "
        "nmmo.lib.event_code, and in place of nmmo.task.constraint, lists such as nmmo.systems.skill.HARVEST_SKILL "
        "and nmmo.systems.item.ARMOR."
    )
