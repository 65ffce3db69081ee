"""The trained policies that come with the package, which are named as in `builtin:adept`. This needs no torch.

Such a name is passed around and stored in place of a path, since it means the same on every machine. Only the code that
opens the file calls `locate_policy`.
"""

from pathlib import Path

from nmmo_common.errors import UserError, suggest

_PREFIX = "builtin:"
# Each file's path in the folder of policies. scripts/build_steps.py copies these into a wheel.
BUILTIN_POLICIES = {"builtin:adept": "adept.pt", "builtin:generalist": "games/generalist.pt"}

_FOLDER_IN_WHEEL = Path(__file__).with_name("trained")
_FOLDER_IN_CHECKOUT = Path(__file__).parents[3] / "policies"


def is_builtin(source: str | Path) -> bool:
    """Return whether `source` is meant as the name of a built-in policy, even if it is misspelt."""
    return str(source).startswith(_PREFIX)


def locate_policy(source: str | Path) -> Path:
    """Return the file of a built-in policy, which is only to be read. Any other source is returned as a path."""
    if not is_builtin(source):
        return Path(source).expanduser()
    if str(source) not in BUILTIN_POLICIES:
        raise UserError(f"There is no policy {source}. {suggest(source, BUILTIN_POLICIES)}")
    folder = _FOLDER_IN_WHEEL if _FOLDER_IN_WHEEL.is_dir() else _FOLDER_IN_CHECKOUT
    return folder / BUILTIN_POLICIES[str(source)]


def is_single_policy(source: str | Path) -> bool:
    """Return whether `source` is a policy file or a built-in policy, as opposed to a folder."""
    return is_builtin(source) or Path(source).is_file()


def policy_name(source: str | Path) -> str:
    """Return what results and new files call a policy: "adept" for both builtin:adept and policies/adept.pt."""
    return str(source).removeprefix(_PREFIX) if is_builtin(source) else Path(source).stem
