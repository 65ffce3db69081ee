"""The job scripts in scripts/, on a real Slurm cluster of one node that the tests start."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests.helpers import ROOT, assert_same_run, have_ended, read_metrics, train, wait_until

pytestmark = [pytest.mark.loopback, pytest.mark.usefixtures("slurm")]

ONE_NODE = ["-N1"]


def run(*command):
    """Run one of Slurm's commands, and return what it printed, whether or not it succeeded."""
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout.strip()


def write_slurm_conf(folder):
    port = 20000 + os.getpid() % 10000 * 2
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmctldPort": port,
        "SlurmdPort": port + 1,
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge.sock,cred_expire=10",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
        "MailProg": "/bin/true",
        "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2",
        "PartitionName": "debug Nodes=localhost Default=YES State=UP",
    }
    path = folder / "slurm.conf"
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


@contextmanager
def daemon(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def munge_daemon(folder):
    """Run the service by which Slurm's programs authenticate each other, with all its files in `folder`."""
    key = folder / "key"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    socket = folder / "munge.sock"
    files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed", "log")]
    with daemon("munged", "-Ff", f"--socket={socket}", *files):
        wait_until(socket.exists)
        yield


@pytest.fixture(scope="module")
def slurm():
    is_root = os.geteuid() == 0
    if not is_root or not all(shutil.which(program) for program in ("slurmctld", "slurmd", "munged")):
        pytest.skip("it needs root, slurm-wlm and munge")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(write_slurm_conf(folder)))
        patch.setenv("NMMO_LAB_HOME", str(ROOT))
        patch.setenv("NMMO_LAB_PYTHON", sys.executable)
        patch.setenv("NMMO_LAB_LEADER", "127.0.0.1")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")

        stack.enter_context(munge_daemon(folder))
        stack.enter_context(daemon("slurmctld", "-D"))
        stack.enter_context(daemon("slurmd", "-DN", "localhost"))
        wait_until(lambda: run("sinfo", "-h", "-o%t") == "idle")
        yield
        run("scancel", "--me")
        wait_until(lambda: not run("squeue", "-h"))


def submit(script, *arguments, options=()):
    """Submit scripts/slurm_<script>.sh with some more of sbatch's `options`, and return the job's id."""
    path = ROOT / "scripts" / f"slurm_{script}.sh"
    job = run("sbatch", "--parsable", "-c1", "-o", "%A.out", *options, path, *arguments)
    assert job.isdigit()
    return job


def training(name, *flags, steps):
    """Return the arguments of a job script that trains a tiny run: its name, and then the flags of train.py."""
    _, *train_flags = train(name, *flags, steps=steps)
    return name, *train_flags


def output(job):
    path = Path(f"{job}.out")
    return path.read_text() if path.exists() else ""


class Ending(NamedTuple):
    state: str
    restarts: int


def finish(job):
    """Wait for a job to leave the queue, and return how it ended. Slurm's wait after a requeue is cut short."""

    def has_left_the_queue():
        reason = run("squeue", "-h", "-j", job, "-o%r")
        if "BeginTime" in reason:
            time.sleep(2)  # Slurm refuses to start a job in the second in which it ended it.
            run("scontrol", "update", f"JobId={job}", "StartTime=now")
        return not reason

    wait_until(has_left_the_queue, seconds=600)
    facts = dict(re.findall(r"(\w+)=(\S+)", run("scontrol", "show", "job", job)))
    return Ending(facts["JobState"], int(facts["Restarts"]))


@pytest.mark.cluster
@pytest.mark.parametrize("script", ["train_cpu", "train_nodes"])
def test_near_its_time_limit_a_job_saves_is_requeued_and_continues_the_same_run(succeeds, monkeypatch, script):
    monkeypatch.setenv("NMMO_LAB_RANKS_PER_NODE", "2")
    job = submit(script, *training("my run", steps=20_000), options=ONE_NODE)
    wait_until(lambda: "update 2" in output(job))
    listing = subprocess.Popen([ROOT / "scripts" / "slurm_jobs.sh"], stdout=subprocess.PIPE, text=True)
    wait_until(lambda: "update 6" in output(job))
    run("scancel", "--batch", "--signal=USR1", job)  # This is how Slurm warns of the time limit.

    assert finish(job) == Ending("COMPLETED", restarts=1), output(job)
    listed, _ = listing.communicate()
    assert re.search(rf"{job} +RUNNING .* my run  \w+  \d+%", listed)
    assert re.search("To continue.*Requeueing: the time limit.*Continuing from update", output(job), re.DOTALL)

    if script == "train_cpu":
        succeeds(*train("whole", steps=20_000))
    else:
        assert "with 2 ranks" in output(job)
        whole_job = submit(script, *training("whole", steps=20_000), options=ONE_NODE)
        assert finish(whole_job) == Ending("COMPLETED", restarts=0)
    assert_same_run("whole", "my run")


