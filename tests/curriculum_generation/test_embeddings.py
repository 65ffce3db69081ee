"""Task vectors from a language model, and the files that hold them."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from agent_zoo.core.policies.policy_file import load_policy, save_policy
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.embedded_files import write_embedded
from curriculum_generation.language_encoder import LanguageEncoder
from curriculum_generation.meanings import task_prompt
from nmmo_common.errors import UserError
from tests.helpers import HELDOUT, ROOT, RunsOnLoad, make_policy, train

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASKS = load_curriculum("tutorial").tasks


@pytest.fixture(scope="module")
def encoder():
    try:
        return LanguageEncoder(MODEL)
    except UserError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")


def ignore_progress(count):
    pass


@pytest.fixture(autouse=True)
def _empty_embedding_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("curriculum_generation.language_encoder.cache_folder", lambda: tmp_path / "cache")


def test_the_prompt_gives_the_predicate_its_arguments_and_the_definition_of_each_part():
    text = task_prompt(TASKS[-1])
    for part in (
        "PracticeSkillWithTool",
        "skill = Fishing, exp = 100",
        "0.3 * EquipItem(item=Rod",
        "GainExperience: the",
    ):
        assert part in text


def test_a_vector_does_not_depend_on_its_batch(encoder):
    short = task_prompt(TASKS[0])
    long = task_prompt(TASKS[-1])
    assert len(long) > 1.5 * len(short)
    alone = encoder.encode_batch([short])
    together = encoder.encode_batch([long, short])
    np.testing.assert_allclose(together[1], alone[0], rtol=2e-3, atol=1e-4)  # a step of float16
    assert abs(together[0] - alone[0]).max() > 0.1


def test_an_interrupted_run_continues_and_a_damaged_cache_is_made_again(encoder, monkeypatch):
    batch_sizes = []
    encode_batch = encoder.encode_batch

    def count_and_encode(prompts):
        batch_sizes.append(len(prompts))
        return encode_batch(prompts)

    def interrupt_after_a_batch(count):
        if count:
            raise KeyboardInterrupt

    monkeypatch.setattr(encoder, "encode_batch", count_and_encode)
    with pytest.raises(KeyboardInterrupt):
        encoder.encode(TASKS[:3], 2, interrupt_after_a_batch)
    vectors = encoder.encode(TASKS[:3], 2, ignore_progress)
    assert batch_sizes == [2, 1]

    [cache] = Path("cache/embeddings").iterdir()
    cache.write_bytes(b"damaged" * 999)
    np.testing.assert_array_equal(encoder.encode(TASKS[:3], 2, ignore_progress), vectors)


@pytest.mark.slow
def test_the_tutorial_in_the_docs_works_as_written(encoder, succeeds, refuses):
    page = (ROOT / "docs" / "guide" / "curriculum.md").read_text()
    start = page.index("## Tutorial")
    tutorial = page[start : page.index("\n## ", start)]
    for name, content in re.findall(r"`([\w.]+)`[^`]*:\n\n```(?:yaml|python)\n(.*?)```", tutorial, re.DOTALL):
        Path(name).write_text(content)
    commands = [shlex.split(line, comments=True) for line in tutorial.splitlines() if line.startswith("nmmo-lab ")]
    checked, embedded, _, statistics = (succeeds(*command[1:]) for command in commands)
    assert "sound" in checked
    assert "100%" in embedded
    tasks = load_curriculum("my_tasks.npz", ["my_predicates.py"]).tasks
    assert all(task.name in statistics for task in tasks)

    policy = load_policy(next(Path("runs/mine").glob("model_*.pt")))
    assert policy.task_encoder == encoder.name
    assert policy.network.shape.task_width == 576
    assert f"tasks embed heldout --model {MODEL}" in refuses("evaluate", "runs/mine", "pve")


@pytest.mark.slow
def test_a_model_in_a_folder_loads_and_its_own_code_runs_only_when_asked(encoder, succeeds, refuses):
    import transformers

    config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=1, vocab_size=len(encoder._tokenizer))
    transformers.GPT2LMHeadModel(config).save_pretrained("tiny")
    encoder._tokenizer.save_pretrained("tiny")
    assert "16 wide" in succeeds("tasks", "embed", "tutorial", "--model", "tiny")
    succeeds("tasks", "embed", "tutorial.npz", "--model", "tiny", "--dtype", "bfloat16")
    assert [name.split("/")[1] for name in load_curriculum("tutorial.npz").stored] == ["bfloat16", "float32"]

    Path("tiny/own.py").write_text("open('marker', 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    Path("tiny/config.json").write_text(json.dumps(own))
    assert "--trust-remote-code" in refuses("tasks", "embed", "tutorial", "--model", "tiny")
    assert not Path("marker").exists()
    Path("empty").mkdir()
    assert "cannot be loaded" in refuses("tasks", "embed", "tutorial", "--model", "empty")


ONE = "lm-1/float32/aaaa/one"
OTHER = "lm-1/float32/bbbb/other"


def random_vectors(width, dtype=np.float16):
    return np.random.default_rng(width).normal(size=(len(HELDOUT.tasks), width)).astype(dtype)


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        ({OTHER: random_vectors(16)}, [ONE, OTHER]),
        ({"lm-1/bfloat16/aaaa/one": random_vectors(16)}, ["lm-1/float32", "lm-1/bfloat16"]),
        ({ONE: random_vectors(24)}, ["24 wide", "is 16"]),
        ({ONE: random_vectors(16, np.float32)}, ["are float32", "take float16"]),
        ({ONE: random_vectors(16)[:9]}, ["vector for each task"]),
    ],
)
def test_another_encoder_width_or_dtype_is_refused_naming_both(succeeds, refuses, stored, names):
    write_embedded(Path("right.npz"), HELDOUT.tasks, {ONE: random_vectors(16)})
    write_embedded(Path("wrong.npz"), HELDOUT.tasks, stored)
    succeeds(*train("run", "-c", "right.npz", steps=256))
    for output in (
        refuses("evaluate", "runs/run", "pve", "-t", "wrong.npz"),
        refuses(*train("run", "-c", "wrong.npz")),
    ):
        assert all(name in output for name in names)


def test_a_pool_of_several_encoders_plays_from_one_file(succeeds):
    write_embedded(Path("both.npz"), HELDOUT.tasks, {ONE: random_vectors(16), OTHER: random_vectors(24)})
    # The first is the same model as ONE, under another name.
    encoders = [(ONE.replace("one", "a folder"), 16), (OTHER, 24), ("structure-1", 8)]
    for index, (name, width) in enumerate(encoders):
        policy = make_policy(task_width=width, layers=index)
        policy.task_encoder = name
        save_policy(policy, Path(f"{index}.pt"))
    succeeds("evaluate", ".", "pvp", "-n", 1, "-t", "both.npz")
    assert list(json.loads(Path("eval_pvp_1.json").read_text())) == ["0", "1", "2"]


def test_a_damaged_or_pickled_archive_is_refused_by_name_and_not_run(refuses):
    np.savez("pickled.npz", header=np.array([RunsOnLoad()]))
    Path("short.npz").write_bytes(Path("pickled.npz").read_bytes()[:99])
    for name in ("pickled.npz", "short.npz"):
        assert name in refuses("tasks", "list", name)
    assert not Path("marker").exists()


def test_a_cached_vector_is_not_served_for_other_tokens(encoder, monkeypatch):
    before = encoder.encode(TASKS[:1], 1, ignore_progress)
    tokenizer = encoder._tokenizer
    monkeypatch.setattr(encoder, "_tokenizer", lambda text, **options: tokenizer(text.replace(" ", ""), **options))
    after = encoder.encode(TASKS[:1], 1, ignore_progress)
    assert abs(after - before).max() > 0.1
