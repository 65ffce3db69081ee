"""A model's own losses, which PPO and the learners that are built on it add to their objective."""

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


@pytest.mark.slow
def test_the_page_builds_an_agent_that_stops_and_continues_exactly(succeeds):
    Path("curious").mkdir()
    files = ("__init__.py", "network.py", "rewards.py")
    for name, code in zip(files, code_blocks("guide/own-agent.md", "python")[-3:], strict=True):
        assert code == (EXAMPLE / name).read_text()
        Path("curious", name).write_text(code)
    begin, go_on = (shlex.split(line)[1:] for line in code_blocks("guide/own-agent.md", "sh")[-1].splitlines())
    small = [*TINY, "-c", "heldout", "--train.total-timesteps", 900]

    succeeds(*begin, *small)
    first_weights = final_weights("runs/curious-1")
    assert len(read_metrics("runs/curious-1")) == 1
    succeeds(*go_on)
    succeeds(*begin, *small, "-n", "whole", "--train.max-minutes", "~")
    assert_same_run("whole", "curious-1")

    for layer in ("guess_move.weight", "guess_health.weight"):  # Only the auxiliary losses reach these.
        assert not torch.equal(final_weights("runs/whole")[layer], first_weights[layer])
    terms = {"policy_loss": 1, "value_loss": 0.5, "entropy": -0.01, "auxiliary/move": 0.1, "auxiliary/health": 0.5}
    for line in read_metrics("runs/whole"):
        total = sum(coefficient * line[f"losses/{name}"] for name, coefficient in terms.items())
        assert line["losses/total"] == pytest.approx(total, abs=1e-5)
        assert line["losses/auxiliary/move"] > 0


@pytest.mark.parametrize("flags", ["", pytest.param(CLONE, marks=pytest.mark.slow)], ids=["ppo", "cloning"])
def test_next_inputs_are_the_same_agents_after_their_actions(trainer_with, monkeypatch, flags):
    minibatches = []

    def auxiliary_losses(self, steps):
        is_real = steps.inputs.seat != 0
        ticks_passed = steps.next_inputs.tick - steps.inputs.tick
        columns = (steps.inputs.own, steps.next_inputs.own, ticks_passed, steps.actions[:, Head.MOVE], steps.terminated)
        minibatches.append([column[is_real].numpy() for column in columns])
        return {"one": AuxiliaryLoss(torch.where(is_real, 1, torch.nan), 0)}

    monkeypatch.setattr(Takeru, "auxiliary_losses", auxiliary_losses, raising=False)
    trainer = trainer_with(f"-a hybrid -c heldout {flags}")
    # The NaN on padding must not reach the mean.
    assert [trainer.update()["losses/auxiliary/one"] for _ in range(5)] == pytest.approx([1] * 5)

    before, after, ticks_passed, move, terminated = map(np.concatenate, zip(*minibatches, strict=True))
    assert (before[:, EntityColumn.ID] == after[:, EntityColumn.ID]).all()
    assert (ticks_passed == np.where(terminated, 0, 1)).all()
    if flags != CLONE:
        assert terminated.any()
    displacement = (after - before)[:, [EntityColumn.ROW, EntityColumn.COL]]
    has_moved = displacement.any(1)
    assert has_moved.mean() > 0.3
    np.testing.assert_array_equal(displacement[has_moved], np.stack([ROW_STEP, COL_STEP], 1)[move[has_moved]])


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