@pytest.mark.parametrize("script", ["train_cpu", pytest.param("train_nodes", marks=pytest.mark.cluster)])
def test_a_bad_setting_is_not_retried(script):
    job = submit(script, "run", "--train.gama", "1", options=ONE_NODE)
    assert finish(job) == Ending("FAILED", restarts=0)
    assert re.search("Did you mean.*Not retrying", output(job), re.DOTALL)


def submit_agent_that_raises(error):
    Path("broken").mkdir()
    Path("broken/__init__.py").write_text(f"import torch\nraise {error}")
    return submit("train_cpu", "run", "-a", "broken")


@pytest.mark.cluster
def test_running_out_of_gpu_memory_is_not_retried():
    job = submit_agent_that_raises("torch.OutOfMemoryError('CUDA out of memory. Tried to allocate 2 GiB')")
    assert finish(job) == Ending("FAILED", restarts=0)
    assert re.search("Out of memory.*Not retrying", output(job), re.DOTALL)


@pytest.mark.cluster
def test_a_crash_is_retried_a_bounded_number_of_times():
    job = submit_agent_that_raises("SystemExit(1)")
    assert finish(job) == Ending("FAILED", restarts=2)
    assert "Giving up after 3 crashes" in output(job)


@pytest.mark.cluster
def test_an_array_trains_a_run_for_each_seed_and_another_job_evaluates_one():
    array = submit("train_seeds", *training("many", steps=500), options=["--array=4-5"])
    assert finish(array) == Ending("COMPLETED", restarts=0)
    assert len({read_metrics(f"runs/many_seed{seed}")[0]["losses/total"] for seed in (4, 5)}) == 2

    evaluation = submit("evaluate", "runs/many_seed4", "pve", "-n", 1)
    assert finish(evaluation) == Ending("COMPLETED", restarts=0)
    assert Path("runs/many_seed4/eval_pve_1.json").exists()


@pytest.mark.cluster
def test_the_task_that_has_its_arrays_id_requeues_only_itself():
    array = submit("train_seeds", *training("many", steps=10**8), options=["--array=1-2", "-o", "%a.out"])
    wait_until(lambda: all("update 2" in output(index) for index in (1, 2)))
    last_task = f"{array}_2"
    assert run("squeue", "-h", "-j", last_task, "-o%A") == array

    run("scancel", "--batch", "--signal=USR1", last_task)
    wait_until(lambda: "Restarts=1" in run("scontrol", "show", "job", last_task))
    facts_of_first_task = run("scontrol", "show", "job", f"{array}_1")
    run("scancel", array)
    finish(array)
    assert "JobState=RUNNING" in facts_of_first_task
    assert "Restarts=0" in facts_of_first_task


SLOW_SAVE_CALLBACK = """
import time

class Slow:
    def on_task_results(self, results):  # This is called just before the state is written.
        time.sleep({seconds})
"""


def ranks_in_this_folder():
    ranks = []
    for process in psutil.process_iter(["cwd", "environ"]):
        is_rank = "LOCAL_RANK" in (process.info["environ"] or {})
        if is_rank and process.info["cwd"] == str(Path.cwd()):
            ranks.append(process)
    return ranks


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("scancel_flags", "save_seconds"),
    [
        # Left alone, torchrun would kill its ranks after 30 seconds.
        pytest.param(["--batch"], 35, id="signal to the script"),
        pytest.param([], 0, id="signal to torchrun"),
    ],
)
def test_near_the_time_limit_ranks_finish_their_last_save_and_none_is_left(monkeypatch, scancel_flags, save_seconds):
    monkeypatch.setenv("NMMO_LAB_RANKS_PER_NODE", "2")
    Path("slow.py").write_text(SLOW_SAVE_CALLBACK.format(seconds=save_seconds))
    job = submit("train_nodes", *training("run", "--callback", "slow.py:Slow", steps=10**8), options=ONE_NODE)
    wait_until(lambda: "update 6" in output(job))
    ranks = ranks_in_this_folder()

    run("scancel", *scancel_flags, "--signal=USR1", job)
    wait_until(lambda: "Requeueing" in output(job))
    had_ended_before_the_requeue = have_ended(ranks)
    run("scancel", job)
    finish(job)

    assert len(ranks) >= 2
    assert had_ended_before_the_requeue
    last_update = read_metrics("runs/run")[-1]["update"]
    assert Path(f"runs/run/model_{last_update:06d}.pt").exists(), output(job)
