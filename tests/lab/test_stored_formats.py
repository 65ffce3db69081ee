"""What users have stored must open in every later release. Never regenerate these samples: add new ones."""

import shutil

import numpy as np
import polars as pl
import pytest

from agent_zoo.policy_file import load_policy
from tests.helpers import SAMPLES, busy_frames, make_actor, read_metrics


def test_a_version_1_policy_computes_what_it_did():
    actor = make_actor(load_policy(SAMPLES / "run_v1" / "model_000002.pt"))
    frame = busy_frames()[0].select(np.arange(3))
    actor.act(frame)
    assert actor.values(frame) == pytest.approx([0.022996, 0.030107, 0.022836], abs=1e-5)


def test_a_version_1_run_continues(succeeds):
    shutil.copytree(SAMPLES / "run_v1", "runs/old")
    before = read_metrics("runs/old")
    assert "Continuing from update 2" in succeeds("train", "-n", "old", "--train.total-timesteps", 600)
    after = read_metrics("runs/old")
    assert after[:2] == before
    assert [line["update"] for line in after] == [1, 2, 3]


def test_a_result_file_gives_the_score_that_it_did(succeeds):
    shutil.copy(SAMPLES / "run_v1" / "eval_pve_1.json", ".")
    succeeds("summarize", ".")
    assert pl.read_csv("score_summary.tsv", separator="\t")["weighted_score"].item() == 1.360898
