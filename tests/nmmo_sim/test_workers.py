import functools
import os
import signal
from collections import deque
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
from nmmo_sim.vector.workers import DistributedWorlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import ROOT, assert_same_run, have_ended, read_until, rules, start, train, wait_until

SLOW_ON_RAY = [pytest.mark.loopback, pytest.mark.cluster]
GAME = rules(num_agents=6, num_npcs=5, max_episode_length=12)


class Fragile(NativeWorlds):
    """World 1's worker fails when it finds a file that says how."""

    def __init__(self, folder, numbers):
        super().__init__(GAME, numbers)
        self._order = folder / "fault" if 1 in numbers else folder / "nothing"
        (folder / f"{os.getpid()}.pid").touch()

    def step(self, *arguments):
        if self._order.exists():
            fault = self._order.read_text()
            if fault != "always":
                self._order.unlink()
            if fault in ("raise", "always"):
                raise ValueError("out of luck")
            os.kill(os.getpid(), getattr(signal, fault))
        return super().step(*arguments)


@pytest.fixture(scope="module")
def ray():
    from nmmo_sim.vector.ray_workers import start_local_ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        ray = start_local_ray(num_cpus=2)
    yield ray
    ray.shutdown()


@pytest.fixture(params=["processes", pytest.param("ray", marks=pytest.mark.loopback)])
def fragile(request):
    kind = ProcessWorker
    if request.param == "ray":
        from nmmo_sim.vector.ray_workers import RayWorker as kind

        request.getfixturevalue("ray")
    make_worker = functools.partial(kind, functools.partial(Fragile, Path.cwd()))
    with closing(DistributedWorlds(make_worker, [range(1), range(1, 2)])) as worlds:
        yield worlds
    pids = [int(path.stem) for path in Path().glob("*.pid")]
    wait_until(lambda: have_ended(psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)), 30)


def test_a_worker_that_raises_dies_or_hangs_is_replaced_and_nobody_dies_of_it(fragile):
    frame, rng = fragile.step(NO_ACTIONS, {0: EpisodeStart(1), 1: EpisodeStart(2)}), np.random.default_rng(0)
    for fault, reason in (
        ("raise", "ValueError: out of luck"),
        ("SIGKILL", "memory"),
        ("SIGSTOP", "no answer in 2 seconds"),
    ):
        Path("fault").write_text(fault)
        fragile.timeout, tick = 2 if fault == "SIGSTOP" else 300, frame.worlds["tick"][0]
        frame = fragile.step(forager(frame, rng), {})
        fragile.timeout = 300
        assert frame.worlds[["over", "lost"]].tolist() == [(False, False), (True, True)]
        assert frame.agents["cut_off"].tolist() == [False] * 6 + [True] * 6
        assert not (frame.agents["died"] | frame.finished).any()
        frame = fragile.step(forager(frame.select(~frame.ended), rng), {1: EpisodeStart(3)})
        assert frame.worlds["tick"].tolist() == [tick + 2, 0]
        assert any(reason in message for message in _warnings)


_warnings = []


@pytest.fixture(autouse=True)
def _note_warnings(monkeypatch):
    _warnings.clear()
    monkeypatch.setattr("nmmo_sim.vector.workers.log.warning", lambda text, *values: _warnings.append(text % values))


@pytest.mark.parametrize("fragile", ["processes"], indirect=True)
def test_a_worker_that_keeps_failing_stops_the_run(fragile):
    Path("fault").write_text("always")
    with pytest.raises(UserError, match=r"worlds 1 to 1 raised ValueError.*4 times"):
        for _ in range(9):
            fragile.step(NO_ACTIONS, {1: EpisodeStart(1)})


@pytest.mark.parametrize("fragile", ["processes", pytest.param("ray", marks=SLOW_ON_RAY)], indirect=True)
def test_an_evaluation_plays_a_lost_episode_again(fragile):
    match = Match([Yardstick("forager", 0)], fragile, 2, 6, 3, 1)
    for tick, _ in enumerate(match.ticks()):
        if tick == 4:
            Path("fault").write_text("raise")
    assert _warnings
    assert match.lives[["episode", "lifespan"]].tolist() == [(episode, 12) for episode in range(3) for _ in range(6)]


def test_training_goes_on_without_counting_a_lost_workers_agents(trainer_with, monkeypatch):
    monkeypatch.setattr("nmmo_sim.vector.engines.usable_cores", lambda: 2)
    trainer = trainer_with("--vectorization multiprocessing --train.batch-size 128")
    trainer.update()
    trainer.collector.worlds.shares[1].worker.process.kill()
    assert trainer.state_dict()["collector"]["worlds"] is None
    trajectories = trainer.collector.collect()
    assert (trainer.collector.played.lives, trajectories.terminated.any()) == ({}, False)
    assert set(trajectories.agents("world")[trajectories.agents("born")].tolist()) == {1}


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
        deque(process.stdout, 0)
    assert process.returncode == 0
    assert Path("eval_pve_1.json").read_bytes() == Path("serial_1.json").read_bytes()
    assert len(children) > 2
    wait_until(lambda: have_ended(children), 30)
