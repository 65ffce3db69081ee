"""Workers: one that fails is replaced at no cost to its agents, and Ray gives the results of one process."""

import functools
import os
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from agent_zoo.core.players.yardsticks import Yardstick
from evaluation.match import Match
from nmmo_common.errors import UserError
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.scripted.drivers import forager
from nmmo_sim.vector.process_workers import ProcessWorker
from nmmo_sim.vector.workers import ANSWER_SECONDS, DistributedWorlds, WorkerFailed
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import ROOT, assert_same_run, have_ended, make_world_config, read_until, start, train, wait_until

AGENTS = 6
EPISODE_TICKS = 12
WORLD_CONFIG = make_world_config(num_agents=AGENTS, num_npcs=5, max_episode_length=EPISODE_TICKS)


class FragileWorlds(NativeWorlds):
    """Worlds whose worker, if it holds world 1, fails on its next step once the file `fault` says how.

    The file holds "raise", "always" to go on raising, or the name of a signal.
    """

    def __init__(self, folder, numbers):
        super().__init__(WORLD_CONFIG, numbers)
        self._fault_file = folder / "fault" if 1 in numbers else None
        (folder / f"{os.getpid()}.pid").touch()

    def step(self, *arguments):
        if self._fault_file and self._fault_file.exists():
            fault = self._fault_file.read_text()
            if fault != "always":
                self._fault_file.unlink()
            if fault in ("raise", "always"):
                raise ValueError("out of luck")
            os.kill(os.getpid(), getattr(signal, fault))
        return super().step(*arguments)


class WorkerInThisProcess:
    """A worker that starts at no cost, for tests of what is done about a failure and not of how it is noticed."""

    def __init__(self, make_worlds, numbers):
        self._worlds = make_worlds(numbers)

    def ask(self, method, arguments):
        self._call = functools.partial(getattr(self._worlds, method), *arguments)

    def answer(self, seconds):
        try:
            return self._call()
        except ValueError as error:
            raise WorkerFailed(f"raised ValueError: {error}") from None

    def kill(self):
        self._worlds.close()


IN_PROCESSES = pytest.param("processes", marks=pytest.mark.slow)
ON_RAY = pytest.param("ray", marks=pytest.mark.loopback)
ON_RAY_SLOWLY = pytest.param("ray", marks=[pytest.mark.loopback, pytest.mark.cluster])


@pytest.fixture(scope="module")
def ray():
    from nmmo_sim.vector.ray_workers import start_local_ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        ray = start_local_ray(num_cpus=2)
    yield ray
    ray.shutdown()


@pytest.fixture
def fragile(request):
    """Two fragile worlds, each with a worker of the kind that the test names. No worker may outlive them."""
    if request.param == "ray":
        from nmmo_sim.vector.ray_workers import RayWorker

        request.getfixturevalue("ray")
        worker_class = RayWorker
    else:
        worker_class = {"processes": ProcessWorker, "this process": WorkerInThisProcess}[request.param]
    make_worker = functools.partial(worker_class, functools.partial(FragileWorlds, Path.cwd()))
    with closing(DistributedWorlds(make_worker, [range(1), range(1, 2)])) as worlds:
        yield worlds
    pids = {int(path.stem) for path in Path().glob("*.pid")} - {os.getpid()}
    wait_until(lambda: have_ended(psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)), 30)


@pytest.fixture
def warnings(monkeypatch):
    """The warnings about workers, whatever logging a command has set up."""
    messages = []
    monkeypatch.setattr("nmmo_sim.vector.workers.log.warning", lambda text, *values: messages.append(text % values))
    return messages


def test_a_process_answers_with_its_worlds_frame_or_with_what_they_raised():
    worker = ProcessWorker(functools.partial(FragileWorlds, Path.cwd()), range(1, 2))
    first_step = (NO_ACTIONS, {1: EpisodeStart(1)})
    try:
        worker.ask("step", first_step)
        assert worker.answer(ANSWER_SECONDS).agents["world"].tolist() == [1] * AGENTS

        Path("fault").write_text("raise")
        worker.ask("step", first_step)
        with pytest.raises(WorkerFailed, match="ValueError: out of luck"):
            worker.answer(ANSWER_SECONDS)
    finally:
        worker.kill()
    assert not worker.process.is_alive()


