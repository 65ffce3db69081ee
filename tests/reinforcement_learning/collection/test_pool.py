"""The opponent pool: who sits where, and how the learner's results against it are counted."""

from pathlib import Path

import numpy as np
import pytest

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy_file import save_policy
from nmmo_sim.frame import Frame
from tests.helpers import TINY, make_policy, read_metrics

TRAIN_WITH_POOL = (
    *("train", "-a", "swift", "-n", "run", "-c", "heldout", *TINY, "--train.total-timesteps", "2000"),
    *("--train.pool-kernel", "0,0,1", "--train.pool-interval", "2"),
)


@pytest.fixture
def pool_files():
    """Write three policies of different agents and sizes in pool/, and return their paths."""
    Path("pool").mkdir()
    for name, layers, width in (("takeru", 0, 8), ("hybrid", 1, 12), ("yaofeng", 2, 4)):
        save_policy(make_policy(name, width, layers, task_width=8 + width), Path(f"pool/{name}.pt"))
    return sorted(map(str, Path("pool").iterdir()))


@pytest.mark.slow
def test_a_seat_changes_policy_only_at_a_reset_and_opponents_are_not_trained_on(trainer_with, pool_files, monkeypatch):
    trainer = trainer_with("-a hybrid -c heldout --train.pool-kernel 0,1,0,2 --train.batch-size 64")
    real_step = trainer.collector.worlds.step
    real_act = Actor.act
    tick = 0
    actor_of_seat = {}
    num_changes = 0
    batches = []

    def step(*arguments):
        nonlocal tick
        tick += 1
        return real_step(*arguments)

    def act(actor, frame):
        nonlocal num_changes
        batches.append((id(actor), tick))
        for seat, born in zip(frame.seats.tolist(), frame.agents["born"].tolist(), strict=True):
            if actor_of_seat.get(seat, actor) is not actor:
                assert born
                num_changes += 1
            actor_of_seat[seat] = actor
        return real_act(actor, frame)

    monkeypatch.setattr(trainer.collector.worlds, "step", step)
    monkeypatch.setattr(Actor, "act", act)
    for update in range(30):  # There is a new line-up every four ticks, in episodes of some thirty.
        trainer.seats.draw_opponents(pool_files, update)
        assert (trainer.collector.collect().agents("id") % 2 == 1).all()
        assert len(trainer.seats.players) <= 4
    assert num_changes > 0
    assert len(batches) == len(set(batches)), "A policy should act on all its seats in one batch."


def test_the_win_rate_compares_the_learner_with_the_pool_in_one_episode(trainer_with):
    seats = trainer_with("-c heldout --env.num-agents 4 --train.pool-kernel 0,1").seats
    seats.draw_opponents(["random"], 0)
    frame = Frame.zeros(agents=4, worlds=1)
    seats.take_seats(frame.worlds)

    frame.worlds["over"] = True
    frame.agents["died"] = True
    frame.agents["id"] = [1, 2, 3, 4]
    frame.agents["tick"] = [1, 2, 3, 4]
    frame.agents["max_progress"] = [0.9, 0.5, 0.5, 0.1]
    # Of the four pairs of a learner and an opponent, the learner wins three and ties one.
    np.testing.assert_equal(
        seats.report(frame), {"pool/length": [2, 4], "pool/max_progress": [0.5, 0.1], "pool/win_rate": [3.5 / 4]}
    )


def logs_a_win_rate():
    return any("pool/win_rate" in line for line in read_metrics("runs/run"))


def test_self_play_begins_against_the_untrained_learner(succeeds):
    succeeds(*TRAIN_WITH_POOL, "--train.checkpoint-interval", "1")
    assert Path("runs/run/model_000000.pt").exists()
    assert logs_a_win_rate()


@pytest.mark.parametrize("flags", ["--train.pool-dir pool", "--train.pool-yardsticks forager"])
def test_the_pool_may_be_a_folder_or_some_yardsticks(succeeds, pool_files, flags):
    succeeds(*TRAIN_WITH_POOL, *flags.split())
    assert logs_a_win_rate()


def test_a_broken_file_in_the_pool_is_refused_at_once(refuses, pool_files):
    Path("pool/z.pt").write_text("broken")
    assert "z.pt" in refuses(*TRAIN_WITH_POOL, "--train.pool-dir", "pool")
