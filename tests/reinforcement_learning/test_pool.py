from pathlib import Path

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy_file import save_policy
from nmmo_sim.frame import Frame
from tests.helpers import TINY, make_policy, read_metrics


def _pool():
    Path("pool").mkdir()
    for name, layers, width in (("takeru", 0, 8), ("hybrid", 1, 12), ("yaofeng", 2, 4)):
        save_policy(make_policy(name, width, layers, task_width=8 + width), Path(f"pool/{name}.pt"))
    return sorted(map(str, Path("pool").iterdir()))


def test_a_seat_changes_policy_only_at_a_reset_and_opponents_are_not_trained_on(trainer_with, monkeypatch):
    trainer, files = trainer_with("-a hybrid --train.pool-kernel 0,1,0,2 --train.batch-size 64"), _pool()
    act, holder, batches, changes = Actor.act, {}, [], 0

    step, ticks = trainer.collector.worlds.step, []
    monkeypatch.setattr(trainer.collector.worlds, "step", lambda *arguments: ticks.append(1) or step(*arguments))

    def noting_act(actor, frame):
        nonlocal changes
        batches.append((id(actor), len(ticks)))
        for seat, born in zip(frame.seats.tolist(), frame.agents["born"].tolist(), strict=True):
            changed = holder.setdefault(seat, actor) is not actor
            assert born or not changed
            changes, holder[seat] = changes + changed, actor
        return act(actor, frame)

    monkeypatch.setattr(Actor, "act", noting_act)
    for update in range(30):  # a new line-up every four ticks, in episodes of some thirty
        trainer.seats.draw_opponents(files, update)
        assert (trainer.collector.collect().agents("id") % 2 == 1).all()
        assert len(trainer.seats.players) <= 4
    assert changes > 0
    assert len(batches) == len(set(batches))


def test_the_win_rate_compares_the_learner_with_the_pool_in_one_episode(trainer_with):
    seats = trainer_with("--env.num-agents 4 --train.pool-kernel 0,1").seats
    seats.draw_opponents(_pool(), 0)
    frame = Frame.zeros(agents=4, worlds=1)
    seats.take_seats(frame.worlds)
    frame.agents["id"], frame.agents["died"], frame.worlds["over"] = [1, 2, 3, 4], True, True
    frame.agents["max_progress"], frame.agents["tick"] = [0.9, 0.5, 0.5, 0.1], [1, 2, 3, 4]
    np.testing.assert_equal(
        seats.report(frame), {"pool/length": [2, 4], "pool/max_progress": [0.5, 0.1], "pool/win_rate": [3.5 / 4]}
    )


def test_self_play_seats_past_checkpoints_or_a_folder_and_logs_the_results(succeeds, refuses):
    flags = (
        "train",
        *TINY,
        "--train.total-timesteps",
        "2000",
        "--train.pool-kernel",
        "0,0,1",
        "--train.pool-interval",
        "2",
    )
    succeeds(*flags, "-n", "own", "--train.checkpoint-interval", "1")
    assert Path("runs/own/model_000000.pt").exists()
    _pool()
    succeeds(*flags, "-n", "folder", "--train.pool-dir", "pool")
    succeeds(*flags, "-n", "fixed", "--train.pool-yardsticks", "forager")
    for run in ("own", "folder", "fixed"):
        assert any("pool/win_rate" in line for line in read_metrics(f"runs/{run}"))
    Path("pool/z.pt").write_text("broken")
    assert "z.pt" in refuses(*flags, "--train.pool-dir", "pool")
