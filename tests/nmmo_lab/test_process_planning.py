"""How many processes a run gets, on a machine of a given size."""

import pytest

from nmmo_common.errors import UserError
from nmmo_common.likeness import UNKNOWN
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.processes import planning
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks


@pytest.fixture
def plan(monkeypatch):
    def make(flags, cores=8, threads=None, free_gb=100, facts=None, launched=SINGLE_PROCESS, earlier=None):
        monkeypatch.setattr(planning, "usable_cores", lambda: cores)
        monkeypatch.setattr(planning.torch, "get_num_threads", lambda: threads or cores)
        monkeypatch.setattr(planning, "free_memory", lambda: int(free_gb * 1e9))
        request = request_from_flags(["-a", "adept", "--train.device", "cpu", *flags.split()])
        return planning.plan_processes(request, facts or {}, launched, earlier)

    return make


@pytest.mark.parametrize(
    ("flags", "machine", "count"),
    [
        ("", {}, 8),
        ("", {"cores": 64}, 12),  # adept has twelve worlds.
        ("", {"threads": 3}, 3),
        ("", {"free_gb": 2.5}, 3),
        ("", {"earlier": 1}, 1),
        ("", {"earlier": 4, "cores": 2}, 4),
        ("", {"launched": Ranks(0, 2)}, 1),
        ("", {"launched": Ranks(0, 2), "earlier": 4}, 1),
        ("", {"facts": {"hash.agent": UNKNOWN}}, 1),
        ("--debug", {}, 1),
        ("--train.total-timesteps 1e5", {}, 1),
        ("--train.batch-rows 16", {}, 2),
        ("--learner qmix --game team_battle --env.team-size 32", {}, 4),
        ("--engine nmmo", {}, 1),
        ("--vectorization multiprocessing", {}, 1),
        ("--train.total-timesteps 1e5 --train.processes 5", {"earlier": 2}, 5),
    ],
)
def test_the_number_of_processes(plan, flags, machine, count):
    assert plan(flags, **machine).processes == count


def test_cores_that_are_left_over_become_threads(plan):
    assert plan("", cores=64) == (12, 5, 5)


@pytest.mark.parametrize(
    ("flags", "machine", "reason"),
    [
        ("--train.num-envs 3", {}, "train.num_envs is 3"),
        ("--train.batch-rows 2", {}, "train.batch_rows is 2"),
        ("--vectorization ray", {}, "already spreads"),
        ("", {"launched": Ranks(0, 2)}, "torchrun"),
        ("", {"free_gb": 1.5}, "--train.processes 2 would fit"),
    ],
)
def test_a_flag_that_cannot_be_obeyed_is_refused(plan, flags, machine, reason):
    with pytest.raises(UserError, match=reason):
        plan(f"--train.processes 4 {flags}", **machine)
