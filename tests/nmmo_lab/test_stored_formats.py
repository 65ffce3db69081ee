"""What users have stored must open in every later release. Never regenerate these samples: add new ones."""

import hashlib
import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from agent_zoo.core.policies.policy_file import load_policy
from curriculum_generation.curriculum import LANGUAGE_ENCODER, load_curriculum
from curriculum_generation.meanings import MEANINGS, task_prompt
from tests.helpers import ROOT, SAMPLES, busy_frames, make_actor, read_metrics, train

FORMATS_V1 = SAMPLES / "formats_v1"
CONTINUE_EVALUATION = ("pve", "-n", 2, "--yardstick", "random")  # These flags began the unfinished samples.


def pve_results(folder):
    return json.loads(Path(folder, "eval_pve_1.json").read_text())


def test_a_version_1_policy_computes_what_it_did():
    actor = make_actor(load_policy(SAMPLES / "run_v1" / "model_000002.pt"))
    frame = busy_frames()[0].select(np.arange(3))
    actor.act(frame)
    assert actor.values(frame).tolist() == pytest.approx([0.022996, 0.030107, 0.022836], abs=1e-5)


def test_a_version_1_run_continues(succeeds):
    shutil.copytree(SAMPLES / "run_v1", "runs/old")
    before = read_metrics("runs/old")
    output = succeeds("train", "-n", "old", "--train.total-timesteps", 600)
    assert "Continuing from update 2" in output
    assert "new episodes" not in output
    after = read_metrics("runs/old")
    assert after[:2] == before
    assert [line["update"] for line in after] == [1, 2, 3]


def test_version_1_task_files_give_the_tasks_and_vectors_that_they_did():
    written = load_curriculum(FORMATS_V1 / "tasks.yaml")
    embedded = load_curriculum(FORMATS_V1 / "tasks.npz")
    exported = load_curriculum(FORMATS_V1 / "tasks.pkl")
    assert written.tasks == embedded.tasks == exported.tasks
    assert [(task.label, task.weight, task.category) for task in written.tasks] == [
        ("CountEvent", 2, "food"),
        ("CountEvent", 2, "food"),
        ("Patient", 1, "time"),
    ]
    assert embedded.encoder == exported.encoder == "lm-1/float32/744394059094/HuggingFaceTB/SmolLM2-135M-Instruct"
    np.testing.assert_array_equal(embedded.vectors(embedded.encoder, 576), exported.vectors(embedded.encoder, 576))


def test_the_prompts_that_policies_were_trained_on_never_change():
    prompts = "".join(map(task_prompt, load_curriculum("training").tasks)) + str(MEANINGS)
    assert LANGUAGE_ENCODER == "lm-1"
    assert hashlib.sha256(prompts.encode()).hexdigest()[:16] == "ee04f976d330e81e"


@pytest.mark.parametrize(
    ("file", "figures"),
    [
        ("swift.pt", [5.6736, 0.7217, -0.9738]),
        ("adept.pt", [8.5334, 1.9974, -1.7936]),
        ("adept_strict.pt", [6.767, 1.4575, -2.6227]),
        ("games/generalist.pt", [2.73, 1.5879, -2.5067]),
        ("large/yaofeng.pt", [0.2838, 0.2067, -8.7651]),
    ],
)
def test_a_shipped_policy_computes_what_it_did(file, figures):
    actor = make_actor(load_policy(ROOT / "policies" / file))
    frame = busy_frames()[0]
    decision = actor.act(frame.select(~frame.agents["died"]))
    actual = [decision.value.mean(), decision.value.std(correction=0), decision.log_prob.mean()]
    assert actual == pytest.approx(figures, abs=2e-3)


def test_a_version_1_sweep_continues_and_its_synced_trial_comes_back_with_its_sampler(succeeds):
    shutil.copytree(FORMATS_V1, ".", dirs_exist_ok=True)
    output = succeeds("train", "-m", "sweep", "--config", "sweep.yaml", "-n", "sweep", "--trials", 2)
    assert "best of 2 trials" in output

    succeeds("sync", "runs/fetched", "store", "--fetch")
    output = succeeds("train", "-n", "fetched", "--train.total-timesteps", 200)
    assert "Continuing from update 2" in output
    assert "afresh" not in output
    assert "new episodes" not in output


def test_version_1_results_and_replays_open(succeeds):
    shutil.copytree(FORMATS_V1 / "played", ".", dirs_exist_ok=True)
    assert "intervals over episodes" in succeeds("summarize", ".")
    assert pl.read_csv("leaderboard.tsv", separator="\t")["score"].item() == 1.858503
    succeeds("view", next(Path().glob("*.lzma")))
    succeeds("behaviour", ".")
    assert pl.read_csv("task_conditioning.tsv", separator="\t")["1_COUNT"].sum() == 4


def test_a_version_1_unfinished_evaluation_continues(succeeds):
    shutil.copytree(FORMATS_V1 / "played", ".", dirs_exist_ok=True)
    [compressed] = Path().glob(".*.xz")
    compressed.with_suffix("").write_bytes(lzma.decompress(compressed.read_bytes()))
    assert "Continuing" in succeeds("evaluate", ".", *CONTINUE_EVALUATION)
    assert pve_results(".") == pve_results(FORMATS_V1 / "played")


def test_a_result_file_gives_the_score_that_it_did(succeeds):
    shutil.copy(SAMPLES / "run_v1" / "eval_pve_1.json", ".")
    succeeds("summarize", ".")
    assert pl.read_csv("score_summary.tsv", separator="\t")["weighted_score"].item() == 1.360898


def test_an_agent_from_the_first_releases_template_trains_unchanged(succeeds):
    shutil.copytree(SAMPLES / "agent_v1", "agent_zoo/scout")
    succeeds(*train("run", "-a", "scout", "--reward-wrapper.meal-bonus", 1))
    assert max(line["return"] or 0 for line in read_metrics("runs/run")) > 10


def test_a_version_2_run_continues_with_its_worlds(succeeds):
    shutil.copytree(SAMPLES / "formats_v2" / "run", "runs/old")
    output = succeeds("train", "-n", "old")
    assert "Continuing from update 2" in output
    assert "new episodes" not in output
    assert read_metrics("runs/old")[2]["length"] > 25  # Only lives that began before the save are this long.


def test_a_version_2_unfinished_evaluation_continues_with_its_worlds(succeeds):
    shutil.copytree(SAMPLES / "formats_v2" / "played", "played")
    output = succeeds("evaluate", "played", *CONTINUE_EVALUATION)
    assert "Continuing" in output
    assert "start again" not in output
    assert pve_results("played") == pve_results(FORMATS_V1 / "played")
