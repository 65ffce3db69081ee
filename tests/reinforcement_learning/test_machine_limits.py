"""The memory and the cores of a container or a Slurm job count, where they are fewer than the machine's."""

import os
from pathlib import Path

import psutil
import pytest

from nmmo_common.compute import cgroups, cores
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.studies.machine import divide_machine
from reinforcement_learning.hardware.host_memory import free_memory, total_memory
from tests.helpers import TINY, train

GB = 10**9
MEBIBYTE = 2**20
UNLIMITED_V1 = 9223372036854771712


@pytest.fixture(autouse=True)
def _large_machine(monkeypatch, tmp_path):
    """Make the machine one of 64 cores and 512 GB, on which this process is in no group until `put_in` is called."""
    memory = psutil.virtual_memory()._replace(total=512 * GB, available=500 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)), raising=False)
    monkeypatch.setattr(cgroups, "_OWN_PROCESS", tmp_path / "proc")
    monkeypatch.setattr(cores, "_core_limits", cores._core_limits.__wrapped__)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def put_in(group, files, resources="", mounted="/"):
    """Write what Linux would show to a process in a group. Only version 1 of cgroups names `resources`."""
    kind = f"cgroup cgroup rw,{resources}" if resources else "cgroup2 cgroup2 rw,nsdelegate"
    mounts = ["22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw", f"30 22 0:26 {mounted} tree rw,nosuid shared:4 - {kind}"]
    texts = {"proc/mountinfo": "\n".join(mounts), "proc/cgroup": f"7:pids:/elsewhere\n4:{resources}:{group}"}
    texts |= {f"tree/{name}": text for name, text in files.items()}
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("group", "files", "options", "gigabytes"),
    [
        pytest.param("/", {"memory.max": 4 * GB}, {}, 4, id="a container"),
        pytest.param("/job", {"job/memory.max": "max", "other/memory.max": GB}, {}, 512, id="no limit"),
        pytest.param("/job", {"job/memory.max": 900 * GB}, {}, 512, id="more than the machine"),
        pytest.param(
            "/user/job/step",
            {"user/memory.max": 9 * GB, "user/job/memory.max": 6 * GB, "user/job/step/memory.max": "max"},
            {},
            6,
            id="groups above",
        ),
        pytest.param(
            "/job/step",
            {"job/memory.limit_in_bytes": 6 * GB, "job/step/memory.limit_in_bytes": UNLIMITED_V1},
            {"resources": "memory"},
            6,
            id="version 1",
        ),
        pytest.param(
            "/docker/abc",
            {"memory.limit_in_bytes": 3 * GB},
            {"resources": "memory", "mounted": "/docker/abc"},
            3,
            id="a part of the tree",
        ),
        pytest.param("/mine", {"memory.max": GB}, {"mounted": "/theirs"}, 512, id="another's part of the tree"),
    ],
)
def test_the_least_limit_on_memory_counts(group, files, options, gigabytes):
    put_in(group, files, **options)
    assert total_memory() == gigabytes * GB


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": "4096"}, 4096 * MEBIBYTE),
        ({"MEM_PER_NODE": "0"}, 512 * GB),
        ({"MEM_PER_CPU": "1000", "CPUS_ON_NODE": "8"}, 8000 * MEBIBYTE),
        ({"MEM_PER_GPU": "9000", "GPUS_ON_NODE": "2"}, 18000 * MEBIBYTE),
    ],
)
def test_slurms_limit_counts_without_a_cgroup(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert total_memory() == expected
    assert free_memory() < expected


@pytest.mark.parametrize(
    ("resources", "files"),
    [
        ("", {"max": 8 * GB, "current": 7 * GB, "stat": f"anon 1\nactive_file {GB}\ninactive_file {3 * GB}"}),
        (
            "memory",
            {
                "limit_in_bytes": 8 * GB,
                "usage_in_bytes": 7 * GB,
                "stat": f"active_file 0\ninactive_file 0\ntotal_active_file {GB}\ntotal_inactive_file {3 * GB}",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_cached_files_count_as_free_memory(resources, files):
    put_in("/", {f"memory.{name}": text for name, text in files.items()}, resources)
    assert free_memory() == 5 * GB


@pytest.mark.parametrize(
    ("resources", "files", "expected"),
    [
        ("", {"cpu.max": "250000 100000", "job/cpu.max": "max 100000"}, 3),
        ("", {"job/cpu.max": "max 100000"}, 64),
        ("cpu,cpuacct", {"job/cpu.cfs_quota_us": 50000, "job/cpu.cfs_period_us": 100000}, 1),
        ("cpu,cpuacct", {"job/cpu.cfs_quota_us": -1, "job/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_a_limit_on_time_counts_as_cores(resources, files, expected):
    put_in("/job", files, resources)
    assert cores.usable_cores() == expected


def test_a_run_that_fits_the_node_and_not_the_job_is_refused(refuses, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    assert "this job or container has 0.1. " in refuses(*train("run", "--train.batch-size", 10**6))


def test_the_ranks_on_a_machine_share_its_memory(refuses, monkeypatch):
    put_in("/", {"memory.max": GB})
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "5")
    assert "each of the 5 ranks in this job or container has 0.2" in refuses(*train("run", "--train.batch-size", 10**6))


@pytest.mark.parametrize(
    ("files", "variables", "threads_of_each"),
    [
        ({"memory.max": 5 * GB // 2}, {}, [32, 32]),
        ({"cpu.max": "400000 100000"}, {}, [1] * 4),
        ({"memory.max": 5 * GB // 2}, {"SLURM_CPUS_ON_NODE": "8"}, [4, 4]),
    ],
)
def test_a_study_starts_only_the_workers_that_its_job_has_room_for(monkeypatch, files, variables, threads_of_each):
    put_in("/", files)
    monkeypatch.delenv("OMP_NUM_THREADS")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    workers = divide_machine([request_from_flags(TINY).settings], num_runs=20, jobs=None)
    assert [int(worker.environment["OMP_NUM_THREADS"]) for worker in workers] == threads_of_each
