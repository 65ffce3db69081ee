"""Small disks that really fill up."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

_BLOCK_BYTES = 4096


@contextmanager
def small_disk(kilobytes):
    """Yield a folder on a file system of this size. The test is skipped where none can be made.

    It is a tmpfs in the mount namespace of a child process, so it vanishes with that process whatever happens here.
    This process reaches it through the child's entry in /proc.
    """
    mount_point = Path("mount point").resolve()
    mount_point.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size={kilobytes}k none "$0" && echo mounted && read -r line'
    for flags in (["--mount"], ["--mount", "--map-root-user"]):  # The first needs root.
        command = ["unshare", *flags, "sh", "-c", script, mount_point]
        try:
            holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        except FileNotFoundError:
            break
        with holder:
            if holder.stdout.readline():
                yield Path(f"/proc/{holder.pid}/root{mount_point}")
                return
    pytest.skip("it needs a mount namespace, which takes Linux with root or with user namespaces")


def fill(disk, leaving_kilobytes=0):
    """Fill a `small_disk` with a file, and return that file."""
    sizes = os.statvfs(disk)
    assert sizes.f_blocks * sizes.f_frsize <= 64 * 2**20, "This is not a small disk."
    filler = disk / "filler"
    with suppress(OSError), filler.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(_BLOCK_BYTES))
    os.truncate(filler, filler.stat().st_size - 1024 * leaving_kilobytes)
    return filler
