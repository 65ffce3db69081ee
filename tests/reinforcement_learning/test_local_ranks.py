"""The collective calls of local ranks. Here the ranks are threads, and tests/e2e/test_processes.py has real ones."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.errors import UserError
from reinforcement_learning.algorithms.muon import Muon, divide_work
from reinforcement_learning.hardware.local_ranks import LocalRanks
from reinforcement_learning.hardware.ranks import Ranks


class QueueLink:
    def __init__(self, outgoing, incoming):
        self.outgoing = outgoing
        self.incoming = incoming

    def send(self, message):
        self.outgoing.put(pickle.dumps(message))

    def receive(self):
        return pickle.loads(self.incoming.get(timeout=60))

    def has_message(self):
        return not self.incoming.empty()


def on_local_ranks(count, work):
    """Return what `work(ranks)` gives on each of `count` ranks."""
    queues = [(SimpleQueue(), SimpleQueue()) for _ in range(1, count)]
    everyone = [LocalRanks(0, count, [QueueLink(down, up) for down, up in queues])]
    everyone += [LocalRanks(rank, count, [QueueLink(up, down)]) for rank, (down, up) in enumerate(queues, start=1)]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, everyone))


@given(count=st.integers(2, 5), sizes=st.lists(st.integers(1, 300), min_size=1, max_size=6))
def test_every_rank_gets_each_sum_whatever_the_sizes_before_it(count, sizes):
    def term(rank, index):
        dtype = (torch.float32, torch.float64)[index % 2]
        return torch.arange(sizes[index], dtype=dtype) * (rank + 1) + index

    def work(ranks):
        return [ranks.all_reduce_sum(term(ranks.rank, index)) for index in range(len(sizes))]

    for sums in on_local_ranks(count, work):
        for index, total in enumerate(sums):
            assert torch.equal(total, sum(term(rank, index) for rank in range(count)))


def test_a_rank_that_is_late_is_waited_for_while_one_that_has_passed_may_send():
    def work(ranks):
        sums = []
        for late_rank in range(ranks.count):
            if ranks.rank == late_rank:
                time.sleep(0.05)  # The others have gone to sleep by then.
            total = ranks.all_reduce_sum(torch.tensor([ranks.rank + late_rank]))
            sums += ranks.all_gather(int(total))
        return sums

    assert on_local_ranks(3, work) == [[3, 3, 3, 6, 6, 6, 9, 9, 9]] * 3


@pytest.mark.parametrize("sender", [0, 1])
def test_a_rank_that_sends_a_message_in_place_of_its_term_stops_the_other(sender):
    def work(ranks):
        ranks.all_reduce_sum(torch.ones(1))
        if ranks.rank != sender:
            return ranks.all_reduce_sum(torch.ones(1))
        return ranks.broadcast("hello") if ranks.is_leader else ranks.gather_to_leader("hello")

    with pytest.raises(UserError, match="out of step"):
        on_local_ranks(2, work)


def test_the_shared_memory_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    on_local_ranks(2, lambda ranks: ranks.all_reduce_sum(torch.ones(3)))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_divided_muon_takes_the_steps_of_a_whole_one(count):
    def weights_after_three_steps(ranks):
        generator = torch.Generator().manual_seed(0)
        weights = [torch.randn(shape, generator=generator) for shape in [(8, 20), (30, 4), (6, 3, 2, 2), (5, 5)]]
        muon = Muon(weights, lr=0.1, ranks=ranks)
        for _ in range(3):
            for weight in weights:
                weight.grad = torch.randn(weight.shape, generator=generator)
            muon.step()
        return weights

    whole = weights_after_three_steps(Ranks())
    for divided in on_local_ranks(count, weights_after_three_steps):
        assert all(map(torch.equal, divided, whole))


@given(costs=st.lists(st.integers(1, 1000), min_size=1), count=st.integers(1, 8))
def test_no_rank_has_more_work_than_another_by_over_one_piece(costs, count):
    owners = divide_work(costs, count)
    loads = [sum(cost for cost, owner in zip(costs, owners, strict=True) if owner == rank) for rank in range(count)]
    assert sum(loads) == sum(costs)
    assert max(loads) - min(loads) <= max(costs)


@given(count=st.integers(1, 16), extra_worlds=st.integers(0, 50))
def test_the_ranks_worlds_together_are_those_of_the_run(count, extra_worlds):
    num_worlds = count + extra_worlds
    numbers = []
    fractions = []
    for ranks in (LocalRanks(rank, count, []) for rank in range(count)):
        own = ranks.share_of(num_worlds)
        numbers += [ranks.world_number(world, own) for world in range(own)]
        fractions += [ranks.stagger_fraction(world, own) for world in range(own)]

    assert sorted(numbers) == list(range(num_worlds))
    assert all(0 < fraction <= 1 for fraction in fractions)
    if num_worlds % count == 0:
        assert sorted(fractions) == [Ranks().stagger_fraction(world, num_worlds) for world in range(num_worlds)]


def test_local_ranks_take_as_many_minibatches_as_one_process_would():
    sequences_by_rank = [1000, 280]
    assert on_local_ranks(2, lambda ranks: ranks.num_minibatches(sequences_by_rank[ranks.rank], rows=128)) == [10, 10]
