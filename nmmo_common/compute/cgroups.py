"""The limits that Linux's control groups put on this process. Containers and most Slurm clusters set theirs this way.

A process is in one group of a tree, and the limits of all the groups above that one hold too. Version 1 has a tree for
each resource, and version 2 has one tree for all. A machine may have both.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_OWN_PROCESS = Path("/proc/self")


class MemoryLimit(NamedTuple):
    """The bytes that one group may have, and those that it holds and cannot give back."""

    limit: int
    used: int


def memory_limits() -> list[MemoryLimit]:
    """Return the limit of each group that this process is under."""
    limits = []
    for group in _groups("memory"):
        limit = _numbers_in(group / "memory.max") or _numbers_in(group / "memory.limit_in_bytes")
        if limit:
            [used] = _numbers_in(group / "memory.current") or _numbers_in(group / "memory.usage_in_bytes") or [0]
            limits.append(MemoryLimit(limit[0], max(0, used - _cached_file_bytes(group))))
    return limits


def core_limits() -> list[int]:
    """Return the cores' worth of time, rounded up, that each group which this process is under may take."""
    limits = []
    for group in _groups("cpu"):
        version_1 = _numbers_in(group / "cpu.cfs_quota_us") + _numbers_in(group / "cpu.cfs_period_us")
        match _numbers_in(group / "cpu.max") or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return limits


def _groups(resource: str) -> Iterator[Path]:
    """Yield the folders of this process's groups for a resource, and of all those above them that it can see."""
    own_groups: dict[str, PurePosixPath] = {}  # by resource. Version 2 names none, so its group is under "".
    for line in _lines_of(_OWN_PROCESS / "cgroup"):
        _, resources, group = line.split(":", 2)
        own_groups |= dict.fromkeys(resources.split(","), PurePosixPath(group))

    for line in _lines_of(_OWN_PROCESS / "mountinfo"):
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split(" ")
        if kind == "cgroup2":
            own_group = own_groups.get("")
        elif kind == "cgroup" and resource in options.split(","):
            own_group = own_groups.get(resource)
        else:
            continue
        # A container often has only its own part of the tree mounted.
        mounted_group, mount_point = mount.split(" ")[3:5]
        if own_group and own_group.is_relative_to(mounted_group) and ".." not in own_group.parts:
            below_mount = own_group.relative_to(mounted_group)
            for folder in (below_mount, *below_mount.parents):
                yield Path(mount_point, folder)


def _cached_file_bytes(group: Path) -> int:
    """Return the part of a group's memory that only caches files, which the kernel gives back when it is needed."""
    statistics = dict(line.split() for line in _lines_of(group / "memory.stat"))
    # In version 1, it is the figures with this prefix that include the groups below.
    prefix = "total_" if "total_active_file" in statistics else ""
    return sum(int(statistics.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))


def _numbers_in(path: Path) -> list[int]:
    """Return the numbers in a file. It gives none if it is missing, or says "max" or -1, which mean no limit."""
    words = " ".join(_lines_of(path)).split()
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []


def _lines_of(path: Path) -> list[str]:
    with suppress(OSError):
        return [line for line in path.read_text(errors="replace").split("\n") if line]
    return []