@pytest.mark.parametrize("fragile", [IN_PROCESSES, ON_RAY], indirect=True)
def test_a_worker_that_raises_dies_or_hangs_is_replaced_and_nobody_dies_of_it(fragile, warnings):
    rng = np.random.default_rng(0)
    frame = fragile.step(NO_ACTIONS, {0: EpisodeStart(1), 1: EpisodeStart(2)})
    for fault, timeout, reason in (
        ("raise", ANSWER_SECONDS, "ValueError: out of luck"),
        ("SIGKILL", ANSWER_SECONDS, "memory"),
        ("SIGSTOP", 2, "no answer in 2 seconds"),
    ):
        tick = frame.worlds["tick"][0]
        Path("fault").write_text(fault)
        fragile.timeout = timeout
        frame = fragile.step(forager(frame, rng), {})
        fragile.timeout = ANSWER_SECONDS
        assert frame.worlds[["over", "lost"]].tolist() == [(False, False), (True, True)]
        assert frame.agents["cut_off"].tolist() == [False] * AGENTS + [True] * AGENTS
        assert not (frame.agents["died"] | frame.finished).any()
        assert any(reason in message for message in warnings)

        # World 0 has played on, and the new worker can start world 1 again.
        frame = fragile.step(forager(frame.select(~frame.ended), rng), {1: EpisodeStart(3)})
        assert frame.worlds["tick"].tolist() == [tick + 2, 0]


@pytest.mark.parametrize("fragile", ["this process"], indirect=True)
def test_a_worker_that_keeps_failing_stops_the_run(fragile):
    Path("fault").write_text("always")
    with pytest.raises(UserError, match=r"worlds 1 to 1 raised ValueError.*4 times"):
        for _ in range(9):
            fragile.step(NO_ACTIONS, {1: EpisodeStart(1)})


@pytest.mark.parametrize("fragile", ["this process", IN_PROCESSES, ON_RAY_SLOWLY], indirect=True)
def test_an_evaluation_plays_a_lost_episode_again(fragile, warnings):
    episodes = 3
    match = Match([Yardstick("forager", 0)], fragile, 2, AGENTS, episodes, 1)
    for tick, _ in enumerate(match.ticks()):
        if tick == 4:
            Path("fault").write_text("raise")
    assert warnings
    whole_lives = [(episode, EPISODE_TICKS) for episode in range(episodes) for _ in range(AGENTS)]
    assert match.lives[["episode", "lifespan"]].tolist() == whole_lives


@pytest.mark.slow
def test_training_goes_on_without_counting_a_lost_workers_agents(trainer_with, monkeypatch):
    monkeypatch.setattr("nmmo_sim.vector.engines.usable_cores", lambda: 2)
    trainer = trainer_with("--vectorization multiprocessing --train.batch-size 128")
    trainer.update()
    trainer.collector.worlds.shards[1].worker.process.kill()
    assert trainer.state_dict()["collector"]["worlds"] is None

    trajectories = trainer.collector.collect()
    assert trainer.collector.rollout_stats.lives == {}
    assert not trajectories.terminated.any()
    restarted_worlds = trajectories.agents("world")[trajectories.agents("born")]
    assert set(restarted_worlds.tolist()) == {1}


@pytest.mark.loopback
@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_ray_trains_as_serial_does(ray, succeeds, engine):
    succeeds(*train("serial", steps=600))
    succeeds(*train("ray", "--engine", engine, "--vectorization", "ray", steps=600))
    assert_same_run("serial", "ray")


@pytest.mark.loopback
def test_the_command_starts_a_ray_of_its_own_evaluates_as_serial_does_and_leaves_nothing(succeeds):
    flags = ("evaluate", ".", "pve", "-n", 2, "--yardstick", "random")
    succeeds(*flags, "--save-file-prefix", "serial")
    with start(*flags, "--vectorization", "ray") as process:
        read_until(process, "%")
        children = psutil.Process(process.pid).children(recursive=True)
        process.stdout.read()
    assert process.returncode == 0
    assert Path("eval_pve_1.json").read_bytes() == Path("serial_1.json").read_bytes()
    assert len(children) > 2
    wait_until(lambda: have_ended(children), 30)
