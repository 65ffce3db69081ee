"""Saving and loading policy files, which are dicts that `torch.load(weights_only=True)` reads.

Upstream's checkpoints load here too. The trainer's state uses the same versioned form.
"""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from agent_zoo.core.policies.builtin import is_single_policy, locate_policy
from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.upstream_policy import is_upstream_file, read_upstream_policy
from agent_zoo.registry import agent_named_in_file
from agent_zoo.settings import PolicySettings, RecurrentSettings, Shape
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write, require_folder
from nmmo_sim.settings import EnvSettings

POLICY_FORMAT = "nmmo-lab policy"
POLICY_VERSION = 3
TRAINER_STATE_FILE = "trainer_state.pt"

_MAX_REASON_LENGTH = 300


class DamagedFile(UserError):
    """A file cannot be read at all, as opposed to being of another format or version."""


class _NamedBytes(io.BytesIO):
    """A file's bytes, which stand for its path in torch, in zipfile and in messages."""

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(content)
        self._path = path

    def __str__(self) -> str:
        return str(self._path)


def _source(path: Path, raw: bytes | None) -> Any:
    """Return something to read the file from once: its bytes if they are given, and otherwise its path."""
    return path if raw is None else _NamedBytes(path, raw)


def save_versioned(
    path: Path, file_format: str, version: int, content: dict[str, Any], keep_as: Path | None = None
) -> None:
    """Write a dict atomically, with its format and version. `keep_as` is where the file that it replaces goes."""
    with atomic_write(path, keep_as) as file:
        try:
            torch.save({"format": file_format, "version": version, **content}, file)
        except RuntimeError as error:
            # torch reports a full disk as a RuntimeError that hides the OSError.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise error from None


def is_intact(path: Path) -> bool:
    """Return whether a file of torch's matches its checksums, which torch writes but does not read."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except PermissionError:
        raise
    except Exception:  # A damaged archive can raise nearly anything.
        return False


def load_versioned(path: Path, file_format: str, version: int, raw: bytes | None = None) -> dict[str, Any]:
    """Read what `save_versioned` wrote, at any version up to `version`. `raw` is its bytes, if they have been read."""
    try:
        if not is_intact(_source(path, raw)):
            raise zipfile.BadZipFile
        content = torch.load(_source(path, raw), map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise DamagedFile(f"{path} is not an {file_format} file, or is damaged or cut short.") from error

    if not isinstance(content, dict) or content.get("format") != file_format:
        raise UserError(f"{path} is not an {file_format} file.")
    if content.get("version") not in range(1, version + 1):
        raise UserError(
            f"{path} has format version {content.get('version')}, and this nmmo-lab reads up to {version}. Upgrade it."
        )
    return content


def policy_metadata(policy: Policy) -> dict[str, Any]:
    """Return all that a policy's file holds but the weights."""
    reward_settings = policy.wrapper.settings
    unused_settings = {name for name in reward_settings.later_weights if not getattr(reward_settings, name)}
    return {
        "agent": policy.agent.name,
        "agent_step": policy.agent_step,
        "task_encoder": policy.task_encoder,
        "shape": policy.network.shape._asdict(),
        "reward_wrapper": reward_settings.model_dump(mode="json", exclude=unused_settings),
        "game": policy.game,
        "greedy": policy.greedy,
    }


def policy_file_version(policy: Policy) -> int:
    """Return the oldest version that can hold the policy.

    A release that reads only version 1 would sample a greedy policy's actions, and one that reads up to version 2
    would ignore a policy's input switches. They can play all the others.
    """
    if policy.agent.policy_settings.input_switches & policy.network.shape.options.keys():
        return 3
    return 2 if policy.greedy else 1


def save_policy(policy: Policy, path: Path) -> None:
    weights = {name: tensor.cpu() for name, tensor in policy.network.state_dict().items()}
    save_versioned(path, POLICY_FORMAT, policy_file_version(policy), policy_metadata(policy) | {"weights": weights})


def read_policy_bytes(path: Path) -> bytes:
    """Return the content of a policy file, or of a built-in policy such as builtin:adept."""
    file = locate_policy(path)
    if not file.is_file():
        raise UserError(f"There is no policy file {file}.")
    return file.read_bytes()


def load_policy(path: Path, agent_sources: Sequence[str] = (), raw: bytes | None = None) -> Policy:
    """Read a policy file, ours or upstream's.

    Args:
        path: The file, or the name of a built-in policy.
        agent_sources: The folders or import paths where the user says that agents' code is.
        raw: The file's bytes, if they have been read already. `path` then only names it in messages.
    """
    if raw is None:
        raw = read_policy_bytes(path)
    if not zipfile.is_zipfile(_source(path, raw)):
        raise UserError(f"{path} is not a policy file, or is cut short.")
    if is_upstream_file(_source(path, raw)):
        content = read_upstream_policy(_source(path, raw))
    else:
        content = load_versioned(path, POLICY_FORMAT, POLICY_VERSION, raw)

    try:
        return _policy_from(content, agent_sources)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (KeyError, TypeError, RuntimeError, ValidationError) as error:
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
        raise UserError(f"{path} does not fit the code of its agent, which may have changed since: {reason}") from error


def _policy_from(content: dict[str, Any], agent_sources: Sequence[str]) -> Policy:
    """Build the policy that a file's content describes."""
    agent = agent_named_in_file(content["agent"], agent_sources)
    shape = Shape(**content["shape"])
    _require_within_limits(shape)
    # Upstream's files hold no reward settings, so their policies get the agent's published ones.
    reward_settings = content.get("reward_wrapper", agent.overrides.get("reward_wrapper", {}))

    policy = Policy.untrained(agent, shape, agent.reward_wrapper.Settings(**reward_settings), content["task_encoder"])
    policy.network.load_state_dict(content["weights"])
    policy.agent_step = content["agent_step"]
    policy.game = content.get("game")
    policy.greedy = bool(content.get("greedy"))
    if not all(parameter.isfinite().all() for parameter in policy.network.parameters()):
        raise UserError("Some of its weights are not finite. Use an earlier checkpoint.")
    return policy


def _require_within_limits(shape: Shape) -> None:
    """Raise a `ValidationError` if a file asks for sizes that the settings would not allow."""
    PolicySettings(input_size=shape.width, hidden_size=shape.row_width)
    RecurrentSettings(hidden_size=shape.lstm_width or None, num_layers=shape.lstm_layers)
    EnvSettings(task_size=shape.task_width)


def policy_files(folder: Path) -> list[Path]:
    """Return every `*.pt` in a folder but the trainer's state, and hidden files such as those that macOS leaves.

    A single policy may stand in place of the folder.
    """
    if is_single_policy(folder):
        return [folder]
    require_folder(folder)
    return sorted(
        path for path in folder.glob("*.pt") if path.name != TRAINER_STATE_FILE and not path.name.startswith(".")
    )
