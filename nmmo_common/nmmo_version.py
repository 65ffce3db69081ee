"""The one version of nmmo that this works with, and what to say about others."""

from importlib import metadata

from nmmo_common.errors import UserError

NMMO_VERSION = "2.1.2"
_INSTALL = "Install it with: nmmo-lab install nmmo"


def require_nmmo_version() -> None:
    """From its metadata, since an older nmmo may not even import. One that is absent fails when it is imported."""
    for installed in list(metadata.distributions(name="nmmo"))[:1]:
        if installed.version != NMMO_VERSION:
            raise UserError(
                f"nmmo {installed.version} is installed, and nmmo-lab needs nmmo {NMMO_VERSION}. {_INSTALL}"
            )


def hint_for(error: BaseException) -> str:
    """Sentences to end a message with, if the user's code failed to import something of nmmo's."""
    if not isinstance(error, ImportError) or (error.name or "").partition(".")[0] != "nmmo":
        return ""
    if isinstance(error, ModuleNotFoundError) and error.name == "nmmo":
        return f" {_INSTALL}"
    return (
        f" It was probably written for nmmo 2.0, and nmmo-lab uses nmmo {NMMO_VERSION}. That has EventCode in "
        "nmmo.lib.event_code, and in place of nmmo.task.constraint, lists such as nmmo.systems.skill.HARVEST_SKILL "
        "and nmmo.systems.item.ARMOR."
    )
