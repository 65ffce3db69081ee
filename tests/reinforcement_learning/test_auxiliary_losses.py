import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

from agent_zoo.network import AuxiliaryLoss
from agent_zoo.takeru.network import Takeru
from nmmo_lab import UserError
from nmmo_sim.actions import Head
from nmmo_sim.game import COL_STEP, ROW_STEP, EntityColumn
from tests.helpers import ROOT, SAMPLES, TINY, assert_same_run, code_blocks, final_weights, read_metrics, train

EXAMPLE = ROOT / "examples" / "curious_agent"
CLONE = f"--learner imitate --imitation.recording {SAMPLES / 'recording_v1.npz'}"


def test_the_page_builds_an_agent_that_stops_and_continues_exactly(succeeds):
    Path("curious").mkdir()
    for name, code in zip(
        ("__init__.py", "network.py", "rewards.py"), code_blocks("agents.md", "python")[-3:], strict=True
    ):
        assert code == (EXAMPLE / name).read_text()
        Path("curious", name).write_text(code)
    begin, go_on = (shlex.split(line)[1:] for line in code_blocks("agents.md", "sh")[-1].splitlines())
    small = [*TINY, "-c", "heldout", "--train.total-timesteps", 900]
    succeeds(*begin, *small)
    first = final_weights("runs/curious-1")
    assert len(read_metrics("runs/curious-1")) == 1
    succeeds(*go_on)
    succeeds(*begin, *small, "-n", "whole", "--train.max-minutes", "~")
    assert_same_run("whole", "curious-1")
    for layer in ("guess_move.weight", "guess_health.weight"):  # which only the new losses reach
        assert not torch.equal(final_weights("runs/whole")[layer], first[layer])
    for line in read_metrics("runs/whole"):
        parts = {"policy_loss": 1, "value_loss": 0.5, "entropy": -0.01, "auxiliary/move": 0.1, "auxiliary/health": 0.5}
        total = sum(weight * line[f"losses/{name}"] for name, weight in parts.items())
        assert line["losses/total"] == pytest.approx(total, abs=1e-5) and line["losses/auxiliary/move"] > 0


@pytest.mark.parametrize("flags", ["", CLONE], ids=["ppo", "cloning"])
def test_next_inputs_are_the_same_agents_after_their_actions(trainer_with, monkeypatch, flags):
    seen = []

    def note(self, steps):
        real, now, then = steps.inputs.seat != 0, steps.inputs, steps.next_inputs
        columns = now.own, then.own, then.tick - now.tick, steps.actions[:, Head.MOVE], steps.terminated
        seen.append([column[real].numpy() for column in columns])
        return {"one": AuxiliaryLoss(torch.where(real, 1, torch.nan), 0)}

    monkeypatch.setattr(Takeru, "auxiliary_losses", note, raising=False)
    trainer = trainer_with(f"-a hybrid -c heldout {flags}")
    assert [trainer.update()["losses/auxiliary/one"] for _ in range(5)] == pytest.approx([1] * 5)
    before, after, ticks, move, terminated = map(np.concatenate, zip(*seen, strict=True))
    assert (before[:, EntityColumn.ID] == after[:, EntityColumn.ID]).all()
    assert (ticks == ~terminated).all() and (flags or terminated.any())
    moved = (after - before)[:, [EntityColumn.ROW, EntityColumn.COL]]
    went = moved.any(1)
    assert went.mean() > 0.3
    np.testing.assert_array_equal(moved[went], np.stack([ROW_STEP, COL_STEP], 1)[move[went]])


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        (lambda steps: {"a": steps.reward}, "should return a dict such as"),
        (lambda steps: {"a": AuxiliaryLoss(steps.reward.mean())}, "needs a number for each step"),
        (lambda steps: {str(steps.output.value.sum().item()): AuxiliaryLoss(steps.reward)}, "same losses every time"),
    ],
)
def test_a_wrong_result_is_explained(trainer_with, monkeypatch, losses, message):
    monkeypatch.setattr(Takeru, "auxiliary_losses", staticmethod(losses), raising=False)
    with pytest.raises(UserError, match=message):
        trainer_with("-a takeru -c heldout").update()


def test_a_learner_that_would_not_add_them_refuses(refuses):
    assert "vdn does not add" in refuses(*train("a", "-a", EXAMPLE, "-c", "heldout", "--learner", "vdn"))
