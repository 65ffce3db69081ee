import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.helpers import ROOT, assert_same_run, have_ended, read_metrics, train, wait_until

pytestmark = pytest.mark.loopback
slow = pytest.mark.cluster


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture(scope="module")
def slurm():
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
        pytest.skip("it needs root, slurm-wlm and munge")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch, ExitStack() as daemons:
        port = 20000 + os.getpid() % 10000 * 2
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "SlurmctldPort": port,
            "SlurmdPort": port + 1,
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge.sock,cred_expire=10",
            **{
                key: f"{folder}/{key}"
                for key in ("StateSaveLocation", "SlurmdSpoolDir", "SlurmctldPidFile", "SlurmdPidFile")
            },
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
            "MailProg": "/bin/true",
            "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2",
            "PartitionName": "debug Nodes=localhost Default=YES State=UP",
        }
        Path(folder, "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        (key := Path(folder, "key")).write_bytes(os.urandom(128))
        key.chmod(0o600)
        environment = {"SLURM_CONF": f"{folder}/slurm.conf", "NMMO_LAB_HOME": ROOT, "NMMO_LAB_PYTHON": sys.executable}
        for name, value in (environment | {"GLOO_SOCKET_IFNAME": "lo", "NMMO_LAB_LEADER": "127.0.0.1"}).items():
            patch.setenv(name, str(value))
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed", "log")]
        for command in (
            ["munged", "-Ff", f"--socket={folder}/munge.sock", *files],
            ["slurmctld", "-D"],
            ["slurmd", "-DN", "localhost"],
        ):
            daemon = daemons.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            daemons.callback(daemon.terminate)
            wait_until(Path(folder, "munge.sock").exists)
        wait_until(lambda: run("sinfo", "-h", "-o%t") == "idle")
        yield
        run("scancel", "--me")
        wait_until(lambda: not run("squeue", "-h"))


def submit(script, *arguments, options=()):
    job = run(
        "sbatch", "--parsable", "-c1", "-o", "%A.out", *options, ROOT / "scripts" / f"slurm_{script}.sh", *arguments
    )
    assert job.isdigit()
    return job


def finish(job):
    """Its final state and restarts. It does not sit out the wait after a requeue."""

    def has_left():
        if "BeginTime" in (queued := run("squeue", "-h", "-j", job, "-o%r")):
            time.sleep(2)  # Slurm refuses to start a job in the second in which it ended it
            run("scontrol", "update", f"JobId={job}", "StartTime=now")
        return not queued

    wait_until(has_left, 600)
    facts = dict(re.findall(r"(\w+)=(\S+)", run("scontrol", "show", "job", job)))
    return facts["JobState"], int(facts["Restarts"])


def training(name, *flags, steps):
    return name, *train(name, *flags, steps=steps)[1:]


def output(job):
    return Path(f"{job}.out").read_text() if Path(f"{job}.out").exists() else ""


@slow
@pytest.mark.parametrize("script", ["train_cpu", "train_nodes"])
def test_on_the_warning_a_job_saves_is_requeued_and_continues_the_same_run(slurm, succeeds, monkeypatch, script):
    monkeypatch.setenv("NMMO_LAB_RANKS_PER_NODE", "2")
    job = submit(script, *training("my run", steps=20_000), options=["-N1"])
    wait_until(lambda: "update 2" in output(job))
    listing = subprocess.Popen([ROOT / "scripts" / "slurm_jobs.sh"], stdout=subprocess.PIPE, text=True)
    wait_until(lambda: "update 6" in output(job))
    run("scancel", "--batch", "--signal=USR1", job)
    assert finish(job) == ("COMPLETED", 1), output(job)
    assert re.search(rf"{job} +RUNNING .* my run  \w+  \d+%", listing.communicate()[0])
    assert re.search("To continue.*Requeueing: the time limit.*Continuing from update", output(job), re.DOTALL)
    if script == "train_cpu":
        succeeds(*train("whole", steps=20_000))
    else:
        assert "with 2 ranks" in output(job)
        assert finish(submit(script, *training("whole", steps=20_000), options=["-N1"])) == ("COMPLETED", 0)
    assert_same_run("whole", "my run")


@pytest.mark.parametrize("script", ["train_cpu", pytest.param("train_nodes", marks=slow)])
def test_a_bad_setting_is_not_retried(slurm, script):
    job = submit(script, "run", "--train.gama", "1", options=["-N1"])
    assert finish(job) == ("FAILED", 0)
    assert re.search("Did you mean.*Not retrying", output(job), re.DOTALL)


def _agent_that_raises(error):
    Path("broken").mkdir()
    Path("broken/__init__.py").write_text(f"import torch\nraise {error}")


@slow
def test_running_out_of_gpu_memory_is_not_retried(slurm):
    _agent_that_raises("torch.OutOfMemoryError('CUDA out of memory. Tried to allocate 2 GiB')")
    job = submit("train_cpu", "run", "-a", "broken")
    assert finish(job) == ("FAILED", 0)
    assert re.search("Out of memory.*Not retrying", output(job), re.DOTALL)


@slow
def test_a_crash_is_retried_a_bounded_number_of_times(slurm):
    _agent_that_raises("SystemExit(1)")
    job = submit("train_cpu", "run", "-a", "broken")
    assert finish(job) == ("FAILED", 2)
    assert "Giving up after 3 crashes" in output(job)


@slow
def test_an_array_trains_a_run_for_each_seed_and_another_job_evaluates_one(slurm):
    assert finish(submit("train_seeds", *training("many", steps=500), options=["--array=4-5"])) == ("COMPLETED", 0)
    assert len({read_metrics(f"runs/many_seed{seed}")[0]["losses/total"] for seed in (4, 5)}) == 2
    assert finish(submit("evaluate", "runs/many_seed4", "pve", "-n", 1)) == ("COMPLETED", 0)
    assert Path("runs/many_seed4/eval_pve_1.json").exists()


@slow
def test_the_task_that_has_its_arrays_id_requeues_only_itself(slurm):
    job = submit("train_seeds", *training("many", steps=10**8), options=["--array=1-2", "-o", "%a.out"])
    wait_until(lambda: all("update 2" in output(task) for task in (1, 2)))
    assert run("squeue", "-h", "-j", f"{job}_2", "-o%A") == job
    run("scancel", "--batch", "--signal=USR1", f"{job}_2")
    wait_until(lambda: "Restarts=1" in run("scontrol", "show", "job", f"{job}_2"))
    other = run("scontrol", "show", "job", f"{job}_1")
    run("scancel", job)
    finish(job)
    assert "JobState=RUNNING" in other
    assert "Restarts=0" in other


SLOW_SAVE = """
import time

class Slow:
    def on_task_results(self, results):  # just before the state is written
        time.sleep(SECONDS)
"""


@slow
@pytest.mark.parametrize(("flags", "seconds"), [(["--batch"], 35), ([], 0)], ids=["to the script", "to torchrun"])
def test_on_the_warning_ranks_finish_their_last_save_and_none_is_left(slurm, monkeypatch, flags, seconds):
    monkeypatch.setenv("NMMO_LAB_RANKS_PER_NODE", "2")
    Path("slow.py").write_text(SLOW_SAVE.replace("SECONDS", str(seconds)))
    job = submit("train_nodes", *training("run", "--callback", "slow.py:Slow", steps=10**8), options=["-N1"])
    wait_until(lambda: "update 6" in output(job))
    ranks = [p for p in psutil.process_iter(["cwd", "environ"]) if "LOCAL_RANK" in (p.info["environ"] or {})]
    ranks = [p for p in ranks if p.info["cwd"] == str(Path.cwd())]
    run("scancel", *flags, "--signal=USR1", job)
    wait_until(lambda: "Requeueing" in output(job))
    ended = have_ended(ranks)
    run("scancel", job)
    finish(job)
    assert len(ranks) >= 2
    assert ended
    assert Path(f"runs/run/model_{read_metrics('runs/run')[-1]['update']:06d}.pt").exists(), output(job)
